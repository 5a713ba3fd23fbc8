"""All that a server writes, and what must be on disk before anything leaves it.

| Before this                  | this is on disk                      | by                |
|------------------------------|--------------------------------------|-------------------|
| a member's record or note    | its index entry                      | `append`, `note`  |
| an inner call is sent        | every record, and a note of the call | `commit`, `note`  |
| a step's function runs       | the same, and each earlier answer    | `commit`, `note`  |
| a call's notes are cleared   | its record                           | `end`             |
| a reply is sent              | every record                         | `reply`, `commit` |
| a cast is sent               | every record                         | `commit`          |
"""

import os
import threading
from contextlib import suppress

from supervisor._core import codec
from supervisor._core.bookkeeping import AT_ONCE, Bookkeeping, due_of
from supervisor._core.codec import Failure
from supervisor._core.draft import Draft
from supervisor._core.messages import Reply
from supervisor._core.records import Fields
from supervisor._core.spec import Settings
from supervisor._core.values import Values
from supervisor._os import clock
from supervisor._os.mailbox import Mailbox
from supervisor._serving.inbox import Inbox
from supervisor._serving.index_entry import IndexEntry, check_directory
from supervisor._store import operator_log
from supervisor._store.log import Log, LogUnsafe, disk_error
from supervisor._store.pause import Gate
from supervisor._store.pending import Pending, PendingFile
from supervisor.errors import DiskError


class Journal:
    def __init__(
        self,
        path: str,
        settings: Settings,
        values: Values,
        log: Log,
        pending_file: PendingFile,
        index_entry: IndexEntry | None,
        gate: Gate,
        inbox: Inbox,
    ) -> None:
        self.path, self.log, self.pending_file = path, log, pending_file
        self.index_entry = index_entry
        self.bookkeeping = Bookkeeping()  # Until the log has been replayed.
        self.changes = 0  # Of the server's state.
        self.last_size = 0  # Of the last record, written or not.
        self.held: list[tuple[Mailbox, bytes]] = []  # Replies that wait for the next sync.
        self.new_casts: list[Fields] = []  # For the courier to take.
        self.delivered: list[str] = []  # Casts that the next record will acknowledge.
        self.lock = threading.RLock()  # A call's own threads make notes and commits too.
        self._settings, self._values, self._gate, self._inbox = settings, values, gate, inbox

    def note(self, call: Pending, news: Fields | None = None, *, sync: bool = False) -> None:
        """Write what a rerun of the call must know. Raises `DiskError`."""
        with self.lock:
            try:
                if self.index_entry:  # A member that dies with its supervisor is woken to finish.
                    self.index_entry.cover(AT_ONCE)
                self._gate.wait()
                self.pending_file.note(call, news, sync=sync)
            except OSError as error:
                raise disk_error(f"cannot note a call of {self.path!r}", error, False) from None
            except DiskError:
                call.is_up_to_date = False
                raise

    def append(self, call_id: str, draft: Draft) -> None:
        """Write a record, or raise `DiskError` or `TooLarge` and leave none of it."""
        log, fields = self.log, draft.fields
        if self.delivered:
            fields["sent"] = [*self.delivered, *fields.get("sent", ())]
        if fields and self._frees_a_target(fields):
            fields["synced"] = log.synced_seq
        if letter := fields.get("letter"):
            letter["log"] = os.path.relpath(log.path, self._settings.directory)
        seq, time = log.cursor.seq + 1, clock.now()
        line = draft.line(self._values, seq, time, call_id)
        self.last_size = len(line)
        if len(line) > codec.MAX_MESSAGE:
            raise codec.too_large("the call's record", line)
        self._gate.wait()
        if not log.is_made:
            check_directory(self._settings)
            log.make()
        if not (fields or draft.tagged):
            log.append(line)
        else:
            casts = fields.get("casts", ())
            if self.index_entry:
                self.index_entry.cover(min(map(due_of, casts), default=None), bool(letter))
            log.upgrade(draft.format_for(line))
            log.append(line)
            self.bookkeeping.apply(seq, round(time, 6), fields)
            self.new_casts += casts
            self.delivered = []
        if draft.events:
            self.changes += 1
        if letter:
            what = f"{letter['method']}() to {letter['to']!r}"
            fate = f"try {letter['tries']} failed" if "timer" in letter else "a dead letter"
            operator_log.note(f"{self.path}: {fate}, {what}: {letter['cause']}")

    def end(self, call: Pending, has_record: bool) -> None:
        """Clear a call's notes, so that it is not run again."""
        self.commit()
        with self.lock:
            self._gate.wait()
            try:
                self.pending_file.end(call, sync=not has_record)
            except OSError as error:
                if call.is_in_file and not has_record:  # A restart would run it, so tell nobody.
                    raise LogUnsafe(f"cannot end a call of {self.path!r}: {error}") from None
            if not self.log.is_made:  # A member that was only read leaves no file.
                self.pending_file.remove_if_empty()

    def reply(self, caller: Mailbox, message: bytes) -> None:
        """Even a read or a refusal tells of the state, so it waits for all earlier records."""
        if self.log.cursor.seq == self.log.synced_seq:
            self._inbox.reply(caller, message)
        else:
            self.held.append((caller, message))

    def commit(self) -> None:
        """Sync, and send the replies that waited for it."""
        if self.log.cursor.seq != self.log.synced_seq:
            try:
                self.log.sync()
            except DiskError as error:
                unsure = Reply(self.log.synced_seq, None, Failure.of(error), None)
                for caller, _ in self.held:
                    self._inbox.reply(caller, unsure._replace(lacks_room=(self.path,)).encode())
                raise LogUnsafe(str(error)) from error
        held, self.held = self.held, []
        for caller, message in held:
            self._inbox.reply(caller, message)

    def note_delivered(self, cast_id: str) -> None:
        """It needs no record of its own yet: its target would know it, if it came again."""
        self.bookkeeping.outbox.pop(cast_id, None)
        self.delivered.append(cast_id)

    def acknowledge(self) -> None:
        if self.delivered:
            with suppress(DiskError):
                self.append("", Draft())

    @property
    def owes_word(self) -> bool:
        """Whether some target cannot yet see from this log that it may forget a cast."""
        return bool(self.delivered) or self.bookkeeping.owes_synced

    def settle(self) -> None:
        """Acknowledge all deliveries, and then say in the log that this is on disk."""
        self.acknowledge()
        if self.bookkeeping.owes_synced and not self.delivered:
            self.commit()
            draft = Draft()
            draft.fields["synced"] = self.log.synced_seq
            with suppress(DiskError):
                self.append("", draft)
        self.commit()

    def _frees_a_target(self, fields: Fields) -> bool:
        """Whether the record ends a cast whose id another server may remember."""
        own, outbox = self.bookkeeping.receipts.remembered, self.bookkeeping.outbox
        if any(cast_id not in own for cast_id in fields.get("sent", ())):
            return True
        timers = filter(None, map(outbox.get, fields.get("cancelled", ())))
        # Even one that is not due: it may have been delivered before the clock was set back.
        return any(timer["to"] != self.path for timer in timers)
