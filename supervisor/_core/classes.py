"""The classes that a stored value may name, worked out from a server's code alone.

Nothing here imports or evaluates a name, and nothing depends on what else a process has loaded:
a value that one process writes, the next must be able to read.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any, ForwardRef, Literal, get_args, get_origin

from supervisor._core import models
from supervisor._core.methods import old_names

Scopes = tuple[Mapping[str, Any], ...]
Table = dict[tuple[str, bool], set[type]]  # By name, and by whether they are pydantic models.

_NOT_USERS = {"supervisor", "pydantic", "pydantic_core", *sys.stdlib_module_names}


class UnknownClass(LookupError):
    """No class has this name, or had it."""


class Classes:
    def __init__(self, server: type) -> None:
        self._server = server
        self._generic: dict[str, type] = {}

    def find(self, name: str, is_model: bool = False) -> type:
        """The stored class with this present or old name, or LookupError.

        A model and a dataclass may share a name. Each stands in only where the other is missing.
        """
        key, other = (name, is_model), (name, not is_model)
        found = self._annotated.get(key) or self._visible.get(key)
        if not found and "[" in name:
            return self._find_generic(name)
        found = found or self._annotated.get(other) or self._visible.get(other, set())
        if len(found) == 1:
            return next(iter(found))
        server = self._server.__qualname__
        if renamed := sorted(cls.__qualname__ for cls in found if cls.__qualname__ != name):
            raise LookupError(
                f"to {server}, the name {name} could mean {renamed[0]} or another class: keep "
                f'@formerly("{name}") on one class, and let no class be named {name}'
            )
        if found:
            modules = " and ".join(sorted(cls.__module__ for cls in found))
            raise LookupError(
                f"{server} knows a class {name} from each of {modules}: rename one, or name only "
                "one in the annotations of its methods"
            )
        kind = "model" if is_model else "dataclass, NamedTuple or enum"
        raise UnknownClass(
            f"the code of {server} names no {kind} {name}: name it in an "
            "annotation of one of its methods, and import it at the top of that module"
        )

    def _find_generic(self, name: str) -> type:
        if name not in self._generic:
            try:
                self._generic[name] = models.named(name, lambda part: self.find(part, True))
            except (LookupError, TypeError) as error:
                raise UnknownClass(
                    f"the generic model {name} needs a class of its own, as in "
                    f"`class Name({name}): pass`, unless each of its parts is found: {error}"
                ) from None
        return self._generic[name]

    def find_stored(self, name: str, is_model: bool = False) -> type:
        """`find` for a name that was read, and so was good once."""
        try:
            return self.find(name, is_model)
        except UnknownClass as error:
            raise LookupError(
                f'{error}. If it was renamed, write @formerly("{name}") on it. If newer code '
                "stored it, this code needs that class too"
            ) from None

    def renames(self) -> list[tuple[str, str]]:
        """The present name of each class, with each of its old ones."""
        classes = set().union(*self._annotated.values(), *self._visible.values())
        return sorted((cls.__qualname__, old) for cls in classes for old in old_names(cls))

    def check_old_names(self) -> None:
        """Raise TypeError if one of them could mean two classes."""
        for _, name in self.renames():
            try:
                self.find(name)
                self.find(name, is_model=True)
            except LookupError as error:
                raise TypeError(str(error)) from None

    @cached_property
    def _annotated(self) -> Table:
        search = _Search()
        search.methods(self._server)
        return search.table

    @cached_property
    def _visible(self) -> Table:
        functions = list(_methods(self._server))
        scopes: list[Mapping[str, Any]] = []
        for base in _own_bases(self._server):
            scopes += vars(base), _home(base)
        for function in functions:
            scopes += function.__globals__, _closure(function)
        names = {name for function in functions for name in _names(function.__code__)}
        search = _Search()
        for scope in scopes:
            search.scope(scope, names)
        return search.table


class _Search:
    def __init__(self) -> None:
        self.table: Table = {}
        self._seen: dict[tuple[str, int], object] = {}  # Holding an object keeps its id unique.

    def scope(self, scope: Mapping[str, Any], names: set[str], imported: bool = False) -> None:
        if not self._first(f"scope {imported}", scope):
            return
        for name, item in list(scope.items()):
            if _is(item, ModuleType):
                # A package has an attribute for each submodule that anyone has imported, so past
                # the first step only what the methods spell out is the same in every process.
                if (not imported or name in names) and is_users(vars(item).get("__name__")):
                    self.scope(vars(item), names, imported=True)
            elif _is(item, type):
                self.annotation(item, ())
                self.methods(item)
                for base in _own_bases(item):
                    self._nested(base)
            elif _is(item, FunctionType):
                if is_users(item.__module__):
                    self._signature(item, ())
            elif type(item).__module__ in ("types", "typing"):  # An alias, such as `A | B`.
                self.annotation(item, (scope,))

    def methods(self, cls: type) -> None:
        if self._first("methods", cls):
            namespaces = tuple(vars(base) for base in _own_bases(cls))
            for function in _methods(cls):
                self._signature(function, namespaces)
            self._fields(cls)

    def annotation(self, hint: Any, scopes: Scopes) -> None:
        if _is(hint, ForwardRef):
            hint = hint.__forward_arg__
        if _is(hint, str):
            inner = list(_resolve(hint, scopes))
        elif not self._first("annotation", hint):
            return
        elif _is(hint, type) and models.is_model(hint) and models.generic_parts(hint)[0]:
            origin, args = models.generic_parts(hint)
            inner = [origin, *args]
        elif _is(hint, type):
            if is_storable(hint):
                for name in hint.__qualname__, *old_names(hint):
                    self.table.setdefault((name, models.is_model(hint)), set()).add(hint)
            return self._fields(hint)
        else:
            inner = _parts(hint)
        for part in inner:
            self.annotation(part, scopes)

    def _nested(self, cls: type) -> None:
        if self._first("nested", cls):
            for item in list(vars(cls).values()):
                if _is(item, type):
                    self.annotation(item, ())
                    self._nested(item)

    def _signature(self, function: FunctionType, namespaces: Scopes) -> None:
        for hint in _annotations(function):
            self.annotation(hint, (*namespaces, _closure(function), function.__globals__))

    def _fields(self, cls: type) -> None:
        for base in cls.__mro__ if models.is_model(cls) else _own_bases(cls):
            if self._first("fields", base):
                if models.is_model(base):  # It may extend a `Page[Item]`.
                    self.annotation(list(models.generic_parts(base)[1]), (_home(cls),))
                for hint in _annotations(base) if is_users(base.__module__) else ():
                    self.annotation(hint, (vars(base), _home(base)))

    def _first(self, step: str, item: object) -> bool:
        first = (step, id(item)) not in self._seen
        self._seen[step, id(item)] = item
        return first


def _is(item: object, kind: type) -> bool:
    """`isinstance` would ask for `__class__`, which wakes a lazy proxy."""
    return issubclass(type(item), kind)


def is_storable(cls: type) -> bool:
    if (issubclass(cls, tuple) and hasattr(cls, "_fields")) or models.is_model(cls):
        return True
    return issubclass(cls, Enum) or any("__dataclass_fields__" in vars(b) for b in cls.__mro__)


def is_users(module: object) -> bool:
    return str(module).partition(".")[0] not in _NOT_USERS


def _own_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if is_users(base.__module__)]


def _home(cls: type) -> Mapping[str, Any]:
    """The globals of a class's module. One that travelled by value has left them behind."""
    scope = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    return scope if cls.__qualname__.partition(".")[0] in scope else {}


