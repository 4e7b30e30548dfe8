"""Reads one field for job after job. Most values are those of the job before, and need no second check."""

from collections.abc import Callable
from typing import Any

from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs.memo import is_only_text

_BLANK = object()


class FieldReader:
    """The reader of one field of `Job`, which remembers its last value and no other."""

    def __init__(self, name: str, key: str, check: Callable[[object], object]) -> None:
        """`check` returns the clean value or raises ValueError. A refusal names `key`."""
        self._name = name
        self._key = key
        self._check = check
        self._last_value: object = None
        self._last_clean: object = None

    def read(self, value: Any, fields: dict[str, Any]) -> None:
        """Put the clean value in `fields`."""
        kind = type(value)
        # Values of any other type can be equal and yet read differently, as True, 1 and 1.0 do.
        is_plain = kind is str or kind is int or (kind is list and is_only_text(value))
        if not is_plain:
            clean = self._clean(value)
        elif value == self._last_value:
            clean = self._last_clean
        else:
            clean = self._clean(value)
            self._last_clean = clean
            # The caller may change its list for the next job.
            self._last_value = value.copy() if kind is list else value
        if clean is not _BLANK and fields.setdefault(self._name, clean) != clean:
            raise InvalidJobError(self._key, "is given twice, in two spellings, with different values")

    def _clean(self, value: object) -> object:
        # A blank text counts as absent, except where the job could then run at any site.
        if isinstance(value, str) and not value.strip() and self._name != "possible_sites":
            return _BLANK
        try:
            return self._check(value)
        except ValueError as error:
            raise InvalidJobError(self._key, str(error)) from None
