"""ClassAds and expressions that have the old operators and raise the old errors."""

import re
from collections.abc import Callable
from typing import Any

import classad2

from wmcore_lite.shim.legacy.arguments import as_text, is_real
from wmcore_lite.shim.legacy.enums import Value
from wmcore_lite.shim.legacy.errors import (
    ClassAdEvaluationError,
    ClassAdParseError,
    ClassAdValueError,
    raised_as,
)


def as_legacy(value: Any) -> Any:
    """Give a fresh value from `classad2` the old behaviour, without copying it."""
    if type(value) is classad2.ClassAd:
        value.__class__ = ClassAd
    elif type(value) is classad2.ExprTree:
        value.__class__ = ExprTree
    elif type(value) is classad2.Value:
        return Value(int(value))
    elif isinstance(value, list):
        return [as_legacy(each) for each in value]
    return value


def as_current(value: Any) -> Any:
    """A value that the old bindings took, as one that `classad2` and `htcondor2` take."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list | tuple):
        return [as_current(each) for each in value]
    if isinstance(value, dict):
        return {key: as_current(each) for key, each in value.items()}
    if is_real(value, "ClassAd"):
        return classad2.ClassAd(repr(value))
    if is_real(value, "ExprTree"):
        return classad2.ExprTree(repr(value))
    if is_real(value, "Value"):
        return classad2.Value[value.name]
    return value


def text_of(value: Any) -> str:
    return repr(classad2.ClassAd({"value": as_current(value)}).lookup("value"))


def _operand(value: Any) -> str:
    text = text_of(value)
    if re.fullmatch(r'[\w.]+|"[^"]*"', text):
        return text
    return f"({text})"


def _binary(symbol: str, *, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def build(self: Any, other: Any) -> Any:
        if reflected:
            return ExprTree(f"{_operand(other)} {symbol} {_operand(self)}")
        return ExprTree(f"{_operand(self)} {symbol} {_operand(other)}")

    return build


class ExprTree(classad2.ExprTree):  # type: ignore[misc]
    """An expression from which Python's operators build larger ones."""

    # The ad that it was read from, in which it is evaluated unless the caller names another.
    _scope: Any = None

    def __init__(self, expr: Any) -> None:
        with raised_as(ClassAdParseError):
            super().__init__(expr)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return ExprTree, (repr(self),)

    def eval(self, scope: Any = None, target: Any = None) -> Any:
        with raised_as(ClassAdEvaluationError):
            return as_legacy(super().eval(self._scope_for(scope), as_current(target)))

    def simplify(self, scope: Any = None, target: Any = None) -> Any:
        return as_legacy(super().simplify(self._scope_for(scope), as_current(target)))

    def _scope_for(self, given: Any) -> Any:
        if given is None:
            return self._scope
        return as_current(given)

    def sameAs(self, other: Any) -> bool:
        return text_of(self) == text_of(other)

    def __bool__(self) -> bool:
        value = self.eval()
        if value is Value.Error:
            raise ClassAdEvaluationError("Unable to evaluate expression.")
        return bool(value)

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def _number(self) -> Any:
        value = self.eval()
        if isinstance(value, classad2.Value):
            raise ClassAdValueError("Unable to convert expression to numeric type.")
        return value

    and_, or_, is_, isnt_ = _binary("&&"), _binary("||"), _binary("=?="), _binary("=!=")
    __eq__, __ne__ = _binary("=="), _binary("!=")
    __lt__, __le__, __gt__, __ge__ = _binary("<"), _binary("<="), _binary(">"), _binary(">=")
    __and__, __or__, __xor__ = _binary("&"), _binary("|"), _binary("^")
    __add__, __radd__ = _binary("+"), _binary("+", reflected=True)
    __sub__, __rsub__ = _binary("-"), _binary("-", reflected=True)
    __mul__, __rmul__ = _binary("*"), _binary("*", reflected=True)
    __mod__, __rmod__ = _binary("%"), _binary("%", reflected=True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", reflected=True)


class ClassAd(classad2.ClassAd):  # type: ignore[misc]
    """An ad whose values are the old `ExprTree` and `ClassAd`."""

    def __init__(self, *args: Any) -> None:
        with raised_as(ClassAdParseError):
            super().__init__(*map(as_current, args))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return ClassAd, (repr(self),)

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, as_current(value))

    def __getitem__(self, key: str) -> Any:
        return self._own(super().__getitem__(key))

    def lookup(self, attr: str) -> Any:
        return self._own(super().lookup(attr))

    def _own(self, value: Any) -> Any:
        value = as_legacy(value)
        if isinstance(value, ExprTree):
            value._scope = self
        return value

    def eval(self, attr: str) -> Any:
        with raised_as(ClassAdEvaluationError):
            return as_legacy(super().eval(attr))

    def flatten(self, expr: Any) -> Any:
        return as_legacy(super().flatten(expr))


def Literal(obj: Any) -> ExprTree:
    value = obj
    if isinstance(obj, classad2.ExprTree):
        value = obj.eval()
    if isinstance(value, list | dict | classad2.ClassAd):
        raise ClassAdValueError("Unable to convert expression to literal")
    return ExprTree(text_of(value))


def Attribute(name: str) -> ExprTree:
    return ExprTree(name)


def Function(name: str, *args: Any) -> ExprTree:
    return ExprTree(f"{name}({','.join(map(text_of, args))})")


def quote(input: str | bytes) -> str:
    return str(classad2.quote(as_text(input)))


def constraint_text(constraint: Any, error: Exception) -> str:
    """The old bindings parse a constraint themselves, and each call has its own error for a bad one."""
    if constraint is None:
        return "true"
    text = str(constraint).strip() or "true"
    try:
        classad2.ExprTree(text)
    except classad2.ClassAdException as cause:
        raise error from cause
    return text
