"""One look at a table: all that a front end draws. It is read from the logs, and starts nothing."""

from datetime import date
from typing import Any, NamedTuple

from scorecards.bots.position import Position, position_of
from scorecards.errors import UnknownCard
from scorecards.games import GAMES, names, results, turns
from scorecards.games.box_card import Boxes
from scorecards.games.dice import Dice, DiceInput, read_dice
from scorecards.games.heading import Heading
from scorecards.games.history import Entry, entry_of
from scorecards.games.sheet import Event, Score, Sheet, Turn
from scorecards.games.summary import Summary, Timeline
from scorecards.games.turns import Status
from scorecards.servers.table import Expected
from scorecards.table import Table


class CardView(Heading):
    """A card as its log had it. It is read like a `Card`, by the coach too."""

    def __init__(self, timeline: Timeline) -> None:
        opening, self.timeline, self._scores = timeline.opening, timeline, timeline.card.scores
        super().__init__(opening, tuple(timeline.card.names))
        self.identity = self.names[0], timeline.made_at  # The same in every look.

    def sheet(self) -> Sheet:
        return self._scores.sheet()

    def turn(self) -> Turn:
        return self._scores.turn()

    def options(self, dice: DiceInput | None = None) -> dict[str, int]:
        return self._scores.options(None if dice is None else read_dice(dice))

    def correction(self, where: str | int, points: int | None, dice: Dice | None) -> Event:
        """What correcting this box, or this turn of Greed, would write. The card may refuse."""
        scores: Any = self._scores  # Each kind of card takes its own kind of `where`.
        event: Event = scores.correct(where, points, dice, reversed(self.moves()))
        return event

    def scores(self) -> list[Score]:
        """Those that stand, oldest first."""
        return list(map(Score.of, self.timeline.scores()))

    def turns(self) -> list[int]:
        return [score["points"] for score in self.timeline.scores()]

    def legal_points(self, box: str) -> tuple[int, ...]:
        """What may be written in a box without dice: now, or in place of the score that it has."""
        assert isinstance(self._scores, Boxes)
        return self._scores.legal_points(box)

    def moves(self) -> list[Event]:
        return [move.event for move in self.timeline.moves]

    def history(self) -> list[Entry]:
        return [entry_of(move.event, move.time) for move in self.timeline.moves]


class View(NamedTuple):
    """One game. A player is known by the number of their seat in these lists."""

    seats: list[Summary]
    cards: list[CardView]
    sheets: list[Sheet]
    turns: list[Turn]
    status: Status
    damage: list[str]  # Why cards at its table are left out.
    rolled: bool | None  # The kind of dice of the one who looks, if they have one.

    @property
    def table(self) -> str:
        return self.cards[0].table

    @property
    def game(self) -> str:
        return self.cards[0].game

    @property
    def since(self) -> str:
        """What tells its table from another of that name."""
        return str(self.cards[0].timeline.opening["table_since"])

    @property
    def day(self) -> date:
        return results.day_of(self.seats)

    @property
    def up(self) -> int | None:
        """The seat whose turn it is."""
        return None if self.status.next is None else self.seat_of(self.status.next)

    def seat_of(self, player: str) -> int:
        """By a present or an earlier name."""
        for seat, card in enumerate(self.cards):
            if names.key(player) in map(names.key, card.names):
                return seat
        raise UnknownCard(f"{player} is no longer at table {self.table!r}")

    def may_score(self, seat: int) -> bool:
        """Whether this player has a turn left, with these dice."""
        own = self.seats[seat]
        is_in = not (own.has_left or turns.is_ended(self.seats))
        return (
            is_in and turns.plays_with(own, self.rolled) and turns.has_turns_left(own, self.seats)
        )

    def may_correct(self, seat: int) -> bool:
        return not (self.seats[seat].rolled or turns.is_ended(self.seats))

    @property
    def may_roll(self) -> bool:
        """Whether any of its cards could roll its own dice. A tally cannot."""
        is_game = bool(self.cards[0].target or GAMES[self.game].boxes)
        return is_game and any(turns.plays_with(seat, True) for seat in self.seats)

    def as_seen(self, seat: int) -> Expected:
        """For a move that is to be refused if this player's card has changed since."""
        return {"moves": self.seats[seat].moves}

    def position(self, seat: int) -> Position:
        return position_of(self.cards[seat].timeline, self.seats)

    def history(self) -> list[tuple[str, Entry]]:
        """Every move, with its player, oldest first."""
        entries = [(card.player, entry) for card in self.cards for entry in card.history()]
        return sorted(entries, key=lambda pair: pair[1].time)

    def is_like(self, other: "View") -> bool:
        """But for hints, which are no moves."""
        ours, theirs = ([s._replace(hinted=False) for s in view.seats] for view in (self, other))
        return (ours, self.sheets, self.damage) == (theirs, other.sheets, other.damage)


def look(table: Table, game: str | None = None, rolled: bool | None = None) -> View:
    """By default at the game of the table's first card."""
    views, damage = look_at_all(table, rolled)
    for view in views:
        if game in (None, view.game):
            return view
    what = f"{game} cards" if game and views else "cards"
    why = f": {damage[0]}; see scorecards repair" if damage else ""
    raise UnknownCard(f"the table {table.name!r} has no {what} left{why}")


def look_at_all(table: Table, rolled: bool | None = None) -> tuple[list[View], list[str]]:
    """Each game at a table, of which there is nearly always one; and why cards are left out."""
    timelines, damage = table.keeper.catalog.timelines(table.name)
    games: dict[str, list[CardView]] = {}
    for card in map(CardView, timelines):
        games.setdefault(card.game, []).append(card)
    views = []
    for cards in games.values():
        seats = [card.timeline.summary(has_unread_rival=bool(damage)) for card in cards]
        sheets, under_way = [card.sheet() for card in cards], [card.turn() for card in cards]
        views.append(
            View(seats, cards, sheets, under_way, turns.status(seats, rolled), damage, rolled)
        )
    return views, damage
