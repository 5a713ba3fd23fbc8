"""The one way that the package counts time."""

from collections.abc import Iterator
from math import inf

from supervisor._core.policy import TICK
from supervisor._os import clock

_LONGEST_STEP = 5 * TICK


class Deadline:
    """A time limit, to be looked at every few ticks.

    A longer gap between two looks counts as one short step. So when the whole machine wakes from
    a pause, no limit has passed, and no healthy process is killed.
    """

    __slots__ = ("_counted", "_looked", "seconds")

    def __init__(self, seconds: float = inf) -> None:
        self.seconds, self._counted, self._looked = seconds, 0.0, clock.monotonic()

    def elapsed(self) -> float:
        now = clock.monotonic()
        self._counted += min(now - self._looked, _LONGEST_STEP)
        self._looked = now
        return self._counted

    def passed(self) -> bool:
        return self.elapsed() >= self.seconds

    def tries(self, interval: float) -> Iterator[None]:
        """Yields at once, and then after each interval until the time is up."""
        yield
        while not self.passed():
            clock.sleep(interval)
            yield
