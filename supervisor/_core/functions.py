"""What is noted of a `step`: its function's name and arguments, and what came of it."""

from contextlib import suppress
from functools import partial
from typing import Any

from supervisor._core import objects
from supervisor._core.messages import Call
from supervisor._core.steps import FUNCTION, Answer
from supervisor._core.values import Values
from supervisor.errors import Diverged

_LONGEST_TEXT = 1000


class Function:
    """One use of `step`, in one run."""

    def __init__(self, values: Values, function: Any, args: Any, kwargs: Any) -> None:
        self._values, self._work = values, partial(function, *args, **kwargs)
        self._raised: Exception | None = None  # Its stored form has no traceback.
        # What a rerun knows it by. `partial` has taken apart any that it was given.
        name = getattr(self._work.func, "__name__", type(self._work.func).__name__)
        named = {key: self._noted(argument) for key, argument in self._work.keywords.items()}
        self.call = Call("", FUNCTION + name, tuple(map(self._noted, self._work.args)), named)

    def run(self) -> Answer:
        try:
            value = self._work()
        except Exception as error:  # It may have done its work all the same, so that is left open.
            self._raised = error
            return Answer(None, "error", _tag_error(self._values, error), is_final=False)
        try:
            return Answer(True, "value", self._values.tag(value))
        except TypeError as why:  # Final, or a retry would do the work again for the same result.
            problem = f"{self.call.method} has run, but must return a stored value: {why}"
            return Answer(True, "error", _tag_error(self._values, TypeError(problem)))

    def outcome(self, answer: Answer) -> tuple[Any, Exception | None]:
        """Its value or its error, the same in the first run as in a rerun. Raises `Diverged`."""
        if self._raised is not None and answer.data["is_whole"]:
            return None, self._raised
        try:
            if answer.kind == "value":
                return self._values.decode(answer.data), None
            error = _read_error(self._values, answer.data)
        except ValueError as why:
            raise Diverged(f"a rerun cannot give what {self.call.method} gave: {why}") from None
        error.__cause__ = self._raised
        return None, error

    def _noted(self, argument: object) -> object:
        """Of one that cannot be stored, such as a connection, only its class is compared."""
        return argument if _can_store(self._values, argument) else type(argument).__qualname__


def _tag_error(values: Values, error: Exception) -> Any:
    """A library's errors often hold a request or a socket. Such parts are kept as text."""

    def part(value: object) -> object:
        with suppress(Exception):
            return value if _can_store(values, value) else _as_text(value)
        return type(value).__qualname__

    classes = [cls for cls in type(error).__mro__ if issubclass(cls, Exception)]
    names = {"classes": [[cls.__module__, cls.__qualname__] for cls in classes]}
    with suppress(TypeError):
        return values.tag_error(error) | names | {"is_whole": True}
    slots = {name: getattr(error, name, None) for name in objects.slots(type(error))}
    attributes = {name: value for name, value in slots.items() if value is not None} | vars(error)
    parts = {
        "args": [*map(part, error.args or [error])],
        "attributes": {name: part(value) for name, value in attributes.items()},
    }
    return values.tag(parts) | names | {"is_whole": False}


def _read_error(values: Values, data: Any) -> Exception:
    """As the nearest of its classes that is loaded: a method cannot name one that is not."""
    for module, name in data["classes"]:
        with suppress(Exception):
            error = values.decode_error(data | {"module": module, "class": name})
            str(error)  # It may need a part that is only text now.
            return error
    raise ValueError(f"cannot read a stored {data['classes'][0][1]}")


def _as_text(value: object) -> str:
    return str(value)[:_LONGEST_TEXT].encode(errors="backslashreplace").decode()


def _can_store(values: Values, value: object) -> bool:
    with suppress(TypeError):
        values.tag(value)
        return True
    return False
