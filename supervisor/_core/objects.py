"""How enums, dataclasses, named tuples and models are taken apart for storage, and made again."""

from enum import Enum, Flag
from functools import cached_property
from types import MemberDescriptorType
from typing import Any

from supervisor._core import models
from supervisor._core.scalars import Unstorable, expect

_NO_FIELDS = {"__orig_class__", *models.INTERNALS}


def spell_member(member: Enum) -> Any:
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
        if read_member(cls, body) == member:
            return body
    except ValueError:
        pass
    raise Unstorable(f"{member!r} is no named member of {cls.__qualname__}; store its value")


def read_member(cls: type[Enum], body: Any) -> Enum:
    def named(name: Any) -> Enum:
        if type(name) is not str or name not in cls.__members__:
            raise ValueError(
                f"{cls.__qualname__} has no member {name!r:.80}; add it, if only as an alias of "
                "the member that took its place"
            )
        return cls.__members__[name]

    if not issubclass(cls, Flag):
        return named(body)
    bits = 0
    for part in expect(list, body, cls.__qualname__):
        bits |= part if type(part) is int else named(part)._value_
    return cls(bits)


def fields_of(value: Any) -> dict[str, Any] | None:
    """Those of a NamedTuple, a dataclass or a model, which must be all that it holds."""
    cls = type(value)
    if isinstance(value, tuple) and hasattr(cls, "_fields"):
        fields = dict(zip(cls._fields, value, strict=True))
    elif hasattr(cls, "__dataclass_fields__"):
        import dataclasses

        try:
            object.__new__(cls)
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(cls)}
        except TypeError:
            raise Unstorable(f"{cls.__qualname__} extends a built-in type; drop it") from None
        except AttributeError as error:
            raise Unstorable(f"{error}; set that field, or give it a default") from None
    elif models.is_model(cls):
        fields = models.fields_of(value)
    else:
        return None
    filled = [name for name in slots(cls) if hasattr(value, name)]
    for name in *getattr(value, "__dict__", ()), *filled:
        if name not in fields and name not in _NO_FIELDS and not _is_cache(cls, name):
            raise Unstorable(f"{cls.__qualname__}.{name} is no field and would be lost; declare it")
    return fields


def _is_cache(cls: Any, name: str) -> bool:
    """Whether this attribute will be worked out again, from fields that cannot be set."""
    frozen = issubclass(cls, tuple) or is_frozen(cls)
    return frozen and isinstance(getattr(cls, name, None), cached_property)


def is_frozen(cls: type) -> bool:
    options = getattr(cls, "__dataclass_params__", None)
    return getattr(options, "frozen", False) if options else models.is_frozen(cls)


def field_names(cls: Any) -> tuple[str, ...]:
    """Those of a NamedTuple, a dataclass or a model."""
    if issubclass(cls, tuple):
        return tuple(getattr(cls, "_fields", ()))
    if models.is_model(cls):
        return models.field_names(cls)
    import dataclasses

    return tuple([field.name for field in dataclasses.fields(cls)])


def build(cls: Any, fields: dict[str, Any]) -> Any:
    """An instance, made without its constructor, which may check, convert or count."""
    names = field_names(cls)
    if fields.keys() != set(names) or models.is_model(cls):
        from supervisor._core import upgrades  # Only now: the root needs none of it.

        fields, extra, given = models.split(cls, fields)
        if fields.keys() != set(names):
            stored = set(fields)
            fields = upgrades.by_hook(cls, fields)
            given |= fields.keys() - stored
            upgrades.complete(cls, names, fields)
        if models.is_model(cls):
            return models.make(cls, fields, extra, given)
    if issubclass(cls, tuple):
        return tuple.__new__(cls, [fields[name] for name in names])
    value = object.__new__(cls)
    fill(value, {name: fields[name] for name in names})
    return value


def slots(cls: type) -> list[str]:
    return [
        name
        for base in cls.__mro__[:-1]
        if "__slots__" in vars(base) or issubclass(base, Exception)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and name != "__weakref__"
    ]


def fill(value: object, attributes: dict[str, Any]) -> None:
    """Set attributes without running a property or a `__setattr__`."""
    for name, item in attributes.items():
        if type(slot := getattr(type(value), name, None)) is MemberDescriptorType:
            slot.__set__(value, item)
        else:
            vars(value)[name] = item
