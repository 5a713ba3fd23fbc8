"""One look at a table: all that a screen draws."""

import warnings
from contextlib import suppress
from typing import NamedTuple

from scorecards import Card, DamagedCardWarning, Sheet, Table, UnknownCard, turns
from scorecards.bots.position import Position, position_of
from scorecards.rankings import Summary
from scorecards.rows import Row, rows
from scorecards.sheet import Turn
from scorecards.turns import Status


class View(NamedTuple):
    seats: list[Summary]
    cards: list[Card]  # One for each seat, as are the sheets.
    sheets: list[Sheet]
    turns: list[Turn]
    rows: list[Row]
    status: Status
    damage: str  # Why a card is left out.

    @property
    def up(self) -> int | None:
        """The seat whose turn it is."""
        players = [seat.player for seat in self.seats]
        return None if self.status.next is None else players.index(self.status.next)

    def position(self, seat: int) -> Position:
        return position_of(self.cards[seat], self.sheets[seat], self.turns[seat], self.seats)

    def is_like(self, other: "View") -> bool:
        return self._game() == other._game()

    def _game(self) -> "View":
        """Without the cards, whose proxies are new at each look, or hints, which are no moves."""
        return self._replace(cards=[], seats=[seat._replace(hinted=False) for seat in self.seats])


def look(table: Table, game: str, rolled: bool) -> View:
    for _ in range(3):
        with suppress(UnknownCard):  # A card was removed or renamed while they were read.
            return _look(table, game, rolled)
    return _look(table, game, rolled)


def _look(table: Table, game: str, rolled: bool) -> View:
    with warnings.catch_warnings(record=True, action="always") as caught:
        seats, found = table.seats(game), {card.player: card for card in table.cards()}
    if not seats or any(seat.player not in found for seat in seats):
        raise UnknownCard(f"the {game} cards at table {table.name!r} were removed")
    cards = [found[seat.player] for seat in seats]
    sheets = [card.sheet() for card in cards]
    under_way = [card.turn() for card in cards]
    lines = rows(list(zip(cards, sheets, strict=True)))
    damage = next((str(w.message) for w in caught or () if w.category is DamagedCardWarning), "")
    return View(seats, cards, sheets, under_way, lines, turns.status(seats, rolled), damage)
