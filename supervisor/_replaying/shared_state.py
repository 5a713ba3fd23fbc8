"""All through which one server could leave something for the next in the same process.

That is what the user's modules and the arguments reach: globals, class attributes, default
arguments, closures and caches. The insides of other packages' modules are not looked at.
"""

import gc
import sys
from array import array
from collections.abc import Callable, Generator, Iterator
from functools import cache, partial
from itertools import chain, count
from logging import Logger
from operator import is_
from random import Random, SystemRandom
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from supervisor._serving.loaded_code import is_stdlib

_MOST = 30_000  # References. To compare more takes longer than a fork.
_CACHE = type(cache(len))
_SKIPPED = (str, bytes, int, float, type(None), CodeType, BuiltinFunctionType, Logger, SystemRandom)
# The collector does not see what these hold.
_READERS: dict[type, Callable[[Any], object]] = {
    bytearray: bytes,
    array: bytes,
    count: repr,
    Random: Random.getstate,
}


class SharedState:
    """Make it before the first object of the class."""

    def __init__(self, cls: type, args: tuple[Any, ...]) -> None:
        self._packages = {base.__module__.partition(".")[0] for base in cls.__mro__}
        self._holders: list[Any] = []
        self._dicts: list[dict[Any, Any]] = []
        self._readers: list[Callable[[], object]] = []
        self._empty_caches: list[Any] = []
        self._seen: dict[int, object] = {}  # Each is kept, so that no id is used again.
        self._modules = set(sys.modules)
        modules = list(filter(self._is_users, sys.modules.values()))
        for module in modules:  # Python notes warnings here, which is no reason for a new fork.
            registry = vars(module).setdefault("__warningregistry__", {})
            self._seen[id(registry)] = registry
        self._can_tell = self._take_in([cls, args, *modules])
        self._held, self._read = self._references(), [read() for read in self._readers]
        self._can_tell &= len(self._held) <= _MOST

    def is_untouched(self) -> bool:
        """False also if that cannot be told."""
        if not self._can_tell or self._has_imported():
            return False
        now = self._references()
        is_same = len(now) == len(self._held) and all(map(is_, now, self._held))
        return is_same and self._read == [read() for read in self._readers]

    def clear_caches(self) -> None:
        for cached in self._empty_caches:
            cached.cache_clear()

    def _references(self) -> list[Any]:
        found = gc.get_referents(*self._holders)
        found += chain.from_iterable(self._dicts)  # The collector skips keys that are text.
        return found

    def _has_imported(self) -> bool:
        """Whether there is a new module of the user's, whose globals nobody has noted."""
        if len(sys.modules) == len(self._modules):
            return False
        if any(self._is_users(sys.modules[name]) for name in sys.modules.keys() - self._modules):
            return True
        self._modules = set(sys.modules)
        return False

    def _take_in(self, todo: list[Any]) -> bool:
        """False on meeting what can change unseen."""
        seen = self._seen
        while todo:
            value = todo.pop()
            kind = type(value)  # `isinstance` would wake a lazy object.
            if id(value) in seen or issubclass(kind, _SKIPPED):
                continue
            seen[id(value)] = value
            if len(seen) > _MOST:
                return False
            if read := next((_READERS[base] for base in kind.__mro__ if base in _READERS), None):
                self._readers.append(partial(read, value))
            elif issubclass(kind, Generator) or (
                issubclass(kind, Iterator) and kind.__module__ in ("builtins", "itertools")
            ):
                return False
            else:
                todo += self._watch(value, kind)
        return True

    def _watch(self, value: Any, kind: type) -> list[Any]:
        """Returns what it leads on to."""
        if issubclass(kind, ModuleType):
            return [vars(value)] if self._is_users(value) else []
        if issubclass(kind, type):
            # pydantic notes here how to assign a model's field, which is no reason for a new fork.
            handlers = vars(value).get("__pydantic_setattr_handlers__")
            self._seen[id(handlers)] = handlers
            is_own = self._is_from_user(value.__module__)
            return [*gc.get_referents(vars(value)), *value.__bases__] if is_own else []
        if kind is FunctionType:
            parts = [value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value)]
            if self._is_from_user(value.__globals__.get("__name__")):
                return [*parts, value.__globals__]
            return [value.__closure__]  # A decorator's wrapper leads to the user's function.
        if kind is _CACHE and not value.cache_info().currsize:
            self._empty_caches.append(value)
        if kind.__module__.startswith("supervisor.") or value is vars(sys.modules["builtins"]):
            return []
        if kind.__dictoffset__:  # Made now, or a later look at it would count as a change.
            object.__getattribute__(value, "__dict__")
        if issubclass(kind, dict):
            self._dicts.append(value)
        if kind is not tuple and kind is not frozenset:
            self._holders.append(value)
        return gc.get_referents(value)

    def _is_from_user(self, name: object) -> bool:
        """Code that came by value may name a module that is not here."""
        return name not in sys.modules or name == "__main__" or self._is_users(sys.modules[name])

    def _is_users(self, module: object) -> bool:
        if not issubclass(type(module), ModuleType):
            return False
        own = object.__getattribute__(module, "__dict__")
        file, package = own.get("__file__"), str(own.get("__name__")).partition(".")[0]
        if not file or package == "supervisor" or is_stdlib(file):
            return False
        return package in self._packages or not ("site-packages" in file or "dist-packages" in file)
