"""Calls that raised `NotYet`, and wait for a change."""

from bisect import insort
from collections.abc import Callable
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf
from typing import NamedTuple

from supervisor._core import codec
from supervisor._os import clock
from supervisor._serving.inbox import Inbox
from supervisor._serving.job import Job
from supervisor._serving.journal import Journal

_SWEEP = 0.5  # How often those whose callers have gone are dropped.


class _Parked(NamedTuple):
    sent_at: float
    order: int
    until: float
    job: Job


class _Line(list[_Parked]):
    """Calls of one method with the same arguments, oldest first.

    If one of them must go on waiting, so must the rest, which need not be run to find that out.
    """

    changes = 0  # How many the server had seen when one last had to.


class Parking:
    def __init__(self, journal: Journal, inbox: Inbox) -> None:
        self.count = 0
        self._lines: dict[bytes, _Line] = {}
        self._journal, self._inbox, self._order = journal, inbox, count()
        self._changes = 0  # As of which `_turns` was made.
        self._turns: list[tuple[_Parked, bytes]] = []  # A heap of each line's first.
        self._overdue: list[_Parked] = []
        self._next_sweep = inf

    def park(self, job: Job, seconds: float) -> bool:
        """False if its time is up."""
        sent_at, now = job.call.sent_at, clock.monotonic()
        if now >= sent_at + seconds:
            return False
        line = self._lines.setdefault(codec.dumps(job.as_given()[1:4]), _Line())
        line.changes = self._journal.changes
        self.count += 1
        insort(line, _Parked(sent_at, next(self._order), sent_at + seconds, job))
        self._next_sweep = min(self._next_sweep, sent_at + seconds, now + _SWEEP)
        return True

    def patience(self) -> float:
        return 0.0 if self._overdue else self._next_sweep - clock.monotonic()

    def wake_repeats(self, key: str) -> None:
        """A call under this key has been answered, and those that repeat it get the same."""
        self._move_to_overdue(lambda parked: parked.job.call.key == key)

    def next_job(self) -> Job | None:
        """One that has not seen the last change or is out of time, always the oldest first."""
        while parked := self._next_changed() or self._next_overdue():
            self.count -= 1
            # Asked at the last moment, or a wait that was cancelled could still take an item.
            if self._inbox.has_caller(parked.job.caller):
                job = Job(parked.job.request, parked.job.caller)
                job.call = job.call._replace(since=None, sent_at=parked.sent_at)
                job.was_parked = True
                return job
        return None

    def _next_changed(self) -> _Parked | None:
        if self._changes != self._journal.changes:
            self._changes = self._journal.changes
            self._turns = [(line[0], name) for name, line in self._lines.items()]
            heapify(self._turns)
        while self._turns:
            _, name = heappop(self._turns)
            if (line := self._lines.get(name)) and line.changes != self._changes:
                first = line.pop(0)
                if line:
                    heappush(self._turns, (line[0], name))
                else:
                    del self._lines[name]
                return first
        return None

    def _next_overdue(self) -> _Parked | None:
        if (now := clock.monotonic()) >= self._next_sweep:
            has_caller = self._inbox.has_caller
            self._move_to_overdue(lambda own: own.until <= now or not has_caller(own.job.caller))
            ends = (parked.until for line in self._lines.values() for parked in line)
            self._next_sweep = min([now + _SWEEP, *ends])
        return self._overdue.pop(0) if self._overdue else None

    def _move_to_overdue(self, is_due: Callable[[_Parked], bool]) -> None:
        for name, line in list(self._lines.items()):
            for parked in list(filter(is_due, line)):
                line.remove(parked)
                insort(self._overdue, parked)
            if not line:
                del self._lines[name]
