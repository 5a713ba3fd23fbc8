"""Keeps up with the cards of one table, reading only what is new in their logs."""

import os
from pathlib import Path

from scorecards.games.summary import Timeline
from scorecards.store.reading import extend
from supervisor import logs
from supervisor.errors import LogDamaged
from supervisor.server import progress

Stamp = tuple[int, int, int]


def stamps(folder: str | Path) -> dict[str, Stamp]:
    """By each card's file name, something that changes with its log."""
    found = {}
    for name in logs.find(folder, recursive=False):
        try:
            status = os.stat(f"{folder}/{name}")
        except FileNotFoundError:
            continue
        found[name] = status.st_ino, status.st_size, status.st_ctime_ns
    return found


class _Card:
    def __init__(self, log: str) -> None:
        self.log, self.follower = log, logs.Follower(log)
        self.timeline: Timeline | None = None
        self.damage = ""

    def read_on(self) -> None:
        records, is_whole = self.follower.read()
        events = ((event, r.time, r.call) for r in records for event in r.events)
        self.timeline = extend(None if is_whole else self.timeline, self.log, events)


class Cards:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._stamps: dict[str, Stamp] = {}
        self._cards: dict[str, _Card] = {}

    @property
    def timelines(self) -> dict[str, Timeline]:
        """By the id of each log that can be read."""
        return {c.follower.log_id: c.timeline for c in self._cards.values() if c.timeline}

    @property
    def damage(self) -> list[str]:
        return [card.damage for card in self._cards.values() if card.damage]

    def read_on(self) -> None:
        before, self._stamps = self._stamps, stamps(self._folder)
        for name in before.keys() - self._stamps.keys():
            del self._cards[name]
        for name, stamp in self._stamps.items():
            if stamp != before.get(name):
                self._read(name)

    def _read(self, name: str) -> None:
        progress()
        card = self._cards.get(name)
        if card is None or card.timeline is None:
            card = self._cards[name] = _Card(f"{self._folder}/{name}")
        try:
            card.read_on()
        except FileNotFoundError:
            card.timeline = None
        except (LogDamaged, OSError) as damage:
            card.timeline, card.damage = None, str(damage)
