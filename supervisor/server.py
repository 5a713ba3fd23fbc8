"""The base class for stateful servers."""

import math
import os
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, TypeVar

from supervisor._core import context, methods, retries
from supervisor._core.records import from_json
from supervisor._core.values import Values
from supervisor._os import clock
from supervisor.errors import NotRunning, NotYet, Refusal

if TYPE_CHECKING:  # The root needs none of these, nor what the functions below import.
    from datetime import datetime, timedelta
    from zoneinfo import ZoneInfo

__all__ = [
    "NotYet",
    "Refusal",
    "Server",
    "cancel",
    "cast",
    "cast_after",
    "cast_at",
    "every",
    "formerly",
    "now",
    "progress",
    "retried",
    "step",
]

F = TypeVar("F", bound=Callable[..., object])
P = ParamSpec("P")
T = TypeVar("T")


class Server:
    """An object whose state is the sum of its events.

    Its public methods are its proxy's methods. They change state only through `emit`, and turn a
    call down by raising `Refusal`. Outside a tree it is a plain object that keeps no log file.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        methods.check_marks_are_kept(cls)
        for name in methods.renamed_methods(cls).values():
            if hasattr(Server, name):
                raise TypeError(f"no proxy can call {name}(), so remove its @formerly")

    def emit(self, event: Any) -> None:
        """Apply an event now, and have it on disk before the caller gets its reply."""
        runtime = context.runtime
        if runtime is not None and runtime.runs(self):
            runtime.emit(event)
        else:
            text, is_tagged, event = encode_event(_values_of(type(self)), event)
            self.apply(event)
            vars(self).setdefault("_logged", []).append((time.time(), text, is_tagged))

    def apply(self, event: Any) -> None:
        """Change the state, live and in replay. Depend on nothing but the state and the event."""
        raise NotImplementedError(f"{type(self).__name__} emits events, so it must define apply()")

    def logged_events(self) -> Iterator[tuple[float, Any]]:
        """The time and the event of each earlier `emit`, newest first, read back from the log."""
        runtime = context.runtime
        if runtime is not None and runtime.runs(self):
            return runtime.logged_events()
        decode = _values_of(type(self)).decode
        return (
            (at, decode(from_json(text)) if is_tagged else from_json(text))
            for at, text, is_tagged in reversed(vars(self).get("_logged", []))
        )

    def on_start(self) -> None:
        """Runs after replay: the place for connections and other things that are not state."""

    def on_stop(self) -> None:
        """Runs before a clean stop. A killed or crashed server does not get to run it."""

    def snapshot(self) -> Any:
        """The whole state, as a stored value. With `restore`, it makes a long log's start fast."""
        raise NotImplementedError

    def restore(self, state: Any) -> None:
        """Take the state from a `snapshot`. Called on a new object, in place of earlier events."""
        raise NotImplementedError

    @property
    def tree(self) -> context.Tree:
        """The tree that this server runs in, for proxies to other servers."""
        return context.open_tree() if context.open_tree else _NO_TREE


def formerly(*names: str) -> Callable[[T], T]:
    """Give a stored class or a server's method its earlier names.

    All that is stored under one of them, and each call that uses one, then means this.
    """
    from supervisor._core import old_names

    old_names.check(names)

    def decorate(target: T) -> T:
        old_names.give(target, names)
        return target

    return decorate


def retried(times: int = 5, on: retries.Errors = Exception) -> Callable[[F], F]:
    """Resume a delivery to this method that raises one of these, for so many tries in all.

    It waits 1 s, and then twice as long each time up to an hour. A `Refusal` is never retried.
    """
    return _marker(methods.RETRIED, retries.read(times, on))


def every(when: "timedelta | str", *, zone: "str | ZoneInfo | None" = None) -> Callable[[F], F]:
    """Deliver a listed server's method at an interval, or by a cron line, in UTC or `zone`."""
    from supervisor._core import schedule

    return _marker(methods.EVERY, schedule.read(when, zone, clock.now()))


