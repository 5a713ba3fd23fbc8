"""A card's past, as its caller sees it. A card's process needs none of this, nor `datetime`."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from scorecards.games.dice import Dice
from scorecards.games.sheet import Event, Score


class Entry(NamedTuple):
    """One line of a card's history. An "undone" entry repeats the score that it takes back."""

    time: datetime
    action: Literal["rolled", "scored", "undone", "corrected"]
    category: str | None
    points: int
    dice: Dice | None
    bonus: int


class Correction(Entry):
    """The entry of a score that has replaced another."""

    was: Score
    turn: int | None  # In Greed.


def entry_of(event: Event, time: float) -> Entry:
    fields = moment(time), event["type"], *Score.of(event)
    if event["type"] != "corrected":
        return Entry(*fields)
    entry = Correction(*fields)
    entry.was, entry.turn = Score.of(event["was"]), event.get("turn")
    return entry


def moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
