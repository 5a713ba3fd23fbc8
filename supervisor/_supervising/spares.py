"""Processes that are forked ahead, and wait for an assignment."""

import signal
from contextlib import suppress

from supervisor._os.deadline import Deadline
from supervisor._supervising.fork import Forker
from supervisor._supervising.process import Process

_LARGEST_BATCH = 8
_CHILDREN_PER_SPARE = 32
_QUIET = 0.02  # How long a restarted child has for its first call, before a fork competes with it.


class Spares:
    def __init__(self, forker: Forker) -> None:
        self._forker = forker
        self._idle: list[Process] = []
        self._restarted: tuple[Process, Deadline] | None = None

    @property
    def wants_refill(self) -> bool:
        return self._restarted is not None

    def take(self, siblings: int, is_restart: bool) -> Process:
        """A process for a child. Raises `OSError` if there is none and none can be made."""
        self.reap()
        if not self._idle:
            self._add()
            # A page that the supervisor changes between two forks is copied for the earlier
            # child. Children that are forked in one go share their copies.
            with suppress(OSError):
                while not is_restart and len(self._idle) < _batch(siblings):
                    self._add()
        process = self._idle.pop(0)
        process.heartbeat.expect_work()
        process.signal(signal.SIGCONT)
        if is_restart:  # A supervisor whose children never die keeps no spare.
            self._restarted = process, Deadline(_QUIET)
        return process

    def refill(self) -> None:
        """Fork one for the next restart, once the last is over."""
        if self._restarted and (
            self._restarted[0].heartbeat.has_answered or self._restarted[1].passed()
        ):
            self._restarted = None
            with suppress(OSError):
                if not self._idle:
                    self._add()

    def reap(self) -> None:
        for process in [process for process in self._idle if process.has_ended()]:
            self._idle.remove(process)
            process.reap()

    def close(self) -> None:
        self._restarted = None
        for process in self._idle:
            process.signal(signal.SIGKILL)
        while self._idle:
            self._idle.pop().reap()

    def _add(self) -> None:
        self._idle.append(self._forker.fork())


def _batch(siblings: int) -> int:
    return min(_LARGEST_BATCH, 1 + siblings // _CHILDREN_PER_SPARE)
