"""Stored values: plain JSON where that will do, and tagged JSON that keeps every type.

A tag is an object with one key, which starts with "$". Every fork pays for what the root imports,
so the module of a type is imported only when a value needs it.
"""

import gc
import json
import sys
from enum import Enum, Flag
from functools import cached_property
from math import isfinite
from types import BuiltinFunctionType, MemberDescriptorType
from typing import TYPE_CHECKING, Any

from supervisor._core.records import from_json, to_json

if TYPE_CHECKING:
    from supervisor._core.classes import Classes

# What a default interpreter reads back, with stack to spare, whatever limits the writer lifted.
_MAX_DIGITS = 4300
_INT_LIMIT = 10**_MAX_DIGITS
_MAX_PLAIN_DEPTH = 800
_MAX_DEPTH = 200
_SHORT = 2 * _MAX_PLAIN_DEPTH  # Text of this length can break neither limit.

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_TAGS = {*_COLLECTIONS, "dict", "bytes", "date", "datetime", "timedelta", "decimal", "uuid"}


class Values:
    """Writes and reads the values of one server class."""

    def __init__(self, cls: type) -> None:
        self._cls = cls

    def encode(self, value: Any) -> tuple[str, bool, Any]:
        """JSON text, whether it is tagged, and the value as it will be read back."""
        try:
            text = to_json(value)
            copy = value if type(value) is int else from_json(text)
            if len(text) <= _SHORT or _is_readable(text, copy):
                return text, False, copy
        except (TypeError, ValueError, RecursionError):
            pass
        text = self.encode_exact(value)
        return text, True, self.decode(from_json(text))

    def encode_exact(self, value: Any, *, unshared: bool = False) -> str:
        """Tagged JSON that comes back equal and of the same types, or TypeError.

        With `unshared`, no mutable object may appear twice, as it would come back as two.
        """
        try:
            return _Writer(self, unshared).write(value, 0)
        except _Unstorable as error:
            steps = error.steps[::-1]
            where = "".join(steps if len(steps) < 12 else [*steps[:10], "..."])
            raise TypeError(f"cannot store value{where}: {error}") from None
        except RecursionError:
            raise TypeError("cannot store value: it is nested too deeply; flatten it") from None

    def decode(self, data: Any) -> Any:
        """The value that parsed tagged JSON stands for, or ValueError."""
        try:
            return self._read(data)
        except Exception as error:
            raise ValueError(f"cannot read a stored value: {error}") from None

    def encode_error(self, error: BaseException) -> str:
        """JSON for an exception, or TypeError if its type or its message would change."""
        cls = type(error)
        attributes = {name: getattr(error, name, None) for name in _slots(cls)}
        # An OSError tells a file name of None from none at all.
        attributes = {name: item for name, item in attributes.items() if item is not None}
        text = self.encode_exact(
            {
                "module": cls.__module__,
                "class": cls.__qualname__,
                "args": list(error.args),
                "attributes": attributes | vars(error),
            }
        )
        try:
            copy = self.decode_error(from_json(text))
            if type(copy) is not cls or str(copy) != str(error):
                raise ValueError("it would come back with another type or message")
        except Exception as problem:
            raise TypeError(f"cannot store this {cls.__qualname__}: {problem}") from None
        return text

    def decode_error(self, data: Any) -> Exception:
        """The exception that parsed `encode_error` text stands for, or ValueError."""
        from supervisor._core.classes import find_exception

        try:
            parts = self._read(data)
            cls = find_exception(parts["module"], parts["class"])
            makers = (base.__new__ for base in cls.__mro__)
            new: Any = next(maker for maker in makers if type(maker) is BuiltinFunctionType)
            error: Exception = new(cls)
            object.__setattr__(error, "args", tuple(parts["args"]))
            _fill(error, parts["attributes"])
        except Exception as problem:
            raise ValueError(f"cannot read a stored exception: {problem}") from None
        return error

    @cached_property
    def classes(self) -> "Classes":
        from supervisor._core.classes import Classes

        return Classes(self._cls)

    def _read(self, data: Any) -> Any:
        if type(data) is list:
            return [self._read(item) for item in data]
        if type(data) is not dict:
            return data
        if not _is_tag(data):
            return {key: self._read(item) for key, item in data.items()}
        [(key, body)] = data.items()
        tag = key[1:]
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self._read(_expect(list, body, tag)))
        if tag == "dict":
            pairs = (_expect(list, pair, tag) for pair in _expect(list, body, tag))
            return {self._read(key): self._read(item) for key, item in pairs}
        if tag in _TAGS:
            try:
                return _read_scalar(tag, body)
            except Exception as error:
                raise ValueError(f"{body!r:.80} is no {tag}: {error}") from None
        cls = self.classes.find(tag.removeprefix("."))
        if issubclass(cls, Enum):
            return _read_member(cls, body)
        return _build(cls, {name: self._read(v) for name, v in _expect(dict, body, tag).items()})


