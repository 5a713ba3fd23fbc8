"""One member's erasure, in its family's supervisor, which goes on serving the others meanwhile.

The member is stopped and its callers are held, so that its files say all that it has left to do. If
there is something, it is woken to do that, and stopped again. Only then comes the tombstone.
"""

import os
from collections.abc import Callable, Generator
from typing import TypeVar

from supervisor._core import policy
from supervisor._core.bookkeeping import Bookkeeping, due_of
from supervisor._core.lifecycle import Event
from supervisor._core.spec import Spec, join
from supervisor._os import clock, polling
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import Mailbox
from supervisor._store import locks, operator_log, paths, scanning
from supervisor._store.directory import check_in_place
from supervisor._store.erasing import Eraser
from supervisor._store.log import disk_error
from supervisor._store.pending import PendingFile
from supervisor._store.witnesses import Witnesses
from supervisor._supervising.supervisor import Supervisor
from supervisor.errors import EraseRefused, LogDamaged, LogTooNew, SupervisorError, UnknownChild

T = TypeVar("T")
_Steps = Generator[float, None, T]  # Each yields the seconds until the next.

_SLICE = 0.01  # Of reading a log, so that calls are served meanwhile.
_LOOK = 0.005
_READINGS = 3  # Of the log: to find work, to see it done, and to be sure after the stop.


class Erasure:
    def __init__(self, family: Supervisor, spec: Spec, eraser: Eraser) -> None:
        self.askers: dict[Mailbox, Callable[[object], None]] = {}  # Each with the way to answer it.
        self.held: list[Callable[[], None]] = []  # Requests about the member, to be taken up later.
        self.holds_callers = self.keeps_asleep = True
        self._family, self._spec, self._eraser = family, spec, eraser
        self._path, self._stem = join(family.path, spec.name), paths.file_name(spec.name)
        self._log = f"{eraser.tombstones.folder}/{self._stem}{paths.LOG_SUFFIX}"
        self._began = clock.now()  # A timer that comes due later is not waited for.
        self._deadline = Deadline(spec.timeout or family.settings.timeout)
        self._reading = 0.0  # How long the log took to read, which is not the member's time.
        self._steps, self._pause = self._run(), Deadline(0)

    def turn(self) -> float | None:
        """Returns the seconds until it is needed again, or None once it is over."""
        self._deadline.elapsed()
        if not self._pause.passed():
            return self._pause.seconds - self._pause.elapsed()
        outcome: SupervisorError | None = None
        try:
            if all(polling.is_readable(pipe.fd) for pipe in self.askers):  # They have gone.
                raise EraseRefused("nobody waits for this erasure")
            self._pause = Deadline(next(self._steps))
            return self._pause.seconds
        except StopIteration:
            pass
        except SupervisorError as error:
            outcome = error
        except OSError as error:
            is_decided = self._eraser.tombstones.has(self._stem)
            outcome = disk_error(f"the erasure of {self._path!r} failed", error, is_decided)
        for answer in self.askers.values():
            answer(outcome)
        return None

    def let_callers_in(self) -> None:
        self.holds_callers = False
        while self.held:
            self.held.pop(0)()

    def _run(self) -> _Steps[None]:
        is_new = not self._eraser.tombstones.has(self._stem)
        while is_new:
            yield from self._stop()
            locks.await_writers([self._log])  # A dead supervisor's member may still be dying.
            began = clock.monotonic()
            if not (work := (yield from self._work_left())):
                break
            self._reading = self._reading or clock.monotonic() - began
            yield from self._let_finish(work)
        check_in_place(self._family.settings)
        if is_new and not self._eraser.has_files(self._stem):
            raise UnknownChild(f"there is nothing to erase: {self._path!r} has never had a log")
        while not self._erase():
            self._check_time("another process has its family's folder locked; try again")
            yield _LOOK
        if is_new:
            operator_log.note(f"{self._family.path}: a member was erased")

    def _erase(self) -> bool:
        folder = self._eraser.tombstones.folder
        with locks.try_folder(folder) as is_locked:
            if is_locked:
                self._eraser.erase(self._stem, self._path)
        return is_locked

    def _stop(self) -> _Steps[None]:
        family, self.holds_callers, self.keeps_asleep = self._family, True, True
        while (child := family.children.get(self._spec.name)) and child.state.status != "stopped":
            # A stop in its start is a kill, which the operator's log would tell of by name.
            is_early = self._deadline.elapsed() < self._deadline.seconds / 2
            is_spared = is_early and child.state.status == "starting"
            if not is_spared and child.state.then not in ("gone", "stopped"):
                family.tell(child, Event.SLEEP)
            if child.process:
                self._check_time("it is still in a call")
                yield _LOOK

    def _let_finish(self, work: str | None) -> _Steps[None]:
        family, name, awake = self._family, self._spec.name, Deadline()
        self.keeps_asleep = False
        while work:
            child = family.children.get(name) or family.add(self._spec, listed=False, create=True)
            if child.state.status == "stopped":
                raise self._refusal(f"{work}, and it is stopped; restart_child starts it again")
            if child.state.status == "failed":
                work += f", and it cannot start: {child.state.reason}"
            self._check_time(work)
            if awake.elapsed() >= self._deadline.seconds / 4:
                self.let_callers_in()  # Its work may be waiting for a call back to it.
            yield min(policy.TICK, _LOOK + awake.elapsed() / 4)
            work = yield from self._work_left()

    def _work_left(self) -> _Steps[str | None]:
        """What must end first. What never will by itself is raised."""
        if not os.path.lexists(self._log) and self._has_lost_its_log():
            return None  # It cannot start, so nothing of it could be finished.
        is_in_call = bool(PendingFile(paths.companion(self._log, "pending")).read())
        bookkeeping, slice_ends = Bookkeeping(), Deadline(_SLICE)
        try:
            for _ in scanning.read_bookkeeping(self._log, bookkeeping):
                if slice_ends.passed():
                    yield 0
                    slice_ends = Deadline(_SLICE)
        except LogDamaged as error:
            cure = "upgrade scorecards" if isinstance(error, LogTooNew) else "repair it first"
            raise self._refusal(
                f"its log may hold casts that are due, and cannot be read ({error}); {cure}"
            ) from None
        for letter in bookkeeping.dead_letters():
            raise self._refusal(
                f"it holds the dead letter {letter['id']}; retry or discard that first"
            )
        for letter in bookkeeping.letters.values():
            raise self._refusal(
                f"its {letter['method']}() is being retried; wait for the last try, or give it up "
                f"with python -m supervisor letters DIR --discard {letter['id']}"
            )
        for cast in bookkeeping.outbox.values():
            if due_of(cast) <= self._began:
                return f"its cast {cast['method']}() to {cast['to']!r} is not delivered"
        return "its interrupted call is not finished" if is_in_call else None

    def _has_lost_its_log(self) -> bool:
        return Witnesses(self._family.settings.directory).has_existed(self._log)

    def _check_time(self, why: str) -> None:
        if self._deadline.elapsed() >= self._deadline.seconds + _READINGS * self._reading:
            raise self._refusal(f"after {self._deadline.seconds:g} s, {why}")

    def _refusal(self, why: str) -> EraseRefused:
        return EraseRefused(f"{self._path!r} is not erased: {why}")
