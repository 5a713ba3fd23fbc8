"""Any value as JSON, even one whose class this program cannot import."""

import dataclasses
import io
import json
import pickle
from collections import deque
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from math import isfinite
from pathlib import PurePath
from typing import Any, Self
from uuid import UUID

from supervisor._core import models


class _StandInClass(type):
    def __getattr__(cls, name: str) -> str:
        """Some versions of Python pickle an enum's member as an attribute of its class."""
        if name.startswith("_"):
            raise AttributeError(name)
        return f"{cls.__name__}.{name}"


class _StandIn(metaclass=_StandInClass):
    """Keeps whatever a pickle would have built an object from."""

    parts: list[Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self.parts = [*args, *kwargs.values()]
        return self

    def __setstate__(self, state: Any) -> None:
        has_slots = type(state) is tuple and len(state) == 2 and state[0] is None
        self.parts.append(state[1] if has_slots else state)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.parts.append([key, value])

    def extend(self, items: Any) -> None:
        self.parts += items


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except Exception:
            return _StandInClass(name, (_StandIn,), {})


def load(message: bytes) -> Any:
    """Unpickle, with a stand-in for each class that cannot be had."""
    return _Unpickler(io.BytesIO(message)).load()


def plain(value: Any) -> Any:
    """JSON's own values as they are, and the nearest thing for any other."""
    try:
        return _plain(value)
    except RecursionError:  # It holds itself.
        return repr(value)


def _plain(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            return value if isfinite(value) else str(value)
        case Mapping():
            pairs = [[_plain(key), _plain(item)] for key, item in value.items()]
            keyed = {key if isinstance(key, str) else json.dumps(key): item for key, item in pairs}
            return keyed if len(keyed) == len(pairs) else pairs  # As text, 1 and "1" are one key.
        case list() | tuple() | deque():
            return [_plain(item) for item in value]
        case set() | frozenset():
            return sorted(map(_plain, value), key=str)
        case date() | time():
            return value.isoformat()
        case Decimal() | UUID() | PurePath() | timedelta() | Enum():
            return str(value)
        case _StandIn(parts=[{"__pydantic_fields_set__": _} as state]):
            return {f"${type(value).__name__}": _plain(_shown(state))}
        case _StandIn(parts=parts):
            return {f"${type(value).__name__}": _plain(parts[0] if len(parts) == 1 else parts)}
    kind: Any = type(value)
    if dataclasses.is_dataclass(kind):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    elif models.is_model(kind):
        fields = _shown(models.state_of(value))
    elif kind.__repr__ is object.__repr__ and hasattr(value, "__dict__"):
        fields = vars(value)
    else:
        return repr(value)
    return {f"${kind.__qualname__}": _plain(fields)}


def _shown(state: dict[str, Any]) -> dict[str, Any]:
    """A model's fields and its extra ones, without its private attributes."""
    fields = {name: item for name, item in state["__dict__"].items() if name[0] != "_"}
    return fields | (state.get("__pydantic_extra__") or {})