class _Unstorable(Exception):
    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.steps: list[str] = []  # The way to the part, innermost first.


class _Writer:
    def __init__(self, values: Values, unshared: bool) -> None:
        self._values = values
        self._seen: dict[int, object] | None = {} if unshared else None

    def write(self, value: Any, depth: int, step: str = "", key: object = None) -> str:
        """`step` is a format for `key`, and leads from the enclosing value to this one."""
        try:
            cls = type(value)
            if cls is str:
                return _write_text(value)
            if cls is int:
                return _write_int(value)
            if cls is float and not isfinite(value):
                raise _Unstorable(f"{value} is no JSON number; use None or text")
            if cls is float or cls is bool or value is None:
                return to_json(value)
            if depth >= _MAX_DEPTH:
                raise _Unstorable(
                    f"it holds itself or is nested over {_MAX_DEPTH} deep; flatten it"
                )
            return self._compound(value, depth + 1)
        except _Unstorable as error:
            error.steps.append(step.format(key))
            raise

    def _compound(self, value: Any, depth: int) -> str:
        cls, parts = type(value), []
        if cls is list or cls is dict or cls is set:
            self._claim(value)
        if cls is list or cls is tuple:
            for index, item in enumerate(value):
                parts.append(self.write(item, depth, "[{}]", index))
            return _array(parts) if cls is list else _tag("tuple", _array(parts))
        if cls is set or cls is frozenset:
            for item in value:
                parts.append(self.write(item, depth, "{{a member}}"))
            return _tag(cls.__name__, _array(sorted(parts)))
        if cls is dict:
            plain = all(type(key) is str for key in value) and not _is_tag(value)
            for key, item in value.items():
                pair = (
                    self.write(key, depth, "{{a key}}"),
                    self.write(item, depth, "[{!r:.40}]", key),
                )
                parts.append(":".join(pair) if plain else f"[{','.join(pair)}]")
            return _object(parts) if plain else _tag("dict", _array(parts))
        if isinstance(value, Enum):
            return _tag(self._name(cls), to_json(_spell_member(value)))
        if (fields := _fields(value)) is not None:
            options = getattr(cls, "__dataclass_params__", None)
            if options and not (options.frozen and options.eq):
                self._claim(value)
            for name, item in fields.items():
                parts.append(f"{to_json(name)}:{self.write(item, depth, '.{}', name)}")
            return _tag(self._name(cls), _object(parts))
        tag, body = _spell_scalar(value)
        return _tag(tag, to_json(body))

    def _claim(self, value: object) -> None:
        if self._seen is not None:
            if id(value) in self._seen:
                raise _Unstorable(
                    f"this {type(value).__qualname__} appears twice, and would come back as two; "
                    "keep it in one place, and refer to it by a key"
                )
            self._seen[id(value)] = value

    def _name(self, cls: type) -> str:
        name = cls.__qualname__
        try:
            known = self._values.classes.find(name)
        except LookupError as error:
            raise _Unstorable(str(error)) from None
        if known is not cls:
            raise _Unstorable(
                f"its class, {cls.__module__}.{name}, would come back as another of that name, "
                f"from {known.__module__}; use that class, or rename one"
            )
        return f".{name}" if name in _TAGS else name


def _is_readable(text: str, data: Any) -> bool:
    """Whether a default interpreter can parse this plain JSON."""
    if not 0 < sys.get_int_max_str_digits() <= _MAX_DIGITS:
        numbers: list[str] = []
        json.loads(text, parse_int=numbers.append)
        if any(len(number.lstrip("-")) > _MAX_DIGITS for number in numbers):
            return False
    level, depth = [data], 0
    while level := gc.get_referents(*level):  # All the items one level down, at C's speed.
        depth += 1
    return depth <= _MAX_PLAIN_DEPTH


