"""Forgets the ids of casts whose senders have the delivery on disk.

The target looks in its senders' logs, and is not told. So no word can be lost with a sender that
dies, and nobody is woken for it.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path

from supervisor._core import context, policy
from supervisor._core.draft import Draft
from supervisor._os import clock
from supervisor._serving import moves
from supervisor._serving.journal import Journal
from supervisor._store import paths
from supervisor._store.acknowledged import acknowledged
from supervisor.errors import DiskError

FEW = 16  # Fewer ids are not worth a record.
MANY = 256  # So many new ones do not wait for a pause.
_SAVED = 90  # About the bytes that an id takes in a snapshot.
_PAUSE, _LONGEST_PAUSE = 4 * policy.TICK, 60.0
_LONGEST_RUSH = 5.0  # With no pause at all, as beside a quick schedule, it waits only this long.


class Forgetting:
    def __init__(self, journal: Journal, directory: Path, beat: Callable[[], object]) -> None:
        self._journal, self._directory, self._beat = journal, directory, beat
        self._remembered = journal.bookkeeping.receipts.remembered
        self._read_to: dict[str, int] = {}  # By sender.
        self._left = self._count = 0  # Of ids: after the last sweep, and in the last turn.
        self._pause, self._quiet_since = _PAUSE, 0.0
        self._rush_ends = inf

    def turn(self) -> float | None:
        """Returns the seconds until it is needed again, or None once no id is left."""
        now = clock.monotonic()
        if len(self._remembered) != self._count:
            self._pause, self._quiet_since = _PAUSE, now
            self._rush_ends = min(self._rush_ends, now + _LONGEST_RUSH)
        is_crowded = len(self._remembered) >= self._left + max(MANY, self._left // 2)
        if is_crowded or now - self._quiet_since >= self._pause or now >= self._rush_ends:
            self.sweep()
            self._rush_ends = inf
            self._pause, self._quiet_since = min(2 * self._pause, _LONGEST_PAUSE), now
        self._count = len(self._remembered)
        return self._pause if self._count else None

    def sweep(self) -> None:
        by_sender: dict[str, list[str]] = {}
        for cast_id, (sender, _) in self._remembered.items():
            by_sender.setdefault(sender, []).append(cast_id)
        done, read_to, last = set(), {}, {}
        for sender, cast_ids in by_sender.items():
            if moves.present_path(sender) == self._journal.path:
                # A deploy may cancel a schedule's timer, and its interrupted run still ends.
                outbox = self._journal.bookkeeping.outbox
                done |= {one for one in cast_ids if one not in outbox} - {*self._journal.delivered}
            elif log := self._log_of(sender):
                with suppress(OSError):
                    after = self._read_to.get(sender, 0)
                    found = acknowledged(log, cast_ids, after, self._beat)
                    done |= found.cast_ids
                    read_to[sender] = found.read_to
                    if found.last:
                        last[sender] = found.last
        with suppress(DiskError):
            if done:
                draft = Draft()
                draft.fields["forgotten"] = [one for one in self._remembered if one in done]
                draft.fields["acknowledged"] = last
                self._journal.append("", draft)
                self._journal.commit()
            self._read_to = read_to
        self._left = len(self._remembered)

    def _log_of(self, sender: str) -> str | None:
        """None if it is retired: it may be listed again, and its log may have any name."""
        assert context.launch is not None
        path = moves.present_path(sender)
        spec = context.launch.spec.find(path) if path else None
        return spec and f"{self._directory}/{paths.log_of(path, spec.log)}"


def weigh_on(count: int, log: str) -> bool:
    """Whether so many ids are a good part of the log's snapshot, which is then worth renewing."""
    with suppress(OSError):
        return (
            count >= FEW and 4 * count * _SAVED > os.stat(paths.companion(log, "snapshot")).st_size
        )
    return False
