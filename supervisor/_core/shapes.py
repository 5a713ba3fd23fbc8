"""Messages between programs whose code differs, as when one of them has not been updated.

A pickle names a class and trusts the receiver's to have the same fields. So a list of its classes
follows it, each with its fields and old names, and a receiver that differs converts or refuses.
"""

import copyreg
import io
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, Flag
from functools import lru_cache
from importlib import import_module
from operator import getitem
from types import FunctionType
from typing import Any

from supervisor._core import model_parts, models, objects
from supervisor._core.classes import is_storable, is_users
from supervisor._core.fingerprint import spell
from supervisor._core.methods import old_names
from supervisor._core.old_names import renamed_classes
from supervisor._core.spec import SCRIPTS

# A class's module, name, old names, and fields or members.
Shape = tuple[str, str, tuple[str, ...], tuple[str, ...]]
_CODE = (type, FunctionType)
_SIZE = 4  # Bytes that end a message, and say how long its list is.
_MARK = b"!"  # In place of a pickle's last byte.


def append(data: bytes, value: object) -> bytes:
    """`data` is the pickle of `value`. Unpickling ignores what follows it."""
    finder = _Finder(_Nowhere(), 5)
    finder.found = []
    with suppress(Exception):
        finder.dump(value)
    return data + _listed(tuple(finder.found)) if finder.found else data


def load(message: bytes, dumps: Callable[[object], bytes], may_drop: bool) -> Any:
    """With `may_drop`, fields that only the sender has are left out, if no others are missing."""
    end = -_SIZE - len(_MARK)
    changed = _changed(message[end - int.from_bytes(message[end:-1]) : end])
    if not changed:
        return pickle.loads(message)

    # A stand-in takes whatever state was sent. Pickled again, it becomes the receiver's class.
    return pickle.loads(dumps(_Converter(message, changed, may_drop).load()))


class _Nowhere:
    def write(self, data: Any) -> None:
        pass


class _Finder(pickle.Pickler):
    found: list[type]

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, _CODE) or obj is object:
            return NotImplemented
        if isinstance(obj, type) and _has_shape(obj):
            self.found.append(obj)
        if isinstance(obj, type) and models.is_model(obj):
            return object, models.generic_parts(obj)  # A `Page[Item]` may be sent as its parts.
        return object, ()  # Its name is not needed, and it may have none.


@lru_cache(1024)
def _has_shape(cls: type) -> bool:
    """A class that travels by value is matched in `script_classes`."""
    is_imported = cls.__module__ not in SCRIPTS and "<locals>" not in cls.__qualname__
    is_kind = is_storable(cls) or issubclass(cls, Exception)
    return is_imported and is_kind and is_users(cls.__module__)


@lru_cache(1024)
def _listed(classes: tuple[type, ...]) -> bytes:
    data = pickle.dumps([(c.__module__, c.__qualname__, old_names(c), _fields(c)) for c in classes])
    return data + len(data).to_bytes(_SIZE) + _MARK


def _fields(cls: type) -> tuple[str, ...]:
    if issubclass(cls, Enum):  # It is pickled by value, and stored by name.
        return tuple(f"{name}={spell(member.value)}" for name, member in cls.__members__.items())
    if models.is_model(cls):  # It is pickled otherwise than a dataclass with these fields.
        return *models.field_names(cls), models.UNSET
    has_fields = is_storable(cls) and not issubclass(cls, Exception)
    return objects.field_names(cls) if has_fields else ()


_same: set[bytes] = set()  # Lists that have nothing to convert.


def _changed(listed: bytes) -> dict[tuple[str, str], tuple[type, tuple[str, ...]]]:
    """By the sender's module and name: the receiver's class, and the sender's fields."""
    if listed in _same:
        return {}
    changed, is_known = {}, True
    for shape in pickle.loads(listed):
        module, name, _, fields = shape
        if (own := _own_class(shape)) is None:
            is_known = False  # Unpickling will say so.
        elif (own.__module__, own.__qualname__, _fields(own)) != (module, name, fields):
            changed[module, name] = own, fields
    if is_known and not changed:
        _same.add(listed)
    return changed


