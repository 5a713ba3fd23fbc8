"""What a log holds besides events: keys, undelivered casts and dead letters."""

from typing import Any

from supervisor._core.records import FIELDS, Fields, Record

AT_ONCE = 0.0  # When a cast that is no timer is due.


class Bookkeeping:
    """It follows from the records, as a server's state does from their events."""

    def __init__(self, saved: Any = None) -> None:
        keys, casts, letters, methods = saved or ({}, [], [], [])
        self.keys: dict[str, int] = keys  # Each with the number of its newest record.
        self.keyed_methods: set[str] = set(methods)  # Those that any key was used for.
        self.outbox: dict[str, Fields] = {cast["id"]: cast for cast in casts}  # Oldest first.
        self.letters: dict[str, Fields] = {letter["id"]: letter for letter in letters}

    def save(self) -> Any:
        casts, letters = list(self.outbox.values()), list(self.letters.values())
        return [self.keys, casts, letters, sorted(self.keyed_methods)]

    def read(self, record: Record) -> None:
        if len(record.fields) > len(FIELDS) + 1:  # The one is its checksum.
            self.apply(record.seq, record.time, record.fields)

    def apply(self, seq: int, time: float, fields: Fields) -> None:
        if "key" in fields:
            self.keys[name := fields["key"][0]] = seq
            if " " in name:  # Or it is a cast's id.
                self.keyed_methods.add(name.partition(" ")[0])
        for cast in fields.get("casts", ()):
            cast["made"] = time  # Which timers were due by then, and so go before it.
            self.outbox[cast["id"]] = cast
        for cast_id in *fields.get("sent", ()), *fields.get("cancelled", ()):
            self.outbox.pop(cast_id, None)
        if "letter" in fields:
            self.letters[fields["letter"]["id"]] = fields["letter"]
        if "discarded" in fields:
            self.letters.pop(fields["discarded"], None)

    def next_due(self, but_to: frozenset[str] = frozenset()) -> float | None:
        casts = (cast for cast in self.outbox.values() if cast["to"] not in but_to)
        return min(map(due_of, casts), default=None)


def due_of(cast: Fields) -> float:
    return float(cast.get("due", AT_ONCE))
