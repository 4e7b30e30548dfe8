"""The old enumerations, which print as their names."""

import enum
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import classad2
import htcondor2

from wmcore_lite.shim.legacy.errors import ClassAdEvaluationError


class _Enum(enum.IntEnum):
    """A member that prints as the old ones did, and that `htcondor2` and `classad2` take for one of their own."""

    names: ClassVar[dict[str, Self]]
    values: ClassVar[dict[int, Self]]
    _package: ClassVar[str]
    _successor: ClassVar[type]

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{self._package}.{self._package}.{type(self).__name__}.{self.name}"

    def __format__(self, spec: str) -> str:
        if spec:
            return format(int(self), spec)
        return self.name

    def __reduce_ex__(self, protocol: Any) -> Any:
        return getattr, (type(self), self.name)

    # An enumeration cannot be subclassed, but `isinstance` also asks this.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return getattr(type(self), "_successor", type(self))


class _Value(_Enum):
    """A ClassAd value that is no number, string or boolean."""

    def __bool__(self) -> bool:
        if self.name == "Error":
            raise ClassAdEvaluationError("Expression evaluated to ClassAd ERROR value.")
        return False


def _old(path: str, successor: Any = None, old_members: Mapping[str, int] | None = None, base: Any = _Enum) -> Any:
    """The old members come first, so that theirs is the name of a value that has two."""
    package, name = path.split(".")
    members = dict(old_members or {})
    if successor:
        members |= {key: int(member) for key, member in successor.__members__.items()}
    made = base(name, members, module=__name__)
    made.names = dict(made.__members__)
    made.values = {int(member): member for member in made}
    made._package = package
    made._successor = successor or made
    return made


AdTypes = _old("htcondor.AdTypes", htcondor2.AdType, {"None": -1})
BlockingMode = _old("htcondor.BlockingMode", None, {"NonBlocking": 0, "Blocking": 1})
CredTypes = _old("htcondor.CredTypes", htcondor2.CredType)
DaemonTypes = _old("htcondor.DaemonTypes", htcondor2.DaemonType, {"None": 0})
FileTransferEventType = _old("htcondor.FileTransferEventType", htcondor2.FileTransferEventType)
JobAction = _old("htcondor.JobAction", htcondor2.JobAction)
JobEventType = _old("htcondor.JobEventType", htcondor2.JobEventType)
LogLevel = _old("htcondor.LogLevel", htcondor2.LogLevel)
QueryOpts = _old("htcondor.QueryOpts", htcondor2.QueryOpt, {"ClusterAds": 80, "JobsetAds": 96})
TransactionFlags = _old("htcondor.TransactionFlags", htcondor2.TransactionFlag, {"None": 0})
Parser = _old("classad.Parser", classad2.Parser)
Value = _old("classad.Value", classad2.Value, base=_Value)


class _CombinedFlags(int):
    """Several transaction flags at once. In 24.0 `htcondor2` demands a `TransactionFlag`, which cannot hold several."""

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return htcondor2.TransactionFlag

    def __reduce_ex__(self, protocol: Any) -> Any:
        return transaction_flags, (int(self),)


def transaction_flags(flags: int) -> Any:
    """Those flags as `htcondor2` takes them."""
    try:
        return htcondor2.TransactionFlag(int(flags))
    except ValueError:
        return _CombinedFlags(flags)
