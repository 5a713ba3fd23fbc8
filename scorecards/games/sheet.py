"""What a card shows of itself."""

from typing import Any, NamedTuple, Self

from scorecards.games.dice import Dice

# Plain JSON only, so dice are a list: a tuple or an enum would take the log out of format 1.
Event = dict[str, Any]

_OF_A_SCORE = "category", "points", "dice", "bonus", "made"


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
    def of(cls, event: Event) -> Self:
        dice = tuple(event["dice"]) if "dice" in event else None
        return cls(event.get("category"), event.get("points", 0), dice, event.get("bonus", 0))


def score_in(event: Event) -> Event:
    """What a score is, apart from when and where it was written."""
    return {field: event[field] for field in _OF_A_SCORE if field in event}