def _is_tag(data: dict[str, Any]) -> bool:
    return len(data) == 1 and next(iter(data)).startswith("$")


def _tag(name: str, body: str) -> str:
    return f"{{{to_json('$' + name)}:{body}}}"


def _array(parts: list[str]) -> str:
    return f"[{','.join(parts)}]"


def _object(parts: list[str]) -> str:
    return f"{{{','.join(parts)}}}"


def _expect(kind: type, body: Any, tag: str) -> Any:
    if type(body) is not kind:
        raise ValueError(f"${tag} needs a {kind.__name__}, not {body!r:.80}")
    return body


def _write_text(value: str) -> str:
    text = to_json(value)
    if "\\ud" in text and from_json(text) != value:
        raise _Unstorable("JSON would join two surrogates in this text; store it as bytes")
    return text


def _write_int(value: int) -> str:
    if abs(value) < _INT_LIMIT:
        try:
            return repr(value)
        except ValueError:  # The server has lowered the limit.
            pass
    raise _Unstorable(
        f"Python reads no int of so many digits ({_MAX_DIGITS:,} by default); store hex() of it"
    )


def _spell_scalar(value: Any) -> tuple[str, Any]:
    cls = type(value)

    def is_a(module: str, name: str) -> bool:
        return cls is getattr(sys.modules.get(module), name, None)

    if cls is bytes:
        from binascii import b2a_base64

        return "bytes", b2a_base64(value, newline=False).decode()
    if is_a("decimal", "Decimal"):
        if value.is_nan():
            raise _Unstorable("NaN equals nothing, not even itself; use None")
        return "decimal", str(value).replace("e", "E")  # The thread's context chooses the case.
    if is_a("uuid", "UUID"):
        return "uuid", str(value)
    if is_a("datetime", "date"):
        return "date", value.isoformat()
    if is_a("datetime", "timedelta"):
        return "timedelta", [value.days, value.seconds, value.microseconds]
    if is_a("datetime", "datetime"):
        return "datetime", _spell_datetime(value)
    for base in dict, list, tuple, set, frozenset, str, int, float, bytes:
        if isinstance(value, base):
            raise _Unstorable(
                f"a {cls.__qualname__} would come back as a plain {base.__name__}; convert it"
            )
    raise _Unstorable(f"a {cls.__qualname__} has no stored form; use plain data or a dataclass")


def _spell_datetime(value: Any) -> Any:
    from datetime import timezone

    zone = value.tzinfo
    more: dict[str, Any] = {"fold": 1} if value.fold else {}
    if type(zone) is timezone:
        if zone.utcoffset(None).microseconds:
            raise _Unstorable("its offset has a fraction of a second; convert it to UTC")
        if zone.tzname(None) != timezone(zone.utcoffset(None)).tzname(None):
            more["name"] = zone.tzname(None)
    elif zone is not None:
        from zoneinfo import ZoneInfo

        try:
            known = type(zone) is ZoneInfo and ZoneInfo(zone.key) is zone
        except Exception:  # It was read from a file, and has no key or a made-up one.
            known = False
        if not known:
            raise _Unstorable(f"{zone!r} cannot be found again; use timezone() or ZoneInfo(key)")
        more["zone"], value = zone.key, value.replace(tzinfo=None)
    return {"at": value.isoformat(), **more} if more else value.isoformat()


def _read_scalar(tag: str, body: Any) -> Any:
    if tag == "bytes":
        from binascii import a2b_base64

        return a2b_base64(body, strict_mode=True)
    if tag == "decimal":
        from decimal import Decimal

        if (number := Decimal(_expect(str, body, tag))).is_nan():
            raise ValueError("not a number")
        return number
    if tag == "uuid":
        from uuid import UUID

        return UUID(body)
    from datetime import date, datetime, timedelta, timezone

    if tag == "date":
        return date.fromisoformat(body)
    if tag == "timedelta":
        days, seconds, microseconds = body
        return timedelta(days, seconds, microseconds)
    if type(body) is str:
        return datetime.fromisoformat(body)
    value: Any = datetime.fromisoformat(body["at"]).replace(fold=body.get("fold", 0))
    if "zone" in body:
        from zoneinfo import ZoneInfo

        return value.replace(tzinfo=ZoneInfo(body["zone"]))
    if "name" in body:
        return value.replace(tzinfo=timezone(value.utcoffset(), body["name"]))
    return value


