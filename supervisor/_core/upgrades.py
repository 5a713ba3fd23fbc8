"""Brings stored fields up to date with their class.

An error's text holds no value, so it is the same for all records that have the same fault.
"""

from typing import Any

from supervisor._core import models

_EMPTY = (list, dict, set)  # Any other factory might give another value in each replay.


def complete(cls: Any, names: tuple[str, ...], fields: dict[str, Any]) -> None:
    """Add defaults, so that the fields have just these names, or raise ValueError."""
    has_hook = hasattr(cls, "__upgrade__")
    name = cls.__qualname__
    hook = f"have {name}.__upgrade__" if has_hook else "write a static __upgrade__(fields) to"
    if unknown := fields.keys() - names:
        raise ValueError(
            f"{name} has no field {min(unknown)!r}; {hook} rename or drop it. If newer code "
            "stored it, this code needs that field too"
        )
    for missing in (field for field in names if field not in fields):
        default, factory = _default(cls, missing)
        if getattr(factory, "__origin__", factory) in _EMPTY:
            default = [factory()]
        if not default:
            cure = (
                "its factory could differ in each replay, so"
                if factory
                else "give it a default, or"
            )
            raise ValueError(f"{name}.{missing} is not stored; {cure} {hook} fill it in")
        fields[missing] = default[0]


def _default(cls: Any, name: str) -> tuple[list[Any], Any]:
    """The field's plain default in a list, if it has one; and its factory, or None."""
    if issubclass(cls, tuple):
        defaults = getattr(cls, "_field_defaults", {})
        return [defaults[name]] if name in defaults else [], None
    if models.is_model(cls) or name in getattr(cls, "__pydantic_fields__", ()):
        return models.default(cls, name)
    from dataclasses import MISSING

    field = cls.__dataclass_fields__[name]
    factory = None if field.default_factory is MISSING else field.default_factory
    return [] if field.default is MISSING else [field.default], factory


def by_hook(cls: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """The fields as the class's `__upgrade__` leaves them, if it has one."""
    if not hasattr(cls, "__upgrade__"):
        return stored
    hook, given = f"{cls.__qualname__}.__upgrade__", ", ".join(sorted(stored))
    try:
        fields = cls.__upgrade__(stored)
    except Exception as error:
        if (inside := error.__traceback__ and error.__traceback__.tb_next) is None:
            raise ValueError(f"{hook} must be a static method that takes the fields") from None
        raise ValueError(
            f"{hook} raised {type(error).__name__} in line {inside.tb_lineno}, given the fields "
            f"({given}); have it handle each set of fields that older or newer code has stored"
        ) from error
    if not isinstance(fields, dict) or not all(type(name) is str for name in fields):
        raise ValueError(f"{hook} must return the fields as a dict, not {type(fields).__name__}")
    return dict(fields)
