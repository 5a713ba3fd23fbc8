"""Calls that raised `NotYet`, and wait for a change."""

from collections.abc import Callable, Iterator
from math import inf
from operator import attrgetter
from time import monotonic  # Their time counts from a moment that the caller names.
from typing import NamedTuple

from supervisor._os.mailbox import Mailbox

_SWEEP = 0.5  # How often those whose callers have gone are dropped.


class Parked(NamedTuple):
    mailbox: Mailbox
    request: bytes
    sent_at: float
    until: float
    changes: int  # How many the server had seen when the call last ran.


class Parking:
    def __init__(self, changes: Callable[[], int], has_caller: Callable[[Mailbox], bool]) -> None:
        self.calls: dict[Mailbox, Parked] = {}
        self._changes, self._has_caller = changes, has_caller
        self._seen, self._next_look = 0, inf

    def park(self, mailbox: Mailbox, request: bytes, sent_at: float, seconds: float) -> bool:
        """False if its time is up."""
        now, until = monotonic(), sent_at + seconds
        if now >= until:
            return False
        self.calls[mailbox] = Parked(mailbox, request, sent_at, until, self._changes())
        self._next_look = min(self._next_look, until, now + _SWEEP)
        return True

    def patience(self) -> float | None:
        return self._next_look - monotonic() if self.calls else None

    def to_run(self) -> Iterator[Parked]:
        """Each that has not seen the last change or is out of time, always the oldest first."""
        while self.calls and (self._seen != self._changes() or monotonic() >= self._next_look):
            seen, now = self._changes(), monotonic()
            for parked in sorted(self.calls.values(), key=attrgetter("sent_at")):
                # Asked at the last moment, or a wait that was cancelled could still take an item.
                if not self._has_caller(parked.mailbox):
                    del self.calls[parked.mailbox]
                elif parked.changes != seen or now >= parked.until:
                    yield self.calls.pop(parked.mailbox)
                    if self._changes() != seen:
                        break
            else:
                self._seen = seen
                self._next_look = min([now + _SWEEP, *(p.until for p in self.calls.values())])
