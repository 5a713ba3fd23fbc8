"""What a log holds besides events: keys, undelivered casts and dead letters."""

from typing import Any

from supervisor._core.receipts import Receipts
from supervisor._core.records import FIELDS, Fields, Record

AT_ONCE = 0.0  # When a cast that is no timer is due.


class Bookkeeping:
    """It follows from the records, as a server's state does from their events."""

    def __init__(self, saved: Any = None) -> None:
        self._load(saved)

    def _load(self, saved: Any) -> None:
        keys, casts, letters, methods, receipts, owes = saved or ({}, [], [], [], None, False)
        self.keys: dict[str, int] = keys  # Each with the number of its newest record.
        self.keyed_methods: set[str] = set(methods)  # Those that any key was used for.
        self.outbox: dict[str, Fields] = {cast["id"]: cast for cast in casts}  # Oldest first.
        self.letters: dict[str, Fields] = {letter["id"]: letter for letter in letters}
        self.receipts = Receipts(receipts)  # The id of each that it remembers is among the keys.
        self.owes_synced: bool = owes  # No record says yet that the last `sent` is on disk.

    def save(self) -> Any:
        casts, letters = list(self.outbox.values()), list(self.letters.values())
        methods = sorted(self.keyed_methods)
        return [self.keys, casts, letters, methods, self.receipts.save(), self.owes_synced]

    def read(self, record: Record) -> None:
        if len(record.fields) > len(FIELDS) + 1:  # The one is its checksum.
            if "base" in record.fields:
                self._load(record.fields["base"]["bookkeeping"])
            self.apply(record.seq, record.time, record.fields)

    def apply(self, seq: int, time: float, fields: Fields) -> None:
        if "key" in fields:
            if " " in (name := fields["key"][0]):  # Or it is a cast's id.
                self.keys[name] = seq
                self.keyed_methods.add(name.partition(" ")[0])
            elif self.receipts.admit(name, time, fields) or name in self.keys:
                self.keys[name] = seq
        for cast in fields.get("casts", ()):
            cast["made"] = time  # Which timers were due by then, and so go before it.
            self.outbox[cast["id"]] = cast
        for cast_id in *fields.get("sent", ()), *fields.get("cancelled", ()):
            self.outbox.pop(cast_id, None)
            self._forget(cast_id, {})  # If it was to this server itself.
        for cast_id in fields.get("forgotten", ()):
            self._forget(cast_id, fields.get("acknowledged", {}))
        if "synced" in fields:
            self.owes_synced = "sent" in fields or "cancelled" in fields
        if "letter" in fields:
            self.letters[fields["letter"]["id"]] = fields["letter"]
        if "discarded" in fields:
            self.letters.pop(fields["discarded"], None)

    def undelivered(self) -> list[Fields]:
        """Without casts to this server itself that have run, and only await their `sent`."""
        return [cast for cast in self.outbox.values() if cast["id"] not in self.keys]

    def dead_letters(self) -> list[Fields]:
        """The letters that wait for an operator, and not for the timer of their next try."""
        return [one for one in self.letters.values() if one.get("timer") not in self.outbox]

    def next_due(self, but_to: frozenset[str] = frozenset()) -> float | None:
        casts = (cast for cast in self.outbox.values() if cast["to"] not in but_to)
        return min(map(due_of, casts), default=None)

    def _forget(self, cast_id: str, acknowledged: Fields) -> None:
        if self.receipts.forget(cast_id, acknowledged):
            self.keys.pop(cast_id, None)


def due_of(cast: Fields) -> float:
    return float(cast.get("due", AT_ONCE))
