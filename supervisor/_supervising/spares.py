"""Processes that are forked ahead, and wait for an assignment."""

import mmap
import signal
import sys
from contextlib import suppress

from supervisor._os import pages
from supervisor._os.deadline import Deadline
from supervisor._supervising.fork import Forker
from supervisor._supervising.process import Process

_LARGEST_BATCH = 16
_CHILDREN_PER_SPARE = 16
_FIRST_CALL = 0.02  # How long a restarted child has for that, before a fork competes with it.
_QUIET = 0.25  # After any other start. More may follow, or the tree may end, as a command's does.

# How often a child has found no process. Made in the root, it is shared by every supervisor.
_shortages = memoryview(mmap.mmap(-1, 8)).cast("q")


class Spares:
    def __init__(self, forker: Forker) -> None:
        self._forker = forker
        self._idle: list[Process] = []
        self._last: Process | None = None  # The newest to be taken, until it is replaced.
        self._was_restart, self._refill_at = False, Deadline()
        self._shortages_seen = _shortages[0]

    @property
    def wants_refill_soon(self) -> bool:
        return self._last is not None and self._was_restart

    def take(self, siblings: int, is_restart: bool) -> Process:
        """A process for a child. Raises `OSError` if there is none and none can be made."""
        self.reap()
        if not self._idle:
            try:
                self._fork_together(1 if is_restart else _batch(siblings))
            except OSError:
                _shortages[0] += 1
                raise
        process = self._last = self._idle.pop(0)
        process.heartbeat.expect_work()
        process.signal(signal.SIGCONT)
        self._was_restart = is_restart
        self._refill_at = Deadline(_FIRST_CALL if is_restart else _QUIET)
        return process

    def refill(self, siblings: int) -> None:
        """Fork for the next start, once the last is over. Call it at least in every tick."""
        if self._shortages_seen != _shortages[0]:  # No spare may keep a child from starting.
            self._shortages_seen = _shortages[0]
            self.close()
        if (last := self._last) is None:
            return
        if not ((self._was_restart and last.heartbeat.has_answered) or self._refill_at.passed()):
            return
        self._last = None
        if self._idle:
            return
        with suppress(OSError):
            if self._was_restart or _batch(siblings) == 1:
                self._idle.append(self._forker.fork(warm=pages.needed_by(last.pid)))
            else:  # Among many, memory counts for more than a quick start.
                self._fork_together(_batch(siblings))

    def reap(self) -> None:
        for process in [process for process in self._idle if process.has_ended()]:
            self._idle.remove(process)
            process.reap()

    def close(self) -> None:
        self._last = None
        for process in self._idle:
            process.signal(signal.SIGKILL)
        while self._idle:
            self._idle.pop().reap()

    def _fork_together(self, count: int) -> None:
        """At least one, or `OSError`.

        A page that the supervisor changes between two forks is copied for the earlier child.
        Children that are forked in one go share their copies.
        """
        _clear_type_cache()
        self._idle.append(self._forker.fork())
        with suppress(OSError):
            while len(self._idle) < count:
                self._idle.append(self._forker.fork())


def _batch(siblings: int) -> int:
    return min(_LARGEST_BATCH, 1 + siblings // _CHILDREN_PER_SPARE)


def _clear_type_cache() -> None:
    """A child copies the page of each name that it pushes out of this cache: 0.3 MiB in all."""
    if sys.version_info < (3, 12):  # Later, names are immortal, and so never written to.
        sys._clear_type_cache()
