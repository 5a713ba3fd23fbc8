"""Standings and high scores, worked out from summaries of cards."""

from collections.abc import Container, Iterable
from datetime import datetime
from heapq import nsmallest
from typing import NamedTuple

from scorecards.history import moment


class Summary(NamedTuple):
    """What a card's log comes to."""

    player: str
    table: str
    game: str
    total: int
    finished_at: float | None
    rolled: bool
    default_rules: bool
    made_at: float
    turns: int
    scored_at: float | None  # Of the newest score that stands.
    reached_at: float | None  # When its total reached the target.
    has_left: bool
    is_in_turn: bool  # Dice are rolled, and not yet scored.
    bot: str | None = None  # Its level.
    hinted: bool = False
    has_unread_rival: bool = False  # Another log at its table is damaged.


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
    hinted: bool = False


def standings(games: dict[str, list[Summary]], over: Container[str] = ()) -> list[Standing]:
    """Each game apart. Equal totals share a rank. In a game that is `over`, all are finished."""
    rows = []
    for game, rivals in games.items():
        ranks: dict[int, int] = {}
        for place, card in enumerate(sorted(rivals, key=lambda card: -card.total), 1):
            rank = ranks.setdefault(card.total, place)
            finished = card.finished_at is not None or game in over
            rows.append(Standing(rank, card.player, card.total, finished, game))
    return rows


def high_scores(cards: Iterable[Summary], game: str, limit: int) -> list[HighScore]:
    """Best first; of equal totals, the one reached first. Bots have no place here."""
    eligible = [
        (-card.total, card.finished_at, card)
        for card in cards
        if card.game == game
        and card.finished_at is not None
        and card.default_rules
        and not card.bot
    ]
    return [
        HighScore(card.player, card.total, card.table, moment(at), card.rolled, card.hinted)
        for _, at, card in nsmallest(limit, eligible)
    ]
