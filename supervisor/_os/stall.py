"""Tells a process that is stopped from one that is slow, and from one that waits for a CPU."""

from supervisor._os import system
from supervisor._os.deadline import Deadline


class Stall:
    """The time that a process has shown no progress, by what it was doing. Look every tick."""

    __slots__ = ("_clock", "_counted", "_cpu", "_pid", "busy", "stopped")

    def __init__(self, pid: int) -> None:
        self.stopped = 0.0  # On end, as by SIGSTOP.
        self.busy = 0.0  # Computing or blocked.
        self._pid, self._clock, self._counted = pid, Deadline(), 0.0
        self._cpu: float | None = None

    @property
    def seconds(self) -> float:
        return self.stopped + self.busy

    def look(self) -> "Stall":
        step = self._clock.elapsed() - self._counted
        self._counted += step
        state, cpu = system.scheduling(self._pid)
        self.stopped = self.stopped + step if state == "stopped" else 0.0
        if state == "blocked":
            self.busy += step
        elif state == "runnable" and self._cpu is not None:
            self.busy += min(step, cpu - self._cpu)
        self._cpu = cpu
        return self
