"""Pickling for code that cannot be imported by name: from a script, the REPL or a closure."""

import dataclasses
import functools
import io
import marshal
import sys
import typing
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from operator import attrgetter, setitem
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from supervisor._core import annotations, class_parts, extras, model_parts, models, script_classes
from supervisor._core.spec import SCRIPTS

_Code = type | FunctionType
_Reduction = tuple[Any, ...]
_ALIASES = (getattr(typing, "TypeAliasType", typing.NewType), typing.NewType)
_CACHED = type(functools.cache(len))


def dump_message(value: object) -> bytes:
    return _MessagePickler(_Parcel(in_spec=False)).dumps(value)


def dump_code(value: object, module_name: str) -> bytes:
    """Pickle a child's target, taking along all that it uses from the module named."""
    SCRIPTS.add(module_name)
    return _PickledCode(_CodePickler(_Parcel(in_spec=True)).dumps(value))


class _PickledCode(bytes):
    """A supervisor that is sent these imports this module, which spares each restart 12 ms."""


class _Parcel:
    """What a main pickle and those of its extras have in common."""

    def __init__(self, *, in_spec: bool) -> None:
        self.in_spec = in_spec
        self.extras: list[object] = []
        self.filled: dict[int, type] = {}
        self.globals: dict[int, dict[str, Any]] = {}
        self._numbers: dict[int, tuple[int, object]] = {}  # Holding an object keeps its id unique.

    def number(self, item: object) -> int:
        return self._numbers.setdefault(id(item), (len(self._numbers), item))[0]


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes classes in full, but leaves it to the receiver whether to build them."""

    def __init__(self, parcel: _Parcel) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)
        self._parcel, self.globals_ref = parcel, parcel.globals
        self._places: list[extras.Place] = []

    def dumps(self, value: object) -> bytes:
        # In this order: pickling the value adds to the places and the extras.
        self.dump(_Call(extras.complete, value, self._places, self._parcel))
        return self._file.getvalue()

    def reducer_override(self, obj: Any) -> Any:
        if obj is self._parcel:
            return dict, (self._pack_extras(),)
        if isinstance(obj, dataclasses.Field):
            return self._reduce_field(obj)
        if not isinstance(obj, _Code):
            return _reduce_oddity(obj)
        if isinstance(obj, type) and models.is_model(obj) and models.generic_parts(obj)[0]:
            return model_parts.parametrize, models.generic_parts(obj)  # A copy would be a namesake.
        module = obj.__module__
        if module != "__main__" and module in SCRIPTS and module in sys.modules:
            cloudpickle.register_pickle_by_value(sys.modules[module])
        if module in SCRIPTS and isinstance(obj, type):
            return self.reduce_class(obj)
        reduction = super().reducer_override(obj)
        # Whatever cloudpickle takes by value, it gives a function that sets its state.
        if isinstance(obj, type) and reduction is not NotImplemented and len(reduction) == 6:
            return self.reduce_class(obj)
        return reduction

    def reduce_class(self, cls: type) -> _Reduction:
        if models.is_model(cls):
            model_parts.resolve(cls)
        parcel = self._parcel
        label = (script_classes.label_in_spec if parcel.in_spec else script_classes.label_of)(cls)
        arrival = class_parts.Arrival(label, parcel.in_spec, parcel.number(cls), parcel.filled)
        if issubclass(cls, Enum):  # What its `__init__` gave the members, which is not run again.
            for key, member in cls.__members__.items():
                for name, value in vars(member).items():
                    if not name.endswith("_"):
                        self._add_extra(class_parts.set_on_member, (arrival, key), name, value)
        if parcel.in_spec and cls.__module__ in SCRIPTS:
            script = getattr(sys.modules.get(cls.__module__), "__dict__", {})
            self._publish(cls, script, _put_in_script, cls.__module__)
        return class_parts.reduce(cls, super().reducer_override(cls), arrival, self._hints(cls))

    def _dynamic_function_reduce(self, function: FunctionType) -> _Reduction:
        """cloudpickle calls this for each function that it takes by value."""
        twin = annotations.replaced(function, self._hints(function))
        reduction: _Reduction = super()._dynamic_function_reduce(twin)
        if self._parcel.in_spec:
            here = function.__globals__
            self._publish(function, here, setitem, self.globals_ref[id(here)])
        return reduction

    def _reduce_field(self, field: Any) -> _Reduction:
        make, args, (_, slots), *_ = field.__reduce_ex__(2)
        return make, args, (None, slots | {"type": self._hint(setattr, field, "type", field.type)})

    def _publish(self, code: _Code, here: dict[str, Any], put: extras.Put, there: object) -> None:
        """Put names where `typing.get_type_hints`, `pickle` and later messages look for them."""
        for name, value in annotations.globals_named(code, here).items():
            self._add_extra(put, there, name, value)
        name = code.__qualname__
        if "." not in name and script_classes.in_script(code.__module__, name) is code:
            self._add_extra(_put_in_script, code.__module__, name, code)

    def _hints(self, code: _Code) -> dict[str, Any]:
        hints: dict[str, Any] = {}
        for name, hint in annotations.of(code).items():
            hints[name] = self._hint(setitem, hints, name, hint)
        return hints

    def _hint(self, put: extras.Put, where: object, name: str, hint: object) -> object:
        """What stands for an annotation until it arrives, or for good if it does not."""
        if hint is None or type(hint) is str or hint is int or hint is str:  # Only to save time.
            return hint
        self._add_extra(put, where, name, hint)
        return Any

    def _add_extra(self, put: extras.Put, where: object, name: str, value: object) -> None:
        self._places.append((put, where, name, self._parcel.number(value)))
        self._parcel.extras.append(value)

    def _pack_extras(self) -> dict[int, extras.Packed]:
        packed, tried = {}, set()
        sent = self.memo.copy() if self._parcel.extras else {}
        for value in self._parcel.extras:  # The list grows, as extras have extras of their own.
            if (number := self._parcel.number(value)) not in tried:
                tried.add(number)
                with suppress(Exception):
                    packed[number] = _ExtraPickler(self._parcel, sent).pack(value)
        return packed


class _ExtraPickler(_CodePickler):
    """Refers to what the main pickle holds, or the receiver would have two of it."""

    def __init__(self, parcel: _Parcel, sent: dict[int, object]) -> None:
        super().__init__(parcel)
        self._sent = sent
        self._shared: list[object] = []

    def persistent_id(self, obj: object) -> int | None:
        if type(obj) is str or (id(obj) not in self._sent and obj is not self._parcel.filled):
            return None
        self._shared.append(obj)
        return len(self._shared) - 1

    def pack(self, value: object) -> extras.Packed:
        self.dump((value, self._places))
        return self._file.getvalue(), self._shared


class _MessagePickler(_CodePickler):
    def reduce_class(self, cls: type) -> _Reduction:
        try:  # Anew for each message: its attributes and its methods' globals may have changed.
            definition: bytes | str = _CodePickler(_Parcel(in_spec=False)).dumps(cls)
        except Exception as error:  # It does no harm if the receiver has the class.
            definition = str(error)
        return script_classes.resolve, (script_classes.label_of(cls), definition)


class _Call:
    def __init__(self, function: Callable[..., object], *args: object) -> None:
        self._reduction = function, args

    def __reduce__(self) -> _Reduction:
        return self._reduction


def _reduce_oddity(obj: Any) -> Any:
    """The parts of code that cloudpickle gets wrong."""
    if isinstance(obj, CodeType):  # Whole: cloudpickle drops the file name, and so tracebacks.
        return marshal.loads, (marshal.dumps(obj),)
    if obj is dataclasses.MISSING:  # A copy would give every field a default.
        return getattr, (dataclasses, "MISSING")
    if type(obj) is functools.cached_property:  # It holds a lock in Python 3.11.
        return type(obj), (obj.func,), {"attrname": obj.attrname}
    # These two pickle by name alone.
    if isinstance(obj, _ALIASES) and obj.__module__ in SCRIPTS:
        alias: Any = obj
        meaning = alias.__supertype__ if isinstance(obj, typing.NewType) else alias.__value__
        return _alias, (type(alias), alias.__name__, meaning)
    if type(obj) is _CACHED and not _is_importable(obj):
        return _cached, (obj.__wrapped__, obj.cache_parameters())
    return NotImplemented


def _is_importable(obj: Any) -> bool:
    with suppress(AttributeError, KeyError):
        found = attrgetter(obj.__qualname__)(sys.modules[obj.__module__])
        return found is obj and obj.__module__ not in SCRIPTS
    return False


# The rest is called by unpickling.


def _alias(kind: Any, name: str, meaning: object) -> object:
    alias = kind(name, meaning)
    with suppress(AttributeError):
        alias.__module__ = "__main__"
    return alias


def _cached(function: FunctionType, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _put_in_script(module: str, name: str, value: object) -> None:
    SCRIPTS.add(module)
    script = vars(sys.modules.setdefault(module, ModuleType(module)))
    # A program that loads a child's code, to read a dead letter, keeps what it has defined.
    if getattr(script.get(name), "__module__", None) not in SCRIPTS:
        script[name] = value
