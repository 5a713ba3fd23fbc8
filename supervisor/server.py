"""The base class for stateful servers."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from supervisor._core import context
from supervisor._core.records import from_json, to_json
from supervisor.errors import Refusal, suggestion

if TYPE_CHECKING:
    from supervisor.tree import Tree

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
    def tree(self) -> "Tree":
        """The tree that this server runs in, for proxies to other servers."""
        from supervisor.tree import this_tree

        return this_tree()


def encode_event(event: Any) -> str:
    try:
        return to_json(event)
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"an event must be JSON: {error}") from None


DEFERRED = "is async or a generator, so calling it would run nothing"
_DEFERRING_FLAGS = 0x2A0  # CO_GENERATOR, CO_COROUTINE, CO_ASYNC_GENERATOR; `inspect` is large.


def is_deferred(function: Any) -> bool:
    return bool(getattr(getattr(function, "__code__", None), "co_flags", 0) & _DEFERRING_FLAGS)


def check_method(cls: type[Server], name: str) -> None:
    """Raise unless a proxy may call this."""

    def is_public(name: str) -> bool:
        hidden = name.startswith("_") or hasattr(Server, name)
        return not hidden and callable(getattr(cls, name, None))

    if not is_public(name):
        nearest = suggestion(name, filter(is_public, dir(cls)))
        raise AttributeError(
            f"{cls.__name__} has no method {name!r} that a proxy may call{nearest}"
        )
    if is_deferred(getattr(cls, name)):
        raise AttributeError(f"{cls.__name__}.{name} {DEFERRED}")
