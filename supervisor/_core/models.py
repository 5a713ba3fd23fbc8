"""How pydantic models are taken apart for storage, and made again with no validator run.

pydantic is not imported: whoever has a model has loaded it. A private attribute counts as a field.
"""

import sys
from collections.abc import Callable
from typing import Any, get_args, get_origin

from supervisor._core.scalars import Unstorable

# Stored beside the fields. Every model has the first, which tells it from a dataclass.
UNSET, EXTRA = "$unset", "$extra"
INTERNALS = ("__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")

_BUILT_IN = {
    cls.__name__: cls for cls in (bool, int, float, str, bytes, list, tuple, dict, set, frozenset)
}


def is_model(cls: type) -> bool:
    """Of pydantic 2. Asking the class itself would wake a lazy proxy."""
    if type(cls) is type or "pydantic" not in sys.modules:
        return False
    return any("__pydantic_root_model__" in vars(base) for base in cls.__mro__)


def is_frozen(cls: Any) -> bool:
    return is_model(cls) and bool(cls.model_config.get("frozen"))


def field_names(cls: Any) -> tuple[str, ...]:
    return *cls.model_fields, *cls.__private_attributes__


def state_of(value: Any) -> dict[str, Any]:
    """As pydantic pickles it, whatever `__getstate__` the class may have."""
    return {name: getattr(value, name, None) for name in ("__dict__", *INTERNALS)}


def fields_in(state: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """The stored form of a model's state. KeyError if it lacks one of these fields."""
    private, extra = state.get("__pydantic_private__") or {}, state.get("__pydantic_extra__") or {}
    public = [name for name in names if name not in private]
    fields = {name: state["__dict__"][name] for name in public} | private
    unset = [name for name in (*public, *extra) if name not in state["__pydantic_fields_set__"]]
    return fields | ({EXTRA: extra} if extra else {}) | {UNSET: unset}


def fields_of(value: Any) -> dict[str, Any]:
    cls = type(value)
    try:
        fields = fields_in(state_of(value), field_names(cls))
    except KeyError as error:
        raise Unstorable(
            f"{cls.__qualname__}.{error.args[0]} has no value; set it, or give it a default"
        ) from None
    strays = fields.keys() - {*field_names(cls), UNSET, EXTRA}
    if not _allows_extra(cls):
        strays.update(fields.get(EXTRA, ()))
    if strays:
        raise Unstorable(
            f"{cls.__qualname__}.{min(strays)} is no field and would be lost; declare it"
        )
    return fields


def split(cls: type, stored: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], set[str]]:
    """The fields, the extra ones that this class keeps as such, and the names that were set."""
    fields = dict(stored)
    unset, extra = fields.pop(UNSET, ()), dict(fields.pop(EXTRA, {}))
    given = {*fields, *extra}.difference(unset)
    for name in list(extra):  # Since it was stored, the class may have declared or forbidden it.
        if not _allows_extra(cls) or (name in field_names(cls) and name not in fields):
            fields.setdefault(name, extra.pop(name))
    return fields, extra, given


def make(cls: Any, fields: dict[str, Any], extra: dict[str, Any], given: set[str]) -> Any:
    """Not by `model_construct`, which goes by aliases and runs `model_post_init`."""
    value, put = object.__new__(cls), object.__setattr__
    public = {name: fields[name] for name in cls.model_fields}
    private = {name: item for name, item in fields.items() if name not in public}
    put(value, "__dict__", public)
    put(value, "__pydantic_fields_set__", given & {*public, *extra})
    if not cls.__pydantic_root_model__:
        put(value, "__pydantic_extra__", extra if _allows_extra(cls) else None)
    if private or not cls.__pydantic_root_model__:
        put(value, "__pydantic_private__", private or None)
    return value


def _allows_extra(cls: Any) -> bool:
    return is_model(cls) and cls.model_config.get("extra") == "allow"


def default(cls: Any, name: str) -> tuple[list[Any], Any]:
    """For a model or a pydantic dataclass: a plain default in a list, if any; and the factory."""
    from pydantic_core import PydanticUndefined

    fields = cls.model_fields | cls.__private_attributes__ if is_model(cls) else None
    field = (fields or cls.__pydantic_fields__)[name]
    if field.default_factory or field.default is PydanticUndefined:
        return [], field.default_factory
    config = cls.model_config if fields else getattr(cls, "__pydantic_config__", {})
    is_validated = getattr(field, "validate_default", False)
    if is_validated or (is_validated is None and config.get("validate_default")):
        raise ValueError(
            f"{cls.__qualname__}.{name} is not stored, and a replay does not validate its default; "
            "have a static __upgrade__(fields) fill it in"
        )
    return [field.get_default()], None  # A copy, if it is mutable.


def generic_parts(cls: Any) -> tuple[Any, tuple[Any, ...]]:
    """`Page` and `(Item,)` for `Page[Item]`, of which pydantic makes a class. Or `None, ()`."""
    if isinstance(cls, type) and is_model(cls):
        parts = vars(cls).get("__pydantic_generic_metadata__", {})
        return parts.get("origin"), parts.get("args", ())
    return get_origin(cls), get_args(cls)


def name_of(cls: Any) -> str:
    """pydantic's own name for a `Page[Item]` can be overridden, and differs between versions."""
    origin, args = generic_parts(cls)
    if origin is None:
        return str(getattr(cls, "__qualname__", cls))
    return f"{name_of(origin)}[{','.join(map(name_of, args))}]"


def named(name: str, find: Callable[[str], type]) -> Any:
    """The reverse of `name_of`."""
    first, bracket, rest = name.partition("[")
    cls: Any = _BUILT_IN.get(first) or find(first)
    args, start, depth = [], 0, 0
    for index, char in enumerate(rest):
        if char in ",]" and not depth:
            args.append(named(rest[start:index], find))
            start = index + 1
        depth += (char == "[") - (char == "]")
    return cls[tuple(args)] if bracket else cls
