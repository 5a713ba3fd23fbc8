"""Compares a live server with one that was built another way."""

import difflib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import FunctionType, MethodType, ModuleType
from typing import Any

from supervisor._core.objects import is_frozen

METHOD = "<compare with replay>"

_ATOMS = (type(None), bool, int, float, complex, str, bytes, type)
_CODE = (FunctionType, MethodType, ModuleType)
_OF_VALUES = {"datetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid", "zoneinfo"}
_OF_VALUES |= {"pydantic_core"}  # For the time zones of what pydantic parses.


def attributes(value: object) -> dict[str, Any]:
    state = object.__getstate__(value)  # Covers both __dict__ and __slots__.
    parts: tuple[Any, ...] = state if isinstance(state, tuple) else (state,)
    return {
        name: item
        for part in parts
        for name, item in (part or {}).items()
        if not isinstance(getattr(type(value), name, None), cached_property)
    }


def diff(live: list[str], other: list[str], origin: str) -> str:
    """A diff of two flattened objects; empty if they are alike."""
    lines = difflib.unified_diff(other, live, origin, "live", n=0, lineterm="")
    return "\n".join(line for line in lines if not line.startswith("@@"))


def flatten(server: object, ignore: set[str], inherited: dict[str, Any]) -> Iterator[str]:
    """One line for each leaf. Objects are opened up, since few define `==`."""
    state = inherited | attributes(server)
    todo = sorted((item for item in state.items() if item[0] not in ignore), reverse=True)
    opened = {id(server): ("the server", server)}  # Holds each, so that no id is used twice.
    while todo:
        where, value = todo.pop()
        if isinstance(value, _ATOMS):
            yield f"{where} = {value!r}"
        elif id(value) in opened and _is_alias(value, where, opened[id(value)][0]):
            yield f"{where} is {opened[id(value)][0]}"
        elif parts := _open(value):
            if not isinstance(value, tuple):  # Whether equal tuples are one object is chance.
                opened[id(value)] = where, value
            todo += [(where + step, item) for step, item in reversed(parts)]
        else:
            text = repr(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)
            yield f"{where} = {type(value).__name__ if ' at 0x' in text else text}"


def _is_alias(value: object, where: str, before: str) -> bool:
    """Whether it matters that it was met before. If it is immutable, that is only in a cycle."""
    if is_frozen(type(value)) or type(value).__module__.partition(".")[0] in _OF_VALUES:
        return before == "the server" or where.startswith(tuple(before + step for step in ".[<"))
    return True


def _open(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [(f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if isinstance(value, (set, frozenset, *_CODE)):
        return []
    if not any({"__reduce__", "__reduce_ex__"} & vars(c).keys() for c in type(value).__mro__[:-1]):
        with suppress(TypeError):
            return [(f".{name}", item) for name, item in sorted(attributes(value).items())]
    with suppress(Exception):  # It says itself what it consists of, as a Path or a Random does.
        _, *parts = value.__reduce_ex__(4)
        return [(f"<{n}>", list(part) if n > 1 and part else part) for n, part in enumerate(parts)]
    return []