def _spell_member(member: Enum) -> Any:
    """By name, which outlasts a renumbering. A flag's bits that have no name follow as an int."""
    cls = type(member)
    body: Any = member._name_
    if isinstance(member, Flag):
        body, rest = [], member._value_
        for flag in type(member):
            if rest & flag._value_:
                body.append(flag._name_)
                rest ^= flag._value_
        body += [rest] if rest else []
    try:
        if _read_member(cls, body) == member:
            return body
    except ValueError:
        pass
    raise _Unstorable(f"{member!r} is no named member of {cls.__qualname__}; store its value")


def _read_member(cls: type[Enum], body: Any) -> Enum:
    def named(name: Any) -> Enum:
        if type(name) is not str or name not in cls.__members__:
            raise ValueError(f"{cls.__qualname__} has no member {name!r:.80}")
        return cls.__members__[name]

    if not issubclass(cls, Flag):
        return named(body)
    bits = 0
    for part in _expect(list, body, cls.__qualname__):
        bits |= part if type(part) is int else named(part)._value_
    return cls(bits)


def _fields(value: Any) -> dict[str, Any] | None:
    """Those of a NamedTuple or a dataclass, which must be all that it holds."""
    cls = type(value)
    if isinstance(value, tuple) and hasattr(cls, "_fields"):
        fields = dict(zip(cls._fields, value, strict=True))
    elif hasattr(cls, "__dataclass_fields__"):
        import dataclasses

        try:
            object.__new__(cls)
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(cls)}
        except TypeError:
            raise _Unstorable(f"{cls.__qualname__} extends a built-in type; drop it") from None
        except AttributeError as error:
            raise _Unstorable(f"{error}; set that field, or give it a default") from None
    else:
        return None
    slots = [name for name in _slots(cls) if hasattr(value, name)]
    for name in *getattr(value, "__dict__", ()), *slots:
        if name not in fields and name != "__orig_class__" and not _is_cache(cls, name):
            raise _Unstorable(
                f"{cls.__qualname__}.{name} is no field and would be lost; declare it"
            )
    return fields


def _is_cache(cls: Any, name: str) -> bool:
    """Whether this attribute will be worked out again, from fields that cannot be set."""
    frozen = issubclass(cls, tuple) or cls.__dataclass_params__.frozen
    return frozen and isinstance(getattr(cls, name, None), cached_property)


def _build(cls: Any, fields: dict[str, Any]) -> Any:
    """An instance, made without its constructor, which may check, convert or count."""
    if issubclass(cls, tuple):
        named: Any = cls
        names, fields = named._fields, named._field_defaults | fields
    else:
        import dataclasses

        names = [field.name for field in dataclasses.fields(cls)]
        for field in dataclasses.fields(cls):
            if field.default is not dataclasses.MISSING:
                fields.setdefault(field.name, field.default)
            elif field.name not in fields and field.default_factory is not dataclasses.MISSING:
                fields[field.name] = field.default_factory()
    if unknown := fields.keys() - names:
        raise ValueError(f"{cls.__qualname__} has no field {min(unknown)!r}; put it back")
    if missing := names - fields.keys():
        raise ValueError(f"{cls.__qualname__}.{min(missing)} is not stored; give it a default")
    if issubclass(cls, tuple):
        return tuple.__new__(cls, [fields[name] for name in names])
    value = object.__new__(cls)
    _fill(value, {name: fields[name] for name in names})
    return value


def _slots(cls: type) -> list[str]:
    return [
        name
        for base in cls.__mro__[:-1]
        if "__slots__" in vars(base) or issubclass(base, Exception)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and name != "__weakref__"
    ]


def _fill(value: object, attributes: dict[str, Any]) -> None:
    """Set attributes without running a property or a `__setattr__`."""
    for name, item in attributes.items():
        if type(slot := getattr(type(value), name, None)) is MemberDescriptorType:
            slot.__set__(value, item)
        else:
            vars(value)[name] = item
