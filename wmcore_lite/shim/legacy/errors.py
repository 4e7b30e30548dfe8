"""The exceptions of the first-generation bindings, with the bases that they had."""

import contextlib
from collections.abc import Iterator
from typing import Any

import classad2
import htcondor2

from wmcore_lite.shim.common.errors import NotSimulatedError

# `htcondor2` has one exception, so only its text tells a bad description from a schedd that refuses.
_BAD_DESCRIPTION = "Failed to create job ad, errmsg="

# While the layer stands in for the real package, a subclass of each error that the real class catches too.
raised_instead: dict[type, type] = {}


class _Replaceable(type):
    """The metaclass of errors that heed `raised_instead`."""

    def __call__(cls, *args: object) -> Any:
        return type.__call__(raised_instead.get(cls, cls), *args)


class HTCondorException(Exception, metaclass=_Replaceable):
    """The base of the errors of `htcondor`."""


class HTCondorEnumError(HTCondorException, ValueError, NotImplementedError):
    """A value that is not in its enumeration."""


class HTCondorIOError(HTCondorException, OSError, RuntimeError, ValueError):
    """A failed exchange with a daemon."""


class HTCondorInternalError(HTCondorException, RuntimeError, TypeError, ValueError):
    """A failure inside the client library, such as a description that makes no job ad."""


class HTCondorLocateError(HTCondorException, OSError, RuntimeError, ValueError):
    """A daemon that cannot be found."""


class HTCondorReplyError(HTCondorException, RuntimeError, ValueError):
    """A daemon's reply that makes no sense."""


class HTCondorTypeError(HTCondorException, TypeError, RuntimeError, ValueError):
    """An argument of the wrong type."""


class HTCondorValueError(HTCondorException, ValueError, RuntimeError):
    """An argument with a wrong value."""


class ClassAdException(Exception, metaclass=_Replaceable):
    """The base of the errors of `classad`."""


class ClassAdEnumError(ClassAdException, TypeError):
    """A value that is not in its enumeration."""


class ClassAdEvaluationError(ClassAdException, TypeError, RuntimeError):
    """An expression that cannot be evaluated."""


class ClassAdInternalError(ClassAdException, ValueError, RuntimeError):
    """A failure inside the ClassAd library."""


class ClassAdOSError(ClassAdException, OSError, RuntimeError):
    """A failed call to the operating system."""


class ClassAdParseError(ClassAdException, ValueError, SyntaxError, RuntimeError):
    """Text that is no ClassAd or expression."""


class ClassAdTypeError(ClassAdException, TypeError, ValueError):
    """An argument of the wrong type."""


class ClassAdValueError(ClassAdException, ValueError, RuntimeError, TypeError):
    """A value that cannot be converted."""


@contextlib.contextmanager
def raised_as(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (htcondor2.HTCondorException, classad2.ClassAdException) as error:
        raise kind(str(error)) from error


@contextlib.contextmanager
def submit_errors() -> Iterator[None]:
    try:
        yield
    except htcondor2.HTCondorException as error:
        text = str(error)
        if text.startswith(_BAD_DESCRIPTION):
            raise HTCondorInternalError(text.removeprefix(_BAD_DESCRIPTION).removeprefix("Submit:-1:")) from error
        raise HTCondorIOError(text) from error


def missing_attribute(owner: str, name: str, unsimulated: str) -> Exception:
    """A name that the old bindings never had stays an AttributeError, so that `hasattr` works on it."""
    if name in unsimulated.split():
        return NotSimulatedError(f"{owner}.{name}")
    return AttributeError(f"{owner} has no attribute {name!r}")
