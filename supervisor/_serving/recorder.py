"""Writes a server's records, and keeps its ledger and its entry in the index in step with them."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from supervisor._core import codec
from supervisor._core.entry import Entry
from supervisor._core.ledger import AT_ONCE, Fields, Ledger, due_of
from supervisor._core.spec import Settings
from supervisor._core.values import Values
from supervisor._store import index
from supervisor._store.lease import is_in_place, why_lost
from supervisor._store.log import Log, LogUnsafe, disk_error
from supervisor._store.pause import Gate
from supervisor.errors import DiskError


class Recorder:
    def __init__(
        self, log: Log, values: Values, settings: Settings, path: str, is_member: bool, gate: Gate
    ) -> None:
        self.ledger = Ledger()  # Replaced by the one from the log, once that has been replayed.
        self.changes = 0  # Of the server's state.
        self.on_casts: Callable[[list[Fields]], object] = len
        self.delivered: list[str] = []  # Casts that the next record will acknowledge.
        self._log, self._values, self._settings = log, values, settings
        self._gate = gate
        family, _, self._name = path.rpartition("/")
        self._index = index.Index.of_family(settings.directory, family) if is_member else None
        self._indexed = self._index.get(self._name) if self._index else index.Entry(self._name)

    def write(self, call_id: str, entry: Entry) -> None:
        """Append a record, or raise `DiskError` and leave none of it."""
        log, fields = self._log, entry.fields
        if self.delivered:
            fields["sent"] = [*self.delivered, *fields.get("sent", ())]
        if "letter" in fields:
            fields["letter"]["log"] = os.path.relpath(log.path, self._settings.directory)
        line = entry.line(self._values, log.cursor.seq + 1, time.time(), call_id)
        if len(line) > codec.MAX_MESSAGE:
            raise codec.too_large("the call's record", line)
        self._gate.wait()
        if not log.is_made:
            self._check_directory()
            log.make()
        if not (fields or entry.tagged):
            log.append(line)
        else:
            due = min(map(due_of, fields.get("casts", ())), default=None)
            self._cover(index.Entry(self._name, due, "letter" in fields))
            log.upgrade()
            offset = log.cursor.size
            log.append(line)
            self.ledger.apply(fields, offset)
            self.delivered = []
            if fields.get("casts"):
                self.on_casts(fields["casts"])
        self.changes += bool(entry.events)

    def note_delivered(self, cast_id: str) -> None:
        """It needs no record of its own yet: its target would know it, if it came again."""
        self.ledger.outbox.pop(cast_id, None)
        self.delivered.append(cast_id)

    def acknowledge(self) -> None:
        if self.delivered:
            with suppress(DiskError):
                self.write("", Entry())

    def stay_due(self) -> None:
        """Have a member woken if it dies with its supervisor, to finish the call that it is in."""
        self._cover(index.Entry(self._name, AT_ONCE))

    def correct_index(self, has_unfinished_call: bool) -> None:
        """When all records are on disk."""
        if self._index is not None:
            due = AT_ONCE if has_unfinished_call else self.ledger.next_due()
            exact = index.Entry(self._name, due, bool(self.ledger.letters))
            if exact != self._index.get(self._name):
                with suppress(DiskError):
                    self._put(exact)

    def _cover(self, needed: index.Entry) -> None:
        if self._index is not None and (wider := self._indexed.merged(needed)) != self._indexed:
            self._put(wider)

    def _put(self, entry: index.Entry) -> None:
        assert self._index is not None
        self._check_directory()
        try:
            self._index.put(entry)
        except OSError as cause:
            what = f"cannot write the index entry of {self._name!r}"
            raise disk_error(what, cause, maybe_applied=False) from None
        self._indexed = entry

    def _check_directory(self) -> None:
        """Before making a file, which would otherwise land in whatever has the directory's name."""
        if not is_in_place(self._settings):
            raise LogUnsafe(why_lost(self._settings))
