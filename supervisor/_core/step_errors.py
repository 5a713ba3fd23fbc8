"""How a step's exception is stored. A library's often holds a request, or a socket."""

import json
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from supervisor._core import objects
from supervisor._core.classes import find_exception
from supervisor._core.values import Values

_LONGEST_TEXT = 1000


def tag(values: Values, error: Exception) -> Any:
    """It never fails: a part that cannot be stored is kept as text."""

    def part(value: object) -> object:
        with suppress(TypeError):
            values.tag(value)
            return value
        return _as_text(value)

    classes = [cls for cls in type(error).__mro__ if issubclass(cls, Exception)]
    data: Any = {"classes": [[cls.__module__, cls.__qualname__] for cls in classes]}
    with suppress(TypeError):
        return data | values.tag_error(error) | {"is_whole": True}
    data["is_whole"] = False
    if isinstance(error, ExceptionGroup):
        members = [tag(values, member) for member in error.exceptions]
        return data | {"text": _as_text(error.message), "members": members}
    with suppress(Exception):  # pydantic's has no parts that Python can see.
        if _is_pydantics(type(error)):
            data["report"] = [error.title, error.json(include_url=False)]  # type: ignore[attr-defined]
    slots = {name: getattr(error, name, None) for name in objects.slots(type(error))}
    attributes = {name: value for name, value in slots.items() if value is not None} | vars(error)
    parts = {
        "text": _as_text(error),
        "args": [*map(part, error.args or [error])],
        "attributes": {name: part(value) for name, value in attributes.items()},
    }
    return data | values.tag(parts)


def read(values: Values, data: Any) -> Exception:
    """As the nearest of its classes that is loaded: a method cannot name one that is not."""
    for module, name in data["classes"]:
        with suppress(Exception):
            return _rebuild(values, data | {"module": module, "class": name})
    raise ValueError(f"cannot read a stored {data['classes'][0][1]}")


def _rebuild(values: Values, data: Any) -> Exception:
    cls: Any = find_exception(data["module"], data["class"])
    error: Exception
    if "members" in data:
        members = [read(values, member) for member in data["members"]]
        error = ExceptionGroup.__new__(cls, data["text"], members)
    elif _is_pydantics(cls):
        custom, (title, report) = sys.modules["pydantic_core"].PydanticCustomError, data["report"]
        lines = [
            {"type": custom(one["type"], one["msg"]), "loc": (*one["loc"],), "input": one["input"]}
            for one in json.loads(report)
        ]
        error = cls.from_exception_data(title, lines)
    else:
        error = values.decode_error(data)
    try:
        str(error)
    except Exception:  # Its message is made from a part that is only text now.
        error.__class__, vars(error)["_text"] = _with_fixed_message(cls), data["text"]
    return error


@cache
def _with_fixed_message(cls: type) -> type[Exception]:
    body = {"__slots__": (), "__module__": __name__, "__str__": lambda self: self._text}
    return type(cls.__name__, (cls,), body)


def _is_pydantics(cls: type) -> bool:
    return hasattr(cls, "from_exception_data")


def _as_text(value: object) -> str:
    with suppress(Exception):
        return str(value)[:_LONGEST_TEXT].encode(errors="backslashreplace").decode()
    return type(value).__qualname__
