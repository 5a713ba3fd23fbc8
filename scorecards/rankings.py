"""Standings and high scores, worked out from summaries of cards."""

from __future__ import annotations

from collections.abc import Iterable
from heapq import nsmallest
from typing import TYPE_CHECKING, NamedTuple

from scorecards.sheet import moment

if TYPE_CHECKING:
    from datetime import datetime


class Summary(NamedTuple):
    player: str
    table: str
    game: str
    total: int
    finished_at: float | None
    rolled: bool
    default_rules: bool
    made_at: float


class Standing(NamedTuple):
    rank: int
    player: str
    total: int
    finished: bool
    game: str


class HighScore(NamedTuple):
    player: str
    total: int
    table: str
    finished_at: datetime
    rolled: bool


def standings(cards: Iterable[Summary]) -> list[Standing]:
    """Each game apart, in the order that it came to the table. Equal totals share a rank."""
    games: dict[str, list[Summary]] = {}
    for card in sorted(cards, key=lambda card: card.made_at):
        games.setdefault(card.game, []).append(card)
    rows = []
    for game, rivals in games.items():
        ranks: dict[int, int] = {}
        for place, card in enumerate(sorted(rivals, key=lambda card: -card.total), 1):
            rank = ranks.setdefault(card.total, place)
            rows.append(Standing(rank, card.player, card.total, card.finished_at is not None, game))
    return rows


def high_scores(cards: Iterable[Summary], game: str, limit: int) -> list[HighScore]:
    """Best first; of equal totals, the one reached first."""
    eligible = [
        (-card.total, card.finished_at, card)
        for card in cards
        if card.game == game and card.finished_at is not None and card.default_rules
    ]
    return [
        HighScore(card.player, card.total, card.table, moment(at), card.rolled)
        for _, at, card in nsmallest(limit, eligible)
    ]
