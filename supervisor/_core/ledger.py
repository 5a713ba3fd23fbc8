"""What a log holds besides events: keys, undelivered casts and dead letters."""

from typing import Any, NamedTuple

from supervisor._core.records import FIELDS, Record

Fields = dict[str, Any]
AT_ONCE = 0.0  # When a cast that is no timer is due.


class DeadLetter(NamedTuple):
    """A cast or a call that was given up."""

    id: str
    sender: str | None  # A server's path. None for a call from outside the tree.
    target: str
    method: str
    args: tuple[Any, ...] | None  # None if they could not be stored.
    kwargs: dict[str, Any] | None
    cause: str
    time: float
    holder: str  # The server in whose log it lies.


class Ledger:
    """It follows from the records, as a server's state does from their events."""

    def __init__(self, saved: Any = None) -> None:
        keys, casts, letters = saved or ({}, [], [])
        self.keys: dict[str, int] = keys  # Each with where its record lies in the log.
        self.outbox: dict[str, Fields] = {cast["id"]: cast for cast in casts}  # Oldest first.
        self.letters: dict[str, Fields] = {letter["id"]: letter for letter in letters}

    def save(self) -> Any:
        return [self.keys, list(self.outbox.values()), list(self.letters.values())]

    def read(self, record: Record, offset: int) -> None:
        if len(record.fields) > len(FIELDS) + 1:  # The one is its checksum.
            self.apply(record.fields, offset)

    def apply(self, fields: Fields, offset: int) -> None:
        if "key" in fields:
            self.keys[fields["key"][0]] = offset
        for cast in fields.get("casts", ()):
            self.outbox[cast["id"]] = cast
        for cast_id in *fields.get("sent", ()), *fields.get("cancelled", ()):
            self.outbox.pop(cast_id, None)
        if "letter" in fields:
            self.letters[fields["letter"]["id"]] = fields["letter"]
        if "discarded" in fields:
            self.letters.pop(fields["discarded"], None)

    def next_due(self) -> float | None:
        return min(map(due_of, self.outbox.values()), default=None)


def due_of(cast: Fields) -> float:
    return float(cast.get("due", AT_ONCE))


def letter(
    cast: Fields, *, sender: str | None, holder: str, cause: str, time: float
) -> dict[str, Any]:
    """The stored form of a `DeadLetter`."""
    kept = {name: cast[name] for name in ("id", "to", "method", "arguments")}
    return kept | {"from": sender, "holder": holder, "cause": cause, "time": round(time, 6)}