def _own_class(shape: Shape) -> type | None:
    module, name, earlier, _ = shape
    if found := _named(module, name):
        return found
    newer = [cls for cls in renamed_classes if name in old_names(cls)]
    newer = [cls for cls in newer if cls.__module__ == module] or newer
    found_by_old = (_named(module, old) for old in earlier)
    return newer[0] if len(newer) == 1 else next(filter(None, found_by_old), None)


def _named(module: str, name: str) -> type | None:
    with suppress(ImportError, AttributeError):
        found: Any = sys.modules.get(module) or import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
        return found if isinstance(found, type) else None
    return None


class _Converter(pickle.Unpickler):
    def __init__(self, message: bytes, changed: dict[Any, Any], may_drop: bool) -> None:
        super().__init__(io.BytesIO(message))
        self._changed, self._may_drop = changed, may_drop

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (model_parts.__name__, "parametrize"):
            return _parametrize
        if (module, name) not in self._changed:
            return super().find_class(module, name)
        own, sent = self._changed[module, name]
        is_enum = issubclass(own, Enum)
        if sent == _fields(own) or (is_enum and set(sent) <= set(_fields(own))):
            return own
        base = _MemberStandIn if is_enum else _StandIn
        return _Kind(name, (base,), {"own": own, "sent": sent, "may_drop": self._may_drop})


class _Kind(type):
    """Of a stand-in's class, which may itself be an argument."""

    own: Any

    def __getattr__(cls, name: str) -> Any:
        """Some versions of Python pickle an enum's member as an attribute of its class."""
        if name.startswith("__") or not issubclass(cls.own, Enum):
            raise AttributeError(name)
        return _member(cls.own, name)


def _parametrize(origin: Any, args: tuple[Any, ...]) -> Any:
    """A generic model, any of whose parts may be a stand-in."""
    own, *own_args = (part.own if type(part) is _Kind else part for part in (origin, *args))
    cls = model_parts.parametrize(own, tuple(own_args))
    return cls if own is origin else _Kind(cls.__name__, (origin,), {"own": cls})


def _member(cls: type[Enum], name: str) -> Enum:
    return objects.read_member(cls, [name] if issubclass(cls, Flag) else name)


copyreg.pickle(_Kind, lambda cls: (getitem, ((cls.own,), 0)))


class _MemberStandIn:
    own: Any
    sent: tuple[str, ...]

    def __new__(cls, value: Any) -> Any:
        for member in cls.sent:
            name, _, spelt = member.partition("=")
            if spelt == spell(value):
                return _member(cls.own, name)
        raise TypeError(f"{cls.own.__qualname__} has other members for the sender")


class _StandIn:
    own: Any
    sent: tuple[str, ...]
    may_drop: bool
    state: Any

    def __new__(cls, *values: Any) -> "_StandIn":
        self = super().__new__(cls)
        self.state = list(values)  # A NamedTuple's.
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __reduce__(self) -> tuple[Any, ...]:
        fields, names = self._fields(), objects.field_names(self.own)
        if self.may_drop and fields.keys() >= set(names):
            fields = {name: fields[name] for name in fields if name in names or name[0] == "$"}
        return objects.build, (self.own, fields)

    def _fields(self) -> dict[str, Any]:
        match self.state:
            case {"__pydantic_fields_set__": _} if self.sent[-1:] == (models.UNSET,):
                with suppress(KeyError):
                    return models.fields_in(self.state, self.sent[:-1])
            case list(values) if len(values) == len(self.sent):
                return dict(zip(self.sent, values, strict=True))
            case dict(state) | (None, dict(state)) if state.keys() >= set(self.sent):
                return {name: state[name] for name in self.sent}
        raise TypeError(
            f"{self.own.__qualname__} has other fields for the sender, and is not pickled as its "
            "fields; give both programs the same class"
        )
