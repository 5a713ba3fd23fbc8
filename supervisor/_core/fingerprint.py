"""Text that stands for a value, and is the same in every process. A pickle is not."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType
from zlib import crc32

_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_MAX_CONTAINERS, _MAX_OBJECTS = 50, 8  # Inside each other. What lies deeper is left out.


def spell(value: object, *, plain: bool = False) -> str:
    """With `plain`, all that is not plain data is spelt "..."."""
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
        if plain or objects > _MAX_OBJECTS:
            return "..."
        if (key := (id(value), objects)) not in spelt:
            spelt[key] = value, _crc(walk(_parts(value), (), objects + 1))
        return spelt[key][1]

    return walk(value, (), 0)


def checksum(value: object) -> str:
    return _crc(spell(value))


def _crc(text: str) -> str:
    return f"{crc32(text.encode(errors='surrogatepass')):08x}"


def _parts(value: object) -> object:
    """An object's `repr`, or its contents if that may hold an address or a set in any order."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, type | FunctionType):
        return value.__qualname__
    text = object.__repr__(value)
    with suppress(Exception):
        text = repr(value)
    if "{" not in text and " at 0x" not in text:
        return text
    with suppress(Exception):
        parts = value.__reduce_ex__(4)
        return [list(part) if isinstance(part, Iterator) else part for part in parts]
    return type(value).__qualname__ if " at 0x" in text else text


def spell_code(classes: list[dict[str, object]]) -> str:
    """Classes' members, and the functions and CONSTANTS of their own modules that methods name."""
    modules = {members["__module__"] for members in classes}
    todo = [item for members in classes for item in members.items() if item[0] not in _BOOKKEEPING]
    seen, parts = set(), []
    while todo:
        name, member = todo.pop()
        if isinstance(member, FunctionType):
            if member not in seen:
                seen.add(member)
                parts.append(spell((member.__code__, member.__defaults__, member.__kwdefaults__)))
                todo += _reach(member, modules)
        elif isinstance(member, staticmethod | classmethod | property):
            todo.append((name, getattr(member, "__func__", None) or getattr(member, "fget", None)))
        elif hasattr(member, "__wrapped__"):
            todo.append((name, member.__wrapped__))
        elif not callable(member) and type(member).__module__ in _VALUE_MODULES:
            parts.append(f"{name} = {spell(member, plain=type(member).__module__ == 'builtins')}")
    return "\n".join(sorted(parts))


_BOOKKEEPING = ("__doc__", "__module__", "__firstlineno__", "__slotnames__", "__annotations__")
_VALUE_MODULES = ("builtins", "collections", "datetime", "decimal", "fractions")


def _reach(function: FunctionType, modules: set[object]) -> list[tuple[str, object]]:
    found: list[tuple[str, object]] = []
    for cell in function.__closure__ or ():  # What a decorator wraps.
        if cell != type(cell)() and isinstance(cell.cell_contents, FunctionType):
            found.append(("", cell.cell_contents))
    if function.__module__ in modules:
        names = function.__globals__.keys() & _names(function.__code__)
        named = [(name, function.__globals__[name]) for name in names]
        found += [(name, value) for name, value in named if name.isupper() or callable(value)]
    return found


def _names(code: CodeType) -> set[str]:
    nested = (_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)
