"""Standings, high scores and statistics, worked out from summaries of cards."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from heapq import nsmallest
from typing import NamedTuple

from scorecards.games import names, turns
from scorecards.games.history import moment
from scorecards.games.summary import Summary
from scorecards.games.turns import Seats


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


class Stat(NamedTuple):
    player: str
    game: str
    played: int
    wins: int
    mean: float | None  # Of the games under the default rules, as is the best.
    best: int | None


class BotStat(Stat):
    """The row of a computer opponent."""

    __slots__ = ()


class Result(NamedTuple):
    """How one player did in one finished game."""

    seat: Summary
    day: date
    won: bool


def day_of(seats: Seats) -> date:
    """The local date on which a game began."""
    return date.fromtimestamp(seats[0].made_at)


def winners(seats: Seats) -> tuple[str, ...]:
    """Those for whom the game counts as a win. One that was played alone has none."""
    return turns.status(seats).winners if sum(seat.turns > 0 for seat in seats) > 1 else ()


def standings(seats: Seats) -> list[Standing]:
    """Best first. Equal totals share a rank. In a game that is over, all are finished."""
    is_over = turns.status(seats).finished
    ranks: dict[int, int] = {}
    return [
        Standing(
            ranks.setdefault(seat.total, place),
            seat.player,
            seat.total,
            is_over or seat.finished_at is not None,
            seat.game,
        )
        for place, seat in enumerate(sorted(seats, key=lambda seat: -seat.total), 1)
    ]


def high_scores(cards: Sequence[Summary], game: str, limit: int) -> list[HighScore]:
    """Best first; of equal totals, the one reached first. Bots have no place here."""
    given_up = {card.table for card in cards if card.is_ended and card.game == game}
    eligible = [
        card
        for card in cards
        if card.game == game
        and card.finished_at is not None
        and card.default_rules
        and not (card.bot or card.table in given_up)
    ]
    return [
        HighScore(c.player, c.total, c.table, moment(c.finished_at or 0), c.rolled, c.hinted)
        for c in nsmallest(limit, eligible, key=lambda card: (-card.total, card.finished_at))
    ]


def by_player(games: Iterable[Seats], since: date | None = None) -> list[list[Result]]:
    """Each player's results in each game, in the order given. A bot is no namesake of a person."""
    found: dict[object, list[Result]] = {}
    for seats in games:
        day, won = day_of(seats), winners(seats)
        if turns.status(seats).winners and day >= (since or day):
            for seat in turns.contenders(seats):
                own = found.setdefault((names.key(seat.player), seat.bot, seat.game), [])
                own.append(Result(seat, day, seat.player in won))
    return list(found.values())


def stats(games: Iterable[Seats], since: date | None = None) -> list[Stat]:
    return [row for row, _ in ranked(games, since)]


def ranked(games: Iterable[Seats], since: date | None = None) -> list[tuple[Stat, list[Result]]]:
    """Most wins first. `games` are oldest first, so that a player has their newest spelling."""
    rows = [(stat_of(own), own) for own in by_player(games, since)]
    return sorted(rows, key=lambda r: (r[0].game, -r[0].wins, -(r[0].mean or 0), r[0].player))


def stat_of(own: list[Result]) -> Stat:
    newest, wins = own[-1].seat, sum(result.won for result in own)
    totals = [result.seat.total for result in own if result.seat.default_rules]
    mean, best = (sum(totals) / len(totals), max(totals)) if totals else (None, None)
    return (BotStat if newest.bot else Stat)(newest.player, newest.game, len(own), wins, mean, best)