def _methods(cls: type) -> Iterator[FunctionType]:
    todo = [member for base in _own_bases(cls) for member in vars(base).values()]
    seen = set()
    while todo:
        member = todo.pop()
        if _is(member, FunctionType):
            if member not in seen:
                seen.add(member)
                todo.append(vars(member).get("__wrapped__"))
                todo += _closure(member).values()  # What a decorator wraps.
                yield member
        elif _is(member, staticmethod) or _is(member, classmethod):
            todo.append(member.__func__)
        elif _is(member, property):
            todo.append(member.fget)
        elif type(member).__module__ == "functools":
            todo += [getattr(member, name, None) for name in ("func", "__wrapped__")]
            if dispatcher := getattr(member, "dispatcher", None):  # A `singledispatchmethod`.
                todo += dispatcher.registry.values()


def _closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is empty.
            found[name] = cell.cell_contents
    return found


def _names(code: CodeType) -> set[str]:
    nested = (_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)


def _annotations(owner: Any) -> Iterable[Any]:
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        with suppress(Exception):  # They are evaluated only now, and may be any expression.
            return list(get_annotations(owner, format=Format.FORWARDREF).values())
        return ()
    found = vars(owner).get("__annotations__") if _is(owner, type) else owner.__annotations__
    return list(found.values()) if isinstance(found, dict) else ()


def _resolve(text: str, scopes: Scopes) -> Iterator[Any]:
    """What the dotted names in a quoted annotation stand for."""
    for dotted in re.findall(r"[\w.]+", re.sub(r"\bLiteral\[[^]]*]", "", text)):
        first, *rest = dotted.split(".")
        for scope in scopes:
            found = scope.get(first)
            for name in rest:
                is_scope = _is(found, ModuleType) or _is(found, type)
                found = vars(found).get(name) if is_scope else None
            if not _is(found, str):
                yield found
            if _is(found, type):
                break


def _parts(hint: Any) -> list[Any]:
    if _is(hint, list):  # The parameters of a `Callable`.
        return list(hint)
    if type(hint).__module__ not in ("types", "typing", "typing_extensions", "collections.abc"):
        return []
    if get_origin(hint) is Literal:
        return [type(choice) for choice in get_args(hint)]
    parts = [get_origin(hint), *get_args(hint)]
    with suppress(Exception):  # Of a `type` statement, a `NewType` or a `TypeVar`; some are lazy.
        parts += [getattr(hint, name, None) for name in ("__value__", "__supertype__", "__bound__")]
        parts += getattr(hint, "__constraints__", ())
    return parts


def find_exception(module: str, name: str) -> type[Exception]:
    """Among the classes now loaded, or LookupError. A script's own are in no module's globals."""
    loaded, todo = {Exception}, [Exception]
    while todo:
        new = set(type.__subclasses__(todo.pop())) - loaded
        loaded |= new
        todo += new
    named = [cls for cls in loaded if name in (cls.__qualname__, *old_names(cls))]
    found = [cls for cls in named if cls.__module__ == module]
    if not found and module in sys.modules:  # Its module no longer defines it, so it has moved.
        found = named
    if len(found) != 1:
        raise LookupError(
            f"{len(found) or 'no'} exception classes {module}.{name} are loaded: one must have "
            f'that name, or @formerly("{name}")'
        )
    return found[0]
