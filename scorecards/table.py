"""Rules that span the cards at one table."""

from collections.abc import Sequence
from typing import Any

from scorecards.card import Card
from scorecards.errors import ScorecardError


def last_to_score(cards: Sequence[Card]) -> Card:
    """The card with the newest score that stands."""
    standing = []
    for seat, card in enumerate(cards):
        scores: list[Any] = []
        for entry in card.history():
            if entry.action == "scored":
                scores.append(entry)
            elif entry.action == "undone":
                del scores[max(n for n, s in enumerate(scores) if s.category == entry.category)]
        standing += [(score.time, seat) for score in scores]
    if not standing:
        raise ScorecardError(f"there is no score to undo at table {cards[0].table!r}")
    return cards[max(standing)[1]]