def _marker(mark: str, value: object) -> Callable[[F], F]:
    from supervisor._core import marks

    def decorate(method: F) -> F:
        marks.put(method, mark, value, Server)
        return method

    return decorate


def step(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """In a call: run a function that deals with the outside world, and record what came of it.

    A rerun of the call gets that result or exception. The function runs again only if the process
    died before that was on disk, or if it raised and the call is resumed.
    """
    if not callable(function):
        raise TypeError(
            f"write step(function, *args), and not step(function(*args)): {function!r:.80}"
        )
    if methods.is_deferred(function):
        raise TypeError(
            f"{function.__name__}() {methods.DEFERRED}: wrap it in a plain function, which may "
            "call asyncio.run() or list()"
        )
    if context.runtime is None:
        return function(*args, **kwargs)
    result: T = context.runtime.step(function, args, kwargs)
    return result


def now() -> "datetime":
    """The time in UTC. It is the same throughout a call, its reruns and its resumptions."""
    from datetime import UTC, datetime

    return datetime.fromtimestamp(context.runtime.now() if context.runtime else clock.now(), UTC)


def cast(method: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
    """In a call: send a one-way call of a proxy's method, or of the server's own.

    It is stored in the call's record, so it goes out if and only if the call returns. It is
    delivered once, and in order between any two servers.
    """
    _cast(None, method, args, kwargs)


def cast_after(
    seconds: float, method: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
) -> str:
    """`cast`, but no sooner than after this many seconds. Returns the timer's id."""
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise TypeError(f"a delay is a number of seconds, not {seconds!r:.100}")
    if not 0 <= seconds < math.inf:
        raise ValueError(f"a delay is a finite number of seconds, 0 or more, not {seconds!r}")
    return _cast(clock.now() + seconds, method, args, kwargs)


def cast_at(
    when: "datetime", method: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
) -> str:
    """`cast`, but no sooner than at this moment. Returns the timer's id."""
    from datetime import datetime

    if not isinstance(when, datetime):
        raise TypeError(
            f"cast_at takes a datetime, as now() + timedelta(days=1), not {when!r:.100}"
        )
    if when.utcoffset() is None:
        raise ValueError(
            f"{when} has no time zone, so it names no moment: give it one, as tzinfo=UTC, or "
            "begin from now()"
        )
    return _cast(when.timestamp(), method, args, kwargs)


def cancel(timer: str) -> None:
    """In a call: stop one of this server's timers. One that has fired is left alone."""
    if not isinstance(timer, str):
        raise TypeError(
            f"a timer's id is the text that cast_after or cast_at returned, not {timer!r:.100}"
        )
    if context.runtime is not None:
        context.runtime.cancel(timer)


def _cast(due: float | None, method: object, args: object, kwargs: object) -> str:
    if context.runtime is not None:
        return context.runtime.cast(due, method, args, kwargs)
    if isinstance(getattr(method, "target", None), context.Target):
        raise RuntimeError("cast() belongs in a server's call; from outside, call the method")
    return os.urandom(8).hex()  # A plain object's cast goes nowhere.


class _NoTree:
    """A plain object's tree, and its proxies. They may be cast to, and cannot be called."""

    def proxy(self, path: str, cls: type | None = None) -> "_NoTree":
        return self

    @property
    def directory(self) -> NoReturn:
        self._refuse()

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._refuse

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotRunning("this process is not part of a tree")


_NO_TREE: Any = _NoTree()


def progress() -> None:
    """Tell the supervisor that a long call is getting on, which renews its time limit."""
    if context.runtime is not None:
        context.runtime.progress()


_values_of: Callable[[type], Values] = lru_cache(Values)  # For plain objects.


def encode_event(values: Values, event: Any) -> tuple[str, bool, Any]:
    try:
        return values.encode(event)
    except TypeError as error:
        raise TypeError(
            f"an event must be JSON, or of a type that can be stored: {error}"
        ) from None
