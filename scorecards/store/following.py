"""Keeps up with the cards of one table, reading only what is new in their logs."""

import os
from pathlib import Path

from scorecards.games.summary import Timeline
from scorecards.store.reading import extend
from supervisor import logs
from supervisor.errors import LogDamaged
from supervisor.server import progress

Stamp = tuple[int, int, int] | None


def stamps(folder: str | Path) -> dict[str, Stamp]:
    """By the path of each card's log, something that changes with it."""
    try:
        found = [
            f"{folder}/{n}" for n in os.listdir(folder) if n.endswith(".jsonl") and n[0] != "."
        ]
    except FileNotFoundError:
        return {}
    return {log: _stamp_of(log) for log in found}


def _stamp_of(log: str) -> Stamp:
    try:
        status = os.stat(log)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


class Cards:
    def __init__(self, folder: Path) -> None:
        self.timelines: dict[str, Timeline] = {}  # By the id of each log that can be read.
        self.damage: dict[str, str] = {}  # By its path, why a log cannot.
        self._folder = str(folder)
        self._stamps: dict[str, Stamp] = {}
        self._followers: dict[str, logs.Follower] = {}  # By path, for those with a timeline.

    def read_on(self) -> bool:
        """Returns whether any log has changed."""
        before, self._stamps = self._stamps, stamps(self._folder)
        if before == self._stamps:
            return False
        for log in sorted(before.keys() | self._stamps.keys()):
            if before.get(log) != self._stamps.get(log):
                self._read(log)
        return True

    def read_on_in(self, card: str) -> None:
        """In just the log of this id, which is known to have changed."""
        for log in [log for log, own in self._followers.items() if own.log_id == card]:
            self._stamps[log] = _stamp_of(log)
            self._read(log)

    def _read(self, log: str) -> None:
        progress()
        follower = self._followers.pop(log, None) or logs.Follower(log)
        timeline = self.timelines.pop(follower.log_id, None)
        self.damage.pop(log, None)
        try:
            records, is_whole = follower.read()
            events = ((event, r.time, r.call) for r in records for event in r.events)
            if timeline := extend(None if is_whole else timeline, log, events):
                self.timelines[follower.log_id], self._followers[log] = timeline, follower
        except FileNotFoundError:
            pass
        except (LogDamaged, OSError) as damage:
            self.damage[log] = str(damage)


def inode_of(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino
