"""Dead letters, as users see them and as a record holds them."""

from typing import Any, NamedTuple

from supervisor._core.records import Fields


class DeadLetter(NamedTuple):
    """A cast that failed, or a call that was left unfinished."""

    id: str
    sender: str | None  # A server's path. None for a call from outside the tree.
    target: str
    method: str
    args: tuple[Any, ...] | None  # None if they could not be stored.
    kwargs: dict[str, Any] | None
    cause: str
    time: float
    holder: str  # The server in whose log it lies.
    done: tuple[tuple[str, str], ...] | None = ()  # The inner calls that took effect, if known.
    is_inner: bool = False  # Its sender waited for it, and may have dealt with its error.


def call_of(fields: Fields) -> Fields:
    """What a cast and its letter have in common."""
    return {name: fields[name] for name in ("id", "to", "method", "arguments")}


def stored(call: Fields, *, sender: str | None, holder: str, cause: str, time: float) -> Fields:
    """What every letter has in its record."""
    kept = call_of(call)
    return kept | {"from": sender, "holder": holder, "cause": cause, "time": round(time, 6)}


def from_stored(letter: Fields, args: Any, kwargs: Any) -> DeadLetter:
    done = letter.get("done")  # Format 2 did not note it.
    return DeadLetter(
        letter["id"],
        letter["from"],
        letter["to"],
        letter["method"],
        None if args is None else tuple(args),
        kwargs,
        letter["cause"],
        letter["time"],
        letter["holder"],
        None if done is None else tuple((path, method) for path, method in done),
        letter.get("inner", False),
    )
