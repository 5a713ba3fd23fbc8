"""Values and exceptions as bytes. They come from the owner's own processes, never from disk."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any, NamedTuple

from supervisor._core.spec import SCRIPTS
from supervisor.errors import Refusal, RemoteError, RemoteTraceback, TooLarge

MAX_MESSAGE = 64 << 20
_NAMES_SOMETHING = ord(pickle.STACK_GLOBAL)  # One byte is far quicker to look for than text.
_NAME = pickle.STACK_GLOBAL + pickle.MEMOIZE
_STOP = ord(pickle.STOP)

loads = pickle.loads


class _ScriptFinder(pickle.Pickler):
    """Refuses what it would name in a script."""

    def reducer_override(self, obj: object) -> Any:
        if getattr(obj, "__module__", None) in SCRIPTS:
            raise pickle.PicklingError
        return NotImplemented


def _dump_by_value(value: object) -> bytes:
    from supervisor._core import by_value  # Only now: cloudpickle is slow to import.

    return by_value.dump_message(value)


def dumps(value: object, by_value: Callable[[object], bytes] = _dump_by_value) -> bytes:
    """Pickle a message; by value where the other process could not import what it names."""
    try:
        data = pickle.dumps(value, 5)
        # A pickle that names a script holds both of these. So may one that does not.
        if _NAMES_SOMETHING in data and b"_main__" in data:
            _ScriptFinder(BytesIO(), 5).dump(value)
        return data
    except Exception:
        pass
    return by_value(value)


def dump_shaped(value: object) -> bytes:
    """`dumps` for users' values, whose classes may differ in the receiver."""
    try:
        data = pickle.dumps(value, 5)
        if _NAMES_SOMETHING not in data or _NAME not in data:
            return data
    except Exception:
        data = b""
    from supervisor._core import shapes  # Only now: most calls name no class.

    return shapes.append(data if data and b"_main__" not in data else dumps(value), value)


def load_shaped(message: bytes, may_drop: bool = False) -> Any:
    if message[-1] == _STOP:
        return loads(message)
    from supervisor._core import shapes

    return shapes.load(message, dumps, may_drop)


def too_large(what: str, data: bytes) -> TooLarge:
    return TooLarge(f"{what} is {len(data):,} bytes; the limit is {MAX_MESSAGE >> 20} MiB")


def check_size(data: bytes, what: str) -> None:
    if len(data) > MAX_MESSAGE:
        raise too_large(what, data)


def describe(error: BaseException) -> str:
    """One line that names an exception."""
    with suppress(Exception):
        return f"{type(error).__name__}: {str(error).lstrip()}".partition("\n")[0][:1000]
    return type(error).__name__


def format_traceback(error: BaseException) -> str:
    import traceback

    return "".join(traceback.format_exception(error)).rstrip()[-16_000:]


def describe_in_full(error: BaseException) -> str:
    return f"{describe(error)}\n{format_traceback(error)}"


class Failure(NamedTuple):
    """An exception on its way to a caller."""

    attempts: list[bytes]  # Pickles of it, the most faithful first.
    summary: str
    traceback: str | None
    refusal: bool

    @classmethod
    def of(cls, error: BaseException, traceback: str | None = None) -> "Failure":
        # A SystemExit must end the server, not its caller.
        attempts = _pickles(error) if isinstance(error, Exception) else []
        return cls(attempts, describe(error), traceback, isinstance(error, Refusal))

    def exception(self) -> Exception:
        error: Exception = Refusal(self.summary) if self.refusal else RemoteError(self.summary)
        for attempt in self.attempts:
            with suppress(Exception):
                copy = load_shaped(attempt, may_drop=True)
                # A constructor that formats its argument would do so a second time.
                if attempt is self.attempts[-1] or describe(copy) == self.summary:
                    error = copy
                    break
        if self.traceback:
            error.__cause__ = RemoteTraceback(f"in the server:\n{self.traceback}")
        return error


class _Parts:
    """Pickles an exception without its constructor, and without what cannot be pickled."""

    def __init__(self, error: BaseException) -> None:
        self.error = error

    def __reduce__(self) -> tuple[Any, ...]:
        args = tuple(arg if _travels(arg) else repr(arg) for arg in self.error.args)
        state = {name: value for name, value in vars(self.error).items() if _travels(value)}
        return _assemble, (type(self.error), args, state)


def _assemble(cls: type[Exception], args: tuple[Any, ...], state: dict[str, Any]) -> Exception:
    error = cls.__new__(cls)
    error.args = args
    vars(error).update(state)
    return error


def _travels(value: object) -> bool:
    with suppress(Exception):
        return bool(dumps(value))
    return False


def _pickles(error: Exception) -> list[bytes]:
    found = []
    for form in error, _Parts(error):
        with suppress(Exception):
            if len(data := dump_shaped(form)) < MAX_MESSAGE // 4:
                found.append(data)
    return found
