"""What is noted of a `step`: its function's name and arguments, and what came of it."""

import os
import sys
from contextlib import suppress
from functools import partial
from traceback import walk_stack
from types import FunctionType, MethodType
from typing import Any

from supervisor._core import step_errors
from supervisor._core.fingerprint import checksum
from supervisor._core.messages import Call
from supervisor._core.steps import FUNCTION, Answer
from supervisor._core.values import Values
from supervisor.errors import Diverged

_DEEPEST = 8  # Of the parts of an argument that are looked at, as it may hold itself.


class Function:
    """One use of `step`, in one run."""

    def __init__(self, values: Values, work: "partial[Any]", own: dict[str, object]) -> None:
        """`own` names the server, as "self", and the objects that it has apart from its state."""
        self._values, self._work, self._server = values, work, own["self"]
        self._raised: Exception | None = None  # Its stored form has no traceback.
        # What a rerun knows it by. `partial` has taken apart any that it was given.
        name = getattr(function := work.func, "__name__", None)
        name = name if isinstance(name, str) else type(function).__name__
        named = {key: self._noted(argument) for key, argument in work.keywords.items()}
        owner = function.__self__ if type(function) is MethodType else function
        # A client goes by its name, since its token may change.
        if bound := [key for key in own if own[key] is owner][:1] or _taken_along(owner):
            tagged = values.tag([*map(self._noted, bound)], to_compare=True)
            named["<bound>"] = checksum(tagged)  # Only a digest, as it may hold a secret.
        self.call = Call("", FUNCTION + name, tuple(map(self._noted, work.args)), named)

    def run(self) -> Answer:
        try:
            value = self._work()
        except Exception as error:  # It may have done its work all the same, so that is left open.
            self._raised = error
            return Answer(None, "error", step_errors.tag(self._values, error), is_final=False)
        try:
            return Answer(True, "value", self._values.tag(value))
        except TypeError as why:  # Final, or a retry would do the work again for the same result.
            problem = f"{self.call.method} has run, but must return a stored value: {why}"
            return Answer(True, "error", step_errors.tag(self._values, TypeError(problem)))

    def outcome(self, answer: Answer) -> tuple[Any, Exception | None]:
        """Its value or its error, the same in the first run as in a rerun. Raises `Diverged`."""
        if self._raised is not None and answer.data["is_whole"]:
            return None, self._raised
        try:
            if answer.kind == "value":
                return self._values.decode(answer.data), None
            error = step_errors.read(self._values, answer.data)
        except ValueError as why:
            raise Diverged(f"a rerun cannot give what {self.call.method} gave: {why}") from None
        error.__cause__ = self._raised
        return None, error

    def _noted(self, argument: object, depth: int = 0) -> object:
        """Of a part that cannot be stored, such as a connection, only its class is compared."""
        if argument is self._server:  # Its state moves on, and its class may be renamed.
            return "self"
        with suppress(TypeError):
            self._values.tag(argument)
            return argument
        if depth < _DEEPEST and isinstance(argument, list | tuple | dict):
            parts = argument.items() if isinstance(argument, dict) else argument
            return [self._noted(part, depth + 1) for part in parts]
        is_path = isinstance(argument, os.PathLike)
        return ascii(argument) if is_path else type(argument).__qualname__


def _taken_along(function: Any) -> list[Any]:
    """An object itself, or the variables of a `lambda` or of a function defined in the call.

    Those of a function that a decorator or a factory has made, such as a cache, are its own.
    """
    if type(function) is not FunctionType:
        return [function]
    if "<locals>" not in function.__qualname__:
        return []
    constants = (one for frame, _ in walk_stack(sys._getframe()) for one in frame.f_code.co_consts)
    if function.__name__ != "<lambda>" and not any(one is function.__code__ for one in constants):
        return []
    found: list[object] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            found.append(cell.cell_contents)
    return found
