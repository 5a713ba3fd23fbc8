"""The server loop of a tree started for testing. No other tree imports this module."""

import errno
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from supervisor._core import compare
from supervisor._core.context import Address, Send
from supervisor._core.draft import Draft
from supervisor._core.messages import PARKED, Assignment, Call, Reply
from supervisor._core.policy import TICK
from supervisor._core.records import Fields
from supervisor._core.spec import Settings
from supervisor._os import clock
from supervisor._os.mailbox import Mailbox
from supervisor._serving.courier import Courier
from supervisor._serving.inbox import Inbox
from supervisor._serving.job import Job
from supervisor._serving.journal import Journal
from supervisor._serving.loop import ServerLoop
from supervisor._serving.replay import Replayer
from supervisor._serving.runtime import Runtime
from supervisor._store.armed_faults import ArmedFaults, skipped_time
from supervisor._store.log import Log
from supervisor._store.pending import Pending, PendingFile

_armed_faults: ArmedFaults  # One server to a process.


def _crash_if(point: str, last_act: Callable[[], object] = object, once: bool = True) -> None:
    if _armed_faults.fire(point, once=once):
        try:
            last_act()
        finally:
            os.kill(os.getpid(), signal.SIGKILL)


class FaultyLog(Log):
    appended = False  # By the calls now being answered.

    def write(self, data: bytes) -> None:
        write = super().write
        if _armed_faults.fire("disk_full", once=False):
            write(data[: len(data) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        _crash_if("before_append")
        _crash_if("mid_append", lambda: write(data[: len(data) // 2]))
        write(data)
        self.appended = True

    def has_room(self, size: int) -> bool:
        return not _armed_faults.fire("disk_full", once=False) and super().has_room(size)

    def flush_to_disk(self) -> None:
        if self.appended:
            _crash_if("before_sync")
            if _armed_faults.fire("sync_fails"):
                raise OSError(errno.EIO, os.strerror(errno.EIO))
        super().flush_to_disk()
        _armed_faults.note_synced(os.fstat(self.fd).st_size)
        if self.appended:
            _crash_if("after_sync")


class FaultyPendingFile(PendingFile):
    def write_at(self, fd: int, data: bytes, offset: int) -> None:
        # A lone end mark lands on a block that the file has already.
        if data != b"\n" and _armed_faults.fire("disk_full", once=False):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        super().write_at(fd, data, offset)


class FaultyJournal(Journal):
    _first_run = ""  # The id of the last function's step that this process has begun.

    def note(self, call: Pending, news: Fields | None = None, *, sync: bool = False) -> None:
        is_first, step = not call.is_in_file, news and news.get("step")
        if step and step.id == self._first_run:
            _crash_if("after_inner_call", once=False)
        super().note(call, news, sync=sync)
        if step and step.is_function and step.answer is None:
            self._first_run = step.id
            _crash_if("before_inner_call", once=False)
        if is_first and call.intent.id in self.bookkeeping.letters:
            _crash_if("before_resume")

    def append(self, call_id: str, draft: Draft) -> None:
        if "letter" in draft.fields:
            _crash_if("before_letter")
        elif any("attempt" in cast for cast in draft.fields.get("casts", ())):
            _crash_if("before_resume")
        super().append(call_id, draft)


class InspectedReplayer(Replayer):
    def run_start_hook(self) -> None:
        before = compare.attributes(self.server)
        super().run_start_hook()
        after = compare.attributes(self.server)
        self._not_state = {name for name in after if before.get(name, before) is not after[name]}

    def compare(self) -> str:
        def lines(server: object) -> list[str]:
            return list(compare.flatten(server, self._not_state, self.class_state.containers()))

        # Both before there is a twin, which shares the class's attributes with the live object.
        live, saved = lines(self.server), None
        if has_snapshot := self.snapshots.enabled and self.log.cursor.seq:
            saved = self.values.tag(self.server.snapshot(), unshared=True)
        with self.class_state.preserved():
            twin = self.blank()
            self.replay(twin, self.log.read(self.log.beginning()))
            difference = compare.diff(live, lines(twin), "replayed")
            if has_snapshot and not difference:
                twin = self.blank()
                twin.restore(self.values.decode(saved))
                return compare.diff(live, lines(twin), "restored from a snapshot")
        return difference


class FaultyRuntime(Runtime):
    replayer: InspectedReplayer

    def look_up(self, name: str) -> Callable[..., Any]:
        return self.replayer.compare if name == compare.METHOD else super().look_up(name)

    def call_out(self, target: Address, call: Call, send: Send) -> Reply:
        def send_and_crash(call: Call, before_sending: Callable[[int], None] | None) -> Reply:
            if before_sending is None or call.since is not None:  # Only a step's first sending.
                return send(call, before_sending)

            def crash_once_noted(seq: int) -> None:
                before_sending(seq)
                _crash_if("before_inner_call", once=False)

            reply = send(call, crash_once_noted)
            _crash_if("after_inner_call", once=False)
            return reply

        return super().call_out(target, call, send_and_crash)


class FaultyCourier(Courier):
    async def send(self, target: str, call: Call) -> Reply | None:
        _crash_if("before_delivery")
        reply = await super().send(target, call)
        _crash_if("after_delivery")
        return reply


def use_test_clock(directory: Path) -> None:
    clock.now, clock.look_every = lambda: time.time() + skipped_time(directory), TICK
    clock.skipped = lambda: skipped_time(directory)


class FaultyInbox(Inbox):
    _log: FaultyLog

    def reply(self, mailbox: Mailbox, message: bytes) -> None:
        if self._log.appended and message != PARKED:
            half = len(message).to_bytes(4) + message[: len(message) // 2]
            _crash_if("mid_reply", lambda: mailbox.socket.send(half))
            self._log.appended = False
        super().reply(mailbox, message)

    def read(self) -> Job | None:
        if job := super().read():
            _crash_if("before_handle")
        return job


class FaultyLoop(ServerLoop):
    inbox_class = FaultyInbox
    log_class = FaultyLog
    pending_class = FaultyPendingFile
    journal_class = FaultyJournal
    replayer_class = InspectedReplayer
    runtime_class = FaultyRuntime
    courier_class = FaultyCourier

    def __init__(self, assignment: Assignment, settings: Settings, *rest: Any) -> None:
        global _armed_faults
        _armed_faults = ArmedFaults(settings.directory, assignment.path)
        super().__init__(assignment, settings, *rest)
