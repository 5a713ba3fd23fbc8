"""State that a server keeps in its class, such as `items = []`.

A replay in the same process must start from what the class held at first. That is put back in
place, and never copied, so every object stays the one that the rest of the program knows.
"""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import is_
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from supervisor.server import Server

_ATOMS = frozenset({type(None), bool, int, float, str, bytes, FunctionType})
_MUTABLE = (list, dict, set, deque, bytearray)
_CONTAINERS = (*_MUTABLE, tuple, frozenset)


class ClassState:
    """Make it before the first object of the class."""

    def __init__(self, cls: type[Server]) -> None:
        self._cls = cls
        self._owners = [owner for owner in cls.__mro__ if owner not in Server.__mro__]
        self._pristine = _Checkpoint(self._owners)
        self._used = False

    def new(self, args: tuple[Any, ...]) -> Server:
        """A blank object. It resets the class, so spare a live object with `preserved`."""
        if self._used:
            self.reset()
        self._used = True
        return self._cls(*args)

    def reset(self) -> None:
        self._pristine.restore()

    @contextmanager
    def preserved(self) -> Iterator[None]:
        """After the block the class holds what it does now, whatever a twin did to it."""
        now = _Checkpoint(self._owners)
        try:
            yield
        finally:
            now.restore()

    @contextmanager
    def keeping_imports(self) -> Iterator[None]:
        """An import in the block may fill a registry, and would not do so a second time."""
        untouched, modules = self._pristine.unchanged(), len(sys.modules)
        yield
        if len(sys.modules) != modules:
            self._pristine.update(untouched)

    def containers(self) -> dict[str, Any]:
        """The mutable containers that an object gets from its class."""
        found = {name: value for owner in self._owners[::-1] for name, value in _own(owner).items()}
        return {name: value for name, value in found.items() if isinstance(value, _MUTABLE)}


class _Checkpoint:
    """One level of the contents of the classes, and of each piece of data that they reach."""

    def __init__(self, owners: list[type]) -> None:
        self._attributes: list[tuple[Any, dict[str, Any]]] = [(cls, _own(cls)) for cls in owners]
        self._items: list[tuple[Any, list[Any]]] = []
        self._replaced: list[Any] = []
        self._seen: set[int] = set()
        self._take_in([value for _, own in self._attributes for value in own.values()])

    def _take_in(self, todo: list[Any]) -> None:
        seen = self._seen
        while todo:
            value = todo.pop()
            if type(value) in _ATOMS or hasattr(type(value), "__get__") or id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, _CONTAINERS):
                todo += (items := _items(value))
                if isinstance(value, _MUTABLE):
                    self._items.append((value, items))
            elif _is_data(value):
                self._attributes.append((value, own := _own(value)))
                todo += own.values()

    def unchanged(self) -> list[tuple[Any, list[Any]]]:
        return [saved for saved in self._items if _holds(*saved)]

    def update(self, some: list[tuple[Any, list[Any]]]) -> None:
        for container, items in some:
            self._replaced += items  # Kept, so that no id in `_seen` is used again.
            items[:] = _items(container)
            self._take_in(items.copy())

    def restore(self) -> None:
        for owner, saved in self._attributes:
            base: Any = type if isinstance(owner, type) else object  # Past any `__setattr__`.
            now = _own(owner)
            for name in now.keys() - saved.keys():
                base.__delattr__(owner, name)
            for name, value in saved.items():
                if name not in now or now[name] is not value:
                    base.__setattr__(owner, name, value)
        for container, items in self._items:
            if not _holds(container, items):
                _refill(container, items)


def _own(owner: object) -> dict[str, Any]:
    if isinstance(owner, type):
        return {name: value for name, value in vars(owner).items() if not name.startswith("__")}
    from supervisor._core.compare import attributes  # Not in the root, and seldom needed.

    return attributes(owner)


def _is_data(value: object) -> bool:
    """Not a class, a logger or a proxy, and nothing that holds a lock or a connection."""
    if isinstance(value, type | ModuleType):
        return False
    if hasattr(type(value), "__slots__") or type(value).__dictoffset__:
        from copy import deepcopy

        with suppress(Exception):
            has_default_state = type(value).__reduce__ is object.__reduce__
            is_plain = has_default_state or isinstance(value, SimpleNamespace)
            return is_plain and deepcopy(value) is not value
    return False


def _items(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [part for pair in container.items() for part in pair]
    return list(container)


def _holds(container: Any, items: list[Any]) -> bool:
    current = _items(container)
    return len(current) == len(items) and all(map(is_, current, items))


def _refill(container: Any, items: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(items[::2], items[1::2], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(items)
    else:
        container.extend(items)
