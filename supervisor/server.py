"""The base class for stateful servers."""

import time
from collections.abc import Iterator
from typing import Any

from supervisor._core import context
from supervisor._core.records import from_json, to_json
from supervisor.errors import NotRunning, Refusal

__all__ = ["Refusal", "Server"]


class Server:
    """An object whose state is the sum of its events.

    Its public methods are its proxy's methods. They change state only through `emit`, and turn a
    call down by raising `Refusal`. Outside a tree it is a plain object that keeps no log file.
    """

    def emit(self, event: Any) -> None:
        """Apply a JSON event now, and have it on disk before the caller gets its reply."""
        host = context.host
        if host is not None and host.runs(self):
            host.emit(event)
        else:
            text = encode_event(event)
            self.apply(from_json(text))
            vars(self).setdefault("_logged", []).append((time.time(), text))

    def apply(self, event: Any) -> None:
        """Change the state, live and in replay. Depend on nothing but the state and the event."""
        raise NotImplementedError(f"{type(self).__name__} emits events, so it must define apply()")

    def logged_events(self) -> Iterator[tuple[float, Any]]:
        """The time and the event of each earlier `emit`, newest first, read back from the log."""
        host = context.host
        if host is not None and host.runs(self):
            return host.logged_events()
        return ((at, from_json(text)) for at, text in reversed(vars(self).get("_logged", [])))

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


def encode_event(event: Any) -> str:
    try:
        return to_json(event)
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"an event must be JSON: {error}") from None
