"""Text that stands for a value, and is the same in every process. A pickle is not."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from types import CodeType, FunctionType
from zlib import crc32

_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_VALUE_MODULES = ("datetime", "decimal", "fractions", "uuid")
_MAX_CONTAINERS, _MAX_OBJECTS = 50, 8  # Inside each other. What lies deeper is left out.


def spell(value: object, *, plain: bool = False) -> str:
    """With `plain`, all that does not compare by value is spelt "...".

    Logs hold digests of what this gives without `plain`, so that must never change.
    """
    # Or objects that all refer to each other would take for ever. Holding one keeps its id unique.
    spelt: dict[tuple[int, int], tuple[object, str]] = {}

    def walk(value: object, containers: tuple[int, ...], objects: int) -> str:
        def inner(item: object) -> str:
            return walk(item, (*containers, id(value)), objects)

        if type(value) in _ATOMS:
            return hex(value) if type(value) is int and value.bit_length() > 4096 else repr(value)
        if id(value) in containers or len(containers) > _MAX_CONTAINERS:
            return "..."
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(inner, value))}]"
        if isinstance(value, set | frozenset):
            return f"{{{', '.join(sorted(map(inner, value)))}}}"
        if isinstance(value, Mapping):
            return f"{{{', '.join(sorted(f'{inner(k)}: {inner(v)}' for k, v in value.items()))}}}"
        if (names := getattr(value, "__dataclass_fields__", None)) and not isinstance(value, type):
            fields = (inner(getattr(value, name, None)) for name in names)
            return f"{type(value).__qualname__}({', '.join(fields)})"
        if isinstance(value, Enum) or type(value).__module__ in _VALUE_MODULES:
            return repr(value)
        if objects > _MAX_OBJECTS or (plain and not _compares_by_value(value)):
            return "..."
        if plain and isinstance(value, os.PathLike):  # Equal paths may pickle in different pieces.
            return f"{type(value).__qualname__}({os.fspath(value)!r})"
        if (key := (id(value), objects)) not in spelt:
            parts = _without_caches(value, _parts(value)) if plain else _parts(value)
            spelt[key] = value, _crc(walk(parts, (), objects + 1))
        return f"<{type(value).__qualname__} {spelt[key][1]}>" if plain else spelt[key][1]

    return walk(value, (), 0)


def checksum(value: object) -> str:
    return _crc(spell(value))


def _crc(text: str) -> str:
    return f"{crc32(text.encode(errors='surrogatepass')):08x}"


def _compares_by_value(value: object) -> bool:
    """Classes, functions and time zones count, as a name always gives the same one."""
    is_named = isinstance(value, type | FunctionType) or type(value).__module__ == "zoneinfo"
    return is_named or type(value).__eq__ is not object.__eq__


def _without_caches(value: object, parts: object) -> object:
    """Reading a `cached_property` adds to an object's state, and leaves its value as it was."""
    match parts:
        case [make, args, dict(state), *rest]:
            kept = {
                name: item
                for name, item in state.items()
                if not isinstance(getattr(type(value), str(name), None), cached_property)
            }
            return [make, args, kept or None, *rest]
    return parts


def _parts(value: object) -> object:
    """What an object consists of. Its `repr` may leave things out or hold an address."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, type | FunctionType):
        return value.__qualname__
    if not type(value).__module__.startswith("supervisor."):  # A proxy is what its `repr` says.
        with suppress(Exception):
            parts = value.__reduce_ex__(4)
            return [list(part) if isinstance(part, Iterator) else part for part in parts]
    with suppress(Exception):
        if "0x" not in (text := repr(value)):
            return text
    return type(value).__qualname__
