"""A card's past, as its caller sees it. A card's process needs none of this, nor `datetime`."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from scorecards.dice import Dice


class Entry(NamedTuple):
    """One line of a card's history. An "undone" entry repeats the score that it takes back."""

    time: datetime
    action: Literal["rolled", "scored", "undone"]
    category: str | None
    points: int
    dice: Dice | None
    bonus: int


def moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
