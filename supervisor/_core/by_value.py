"""Pickling for code that cannot be imported by name: from a script, the REPL or a closure."""

import dataclasses
import io
import marshal
import sys
import typing
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import cloudpickle

from supervisor._core import annotations, script_classes
from supervisor._core.script_classes import Label, in_script, label_of
from supervisor._core.spec import SCRIPTS

_Code = type | FunctionType
_Reduction = tuple[Any, ...]
_ALIASES = (getattr(typing, "TypeAliasType", typing.NewType), typing.NewType)

_definitions: WeakKeyDictionary[type, bytes] = WeakKeyDictionary()
_unfilled: WeakSet[type] = WeakSet()


def dump_message(value: object) -> bytes:
    return _MessagePickler.dumps(value)


def dump_code(value: object, module_name: str) -> bytes:
    """Pickle a child's target, taking along all that it uses from the module named."""
    SCRIPTS.add(module_name)
    return _PickledCode(_TargetPickler.dumps(_Call(_first, value, _Names())))


class _PickledCode(bytes):
    """A supervisor that is sent these imports this module, which spares each restart 12 ms."""


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes classes in full, but leaves it to the receiver whether to build them."""

    in_spec = False

    @classmethod
    def dumps(cls, value: object) -> bytes:
        cls(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):  # Whole: cloudpickle drops the file name, and so tracebacks.
            return marshal.loads, (marshal.dumps(obj),)
        if obj is dataclasses.MISSING:  # A copy would give every field a default.
            return getattr, (dataclasses, "MISSING")
        if isinstance(obj, _ALIASES) and obj.__module__ in SCRIPTS:  # They pickle by name alone.
            alias: Any = obj
            meaning = alias.__supertype__ if isinstance(obj, typing.NewType) else alias.__value__
            return _alias, (type(alias), alias.__name__, meaning)
        if not isinstance(obj, _Code):
            return NotImplemented
        module = obj.__module__
        if module != "__main__" and module in SCRIPTS and module in sys.modules:
            cloudpickle.register_pickle_by_value(sys.modules[module])
        if module in SCRIPTS and isinstance(obj, type):
            return self.reduce_class(obj)
        reduction = super().reducer_override(obj)
        # Whatever cloudpickle takes by value, it gives a function that sets its state.
        if reduction is NotImplemented or len(reduction) < 6:
            return reduction
        return self.reduce_class(obj) if isinstance(obj, type) else reduction

    def reduce_class(self, cls: type) -> _Reduction:
        # First: Python 3.14 then caches them in the class, so that a second pickle would differ.
        hints = annotations.of(cls)
        make, (*args, _, extra), state, _, _, fill = super().reducer_override(cls)
        members = {}
        if issubclass(cls, Enum):  # What its `__init__` gave them, which is not run again.
            members = {name: _extras(member) for name, member in cls.__members__.items()}
        elif "__slots__" in vars(cls):
            args[3] |= {"__slots__": vars(cls)["__slots__"]}
        # Without cloudpickle's id for the class, by which it would overwrite the original.
        skeleton = self.label(cls), self.in_spec, make, (*args, None, extra)
        contents = self.label(cls), self.in_spec, fill, state, hints, members
        return _make_class, skeleton, contents, None, None, _fill_class

    def label(self, cls: type) -> Label:
        return label_of(cls)


class _MessagePickler(_CodePickler):
    def reduce_class(self, cls: type) -> _Reduction:
        try:
            if cls not in _definitions:
                _definitions[cls] = _CodePickler.dumps(cls)
            definition: bytes | str = _definitions[cls]
        except Exception as error:  # It does no harm if the receiver has the class.
            definition = str(error)
        return script_classes.resolve, (label_of(cls), definition)


class _TargetPickler(_CodePickler):
    """Also sends the names under which the child is to find what travels."""

    in_spec = True

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._unnamed: list[_Code] = []

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, _Names):
            batch, self._unnamed = self._unnamed, []
            names = [(code, _annotation_globals(code), _is_named(code)) for code in batch]
            # Those globals may bring more code along.
            return _publish, (names, _Names() if batch else None)
        reduction = super().reducer_override(obj)
        if isinstance(obj, _Code) and reduction is not NotImplemented and len(reduction) == 6:
            self._unnamed.append(obj)
        return reduction

    def label(self, cls: type) -> Label:
        script_classes.remember(cls, label_of(cls), in_spec=True)
        # A token is random, and would make two runs of one script differ.
        return label_of(cls)._replace(token=None) if _is_named(cls) else label_of(cls)


class _Names:
    """Stands for the names of all the code that was pickled before it."""


class _Call:
    def __init__(self, function: Callable[..., object], *args: object) -> None:
        self._reduction = function, args

    def __reduce__(self) -> _Reduction:
        return self._reduction


def _is_named(code: _Code) -> bool:
    return in_script(code.__module__, code.__qualname__) is code


def _annotation_globals(code: _Code) -> dict[str, Any] | None:
    """None for a class whose annotations are looked up in a module that the child can import."""
    if isinstance(code, FunctionType):
        namespace = code.__globals__
    elif code.__module__ in SCRIPTS:
        namespace = getattr(sys.modules.get(code.__module__), "__dict__", {})
    else:
        return None
    found = {}
    for name, value in annotations.globals_named(code, namespace).items():
        with suppress(Exception):  # A mere annotation must not keep a child from starting.
            _CodePickler.dumps(value)
            found[name] = value
    return found


def _extras(member: Enum) -> dict[str, Any]:
    return {name: value for name, value in vars(member).items() if not name.endswith("_")}


# The rest is called by unpickling.


def _first(value: object, _: object) -> object:
    return value


def _alias(kind: Any, name: str, meaning: object) -> object:
    alias = kind(name, meaning)
    with suppress(AttributeError):
        alias.__module__ = "__main__"
    return alias


def _make_class(
    label: Label, in_spec: bool, make: Callable[..., type], args: tuple[Any, ...]
) -> type:
    if not in_spec and (known := script_classes.find(label)) is not None:
        return known
    cls = make(*args)
    cls.__qualname__ = label.name
    _unfilled.add(cls)
    return cls


def _fill_class(cls: Any, contents: tuple[Any, ...]) -> None:
    if cls not in _unfilled:
        return
    _unfilled.remove(cls)
    label, in_spec, fill, state, hints, members = contents
    fill(cls, state)
    if hints:  # Python 3.14 keeps them in a function, which cloudpickle leaves behind.
        cls.__annotations__ = hints
    for name, extras in members.items():
        vars(getattr(cls, name)).update(extras)
    script_classes.remember(cls, label, in_spec=in_spec)


def _publish(names: list[tuple[_Code, dict[str, Any] | None, bool]], _: object) -> None:
    """Put names where `typing.get_type_hints`, `pickle` and later messages look for them."""
    for code, named, is_named in names:
        if isinstance(code, FunctionType):
            code.__globals__.update(named or {})
        elif named is not None:
            _script(code.__module__).update(named)
        if is_named and "." not in code.__qualname__:
            _script(code.__module__)[code.__qualname__] = code


def _script(name: str) -> dict[str, Any]:
    SCRIPTS.add(name)
    return vars(sys.modules.setdefault(name, ModuleType(name)))
