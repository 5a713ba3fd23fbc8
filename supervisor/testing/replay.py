"""Compares a live server with one built from its log alone."""

import difflib
from collections import deque
from collections.abc import Iterator, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any

METHOD = "<compare with replay>"


def attributes(value: object) -> dict[str, Any]:
    state = object.__getstate__(value)  # Covers both __dict__ and __slots__.
    parts = state if isinstance(state, tuple) else (state,)
    return {name: item for part in parts if isinstance(part, dict) for name, item in part.items()}


def difference(live: object, replayed: object, ignore: set[str]) -> str:
    """A diff of two objects' attributes, however deep; empty if they are alike."""

    def lines(server: object) -> list[str]:
        state = sorted(item for item in attributes(server).items() if item[0] not in ignore)
        return [line for name, value in state for line in _flatten(name, value, (id(server),))]

    diff = difflib.unified_diff(lines(replayed), lines(live), "replayed", "live", n=0, lineterm="")
    return "\n".join(line for line in diff if not line.startswith("@@"))


def _flatten(where: str, value: Any, above: tuple[int, ...]) -> Iterator[str]:
    """One line for each leaf. Objects are opened up, since few define `==`."""
    parts: list[tuple[str, Any]] = []
    if id(value) in above or isinstance(value, type | FunctionType | MethodType | ModuleType):
        return
    if isinstance(value, Mapping):
        parts = sorted(((f"[{key!r}]", item) for key, item in value.items()), key=lambda p: p[0])
    elif isinstance(value, list | tuple | deque):
        parts = [(f"[{index}]", item) for index, item in enumerate(value)]
    elif isinstance(value, set | frozenset):
        value = sorted(map(repr, value))
    elif hasattr(value, "__dict__") or hasattr(value, "__slots__"):
        parts = [(f".{name}", item) for name, item in sorted(attributes(value).items())]
    for step, item in parts:
        yield from _flatten(where + step, item, (*above, id(value)))
    if not parts:
        text = repr(value)
        opaque = text.startswith("<") and " at 0x" in text
        yield f"{where} = {type(value).__name__ if opaque else text}"
