"""What a card shows of itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from scorecards.dice import Dice

if TYPE_CHECKING:
    from datetime import datetime

Event = dict[str, Any]


class Sheet(NamedTuple):
    scores: dict[str, int]  # Each taken box, in the card's order. A copy.
    open: tuple[str, ...]
    upper_bonus: int
    yahtzee_bonus: int
    total: int
    finished: bool
    dice: Dice | None  # Rolled, and not yet scored.
    rolls_left: int  # In this turn; 0 on a card that cannot be rolled.


class Turn(NamedTuple):
    """The turn that is under way on a rolled card."""

    dice: Dice | None
    held: Dice  # Those kept for the last roll; in Greed, those that it has set aside.
    at_stake: int  # In Greed.
    to_throw: int  # In Greed: how many dice the next throw has.


class Score(NamedTuple):
    category: str | None  # None in Greed.
    points: int
    dice: Dice | None  # None if it was given as points.
    bonus: int  # The Yahtzee bonus that it earned.

    @classmethod
    def of(cls, event: Event) -> Score:
        dice = tuple(event["dice"]) if "dice" in event else None
        return cls(event.get("category"), event.get("points", 0), dice, event.get("bonus", 0))


class Entry(NamedTuple):
    """One line of a card's history. An "undone" entry repeats the score that it takes back."""

    time: datetime
    action: Literal["rolled", "scored", "undone"]
    category: str | None
    points: int
    dice: Dice | None
    bonus: int


def moment(timestamp: float) -> datetime:
    from datetime import UTC, datetime

    return datetime.fromtimestamp(timestamp, UTC)
