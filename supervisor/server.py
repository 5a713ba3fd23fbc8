"""The base class for stateful servers."""

import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from supervisor._core import context
from supervisor._core.records import from_json
from supervisor._core.values import Values
from supervisor.errors import NotRunning, Refusal

__all__ = ["Refusal", "Server", "progress"]


class Server:
    """An object whose state is the sum of its events.

    Its public methods are its proxy's methods. They change state only through `emit`, and turn a
    call down by raising `Refusal`. Outside a tree it is a plain object that keeps no log file.
    """

    def emit(self, event: Any) -> None:
        """Apply an event now, and have it on disk before the caller gets its reply."""
        host = context.host
        if host is not None and host.runs(self):
            host.emit(event)
        else:
            text, is_tagged, event = encode_event(_values_of(type(self)), event)
            self.apply(event)
            vars(self).setdefault("_logged", []).append((time.time(), text, is_tagged))

    def apply(self, event: Any) -> None:
        """Change the state, live and in replay. Depend on nothing but the state and the event."""
        raise NotImplementedError(f"{type(self).__name__} emits events, so it must define apply()")

    def logged_events(self) -> Iterator[tuple[float, Any]]:
        """The time and the event of each earlier `emit`, newest first, read back from the log."""
        host = context.host
        if host is not None and host.runs(self):
            return host.logged_events()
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
        """The whole state as JSON data. Define it and `restore` to restart fast on a long log."""
        raise NotImplementedError

    def restore(self, state: Any) -> None:
        """Take the state from a `snapshot`. Called on a new object, in place of earlier events."""
        raise NotImplementedError

    @property
    def tree(self) -> context.Tree:
        """The tree that this server runs in, for proxies to other servers."""
        if context.open_tree is None:
            raise NotRunning("this process is not part of a tree")
        return context.open_tree()


def progress() -> None:
    """Tell the supervisor that a long call is getting on, which renews its time limit."""
    if context.host is not None:
        context.host.progress()


_values_of: Callable[[type], Values] = lru_cache(Values)  # For plain objects.


def encode_event(values: Values, event: Any) -> tuple[str, bool, Any]:
    try:
        return values.encode(event)
    except TypeError as error:
        raise TypeError(
            f"an event must be JSON, or of a type that can be stored: {error}"
        ) from None
