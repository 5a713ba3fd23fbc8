"""Which values are stored as plain JSON: those that it gives back equal and of the same types."""

import json
import sys
from typing import Any

from supervisor._core.records import from_json, to_json
from supervisor._core.scalars import MAX_DIGITS

_MAX_DEPTH = 800  # What a default interpreter reads back, whatever limit the writer lifted.
_SCALARS = frozenset({str, int, float, bool, type(None)})


def encode(value: Any) -> tuple[str, Any] | None:
    """The value's JSON and a copy of it, or None if plain JSON would not do."""
    try:
        copy = value if type(value) in _SCALARS else _copy(value, ())
        text = to_json(copy)
        if "\\ud" in text and from_json(text) != copy:  # JSON joins two surrogates into one.
            return None
    except (ValueError, RecursionError):
        return None
    if len(text) > MAX_DIGITS and _has_huge_int(text):
        return None
    return text, copy


def _copy(value: Any, outer: tuple[int, ...]) -> Any:
    """`outer` has the ids of the lists and dicts that this value lies in.

    Every event passes here, so a scalar costs no call, and a list of them has a short way.
    """
    if type(value) is list and len(outer) < _MAX_DEPTH:
        for item in value:
            if type(item) not in _SCALARS:
                break
        else:
            return value.copy()
    if id(value) in outer or len(outer) >= _MAX_DEPTH:
        raise ValueError("it holds itself, or is nested too deeply")
    if type(value) is dict:
        copy: Any = value.copy()
        for key, item in value.items():
            if type(key) is not str:
                raise ValueError("a key would come back as plain text")
            if type(item) not in _SCALARS:
                copy[key] = _copy(item, (*outer, id(value)))
    elif type(value) is list:
        copy = []
        for item in value:  # A comprehension would take a second frame for each level.
            copy.append(item if type(item) in _SCALARS else _copy(item, (*outer, id(value))))
    else:
        raise ValueError("JSON has no such type")
    return copy


def _has_huge_int(text: str) -> bool:
    """One that a default interpreter would not read. Only a lifted limit lets it be written."""
    if 0 < sys.get_int_max_str_digits() <= MAX_DIGITS:
        return False
    numbers: list[str] = []
    json.loads(text, parse_int=numbers.append)
    return any(len(number.lstrip("-")) > MAX_DIGITS for number in numbers)
