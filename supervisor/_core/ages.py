"""Which records are old enough to be cut, given that the clock may be set at any moment."""

from collections.abc import Iterable
from math import inf

_STEP = 1.0  # Seconds. Less is drift.


class Horizon:
    """The time before which records are older than `keep`."""

    def __init__(self, keep: float, now: float, monotonic: float) -> None:
        self._keep = keep
        self._trusted = self._latest = now - monotonic  # How far the two clocks are apart.
        self._stepped_at = monotonic

    def at(self, now: float, monotonic: float) -> float:
        """A step forward ages nothing. It is believed once it has stood for all of `keep`."""
        offset = now - monotonic
        if abs(offset - self._latest) > _STEP:
            self._latest, self._stepped_at = offset, monotonic
        elif monotonic - self._stepped_at >= self._keep:
            self._trusted = offset
        return monotonic + min(offset, self._trusted) - self._keep


def count_old(times: Iterable[float], horizon: float) -> int:
    """How many records, from the first on, may be cut.

    One that is stamped before an earlier one was written by a clock that had been set back. Its age
    is unknown, so it goes only together with a later one.
    """
    count, latest = 0, -inf
    for number, time in enumerate(times, 1):
        if time >= horizon:
            break
        if time >= latest:
            count, latest = number, time
    return count
