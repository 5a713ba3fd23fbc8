"""`Table`: the one home of seats, turns, undo and a game's end. `turns` makes its decisions."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Protocol

from scorecards import names, turns
from scorecards.bots.position import Position, Step, position_of
from scorecards.card import Card
from scorecards.catalog import Catalog, read_opening
from scorecards.dice import Dice, DiceInput
from scorecards.errors import CardExists, ScorecardError, UnknownCard
from scorecards.rankings import Summary
from scorecards.sheet import Score
from scorecards.turns import Status
from supervisor.errors import suggestion

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

_NEW_PLAYERS = 2.0  # Seconds between two looks for them. They have no card yet to wait on.


class Keeper(Protocol):
    """What a table needs of its `Scorekeeper`."""

    @property
    def _catalog(self) -> Catalog: ...
    def cards(self, table: str | None = None) -> list[Card]: ...
    def _make_card(self, player: str, table: str, rules: Any, exist_ok: bool) -> Card: ...
    def _make_table(
        self, players: Mapping[str, str | None], name: str | None, rules: Any
    ) -> Table: ...


class Table:
    """One sitting. It holds no state: each answer comes from the cards' logs as they are now."""

    def __init__(self, keeper: Keeper, name: str) -> None:
        self._keeper, self.name = keeper, name

    def __repr__(self) -> str:
        return f"<table {self.name!r}>"

    def cards(self) -> list[Card]:
        """In the order of the seats, with those who have left."""
        return self._keeper.cards(self.name)

    def card(self, player: str) -> Card:
        """By a present or an earlier name. Accents may be left out, where only one name fits."""
        player, cards = names.read_name(player, "player"), self.cards()
        # This raises if their log is damaged, which is not to be taken for having no card.
        read_opening(self._keeper._catalog.log(self.name, player))
        if len(found := names.matching(player, {card: card.names for card in cards})) == 1:
            return found[0]
        if found:
            raise UnknownCard(f"{player} could be {' or '.join(card.player for card in found)}")
        if elsewhere := self._keeper._catalog.newest_table_of(player, but=self.name):
            hint = f", but has one at table {elsewhere!r}"
        else:
            seated = [card.player for card in cards]
            hint = suggestion(player, seated) or f"; there are {', '.join(seated)}" * bool(seated)
        raise UnknownCard(f"{player} has no card at table {self.name!r}{hint}")

    def seats(self, game: str | None = None) -> list[Summary]:
        """What the logs say of each card of one game: by default, of the first card's."""
        games = turns.by_game(self._keeper._catalog.summaries(self.name))
        if not games:
            raise UnknownCard(f"the table {self.name!r} has no cards left")
        return games.get(game, []) if game else next(iter(games.values()))

    def status(self, game: str | None = None) -> Status:
        return turns.status(self.seats(game))

    def register(
        self,
        player: str,
        category: str | None = None,
        points: int | None = None,
        *,
        dice: DiceInput | None = None,
    ) -> int:
        """As on a card, in turn or not, but only for a player who has a turn left."""
        with self._turn_of(player) as card:
            return card.register(category, points, dice=dice)

    def roll(self, player: str, hold: DiceInput = ()) -> Dice:
        with self._turn_of(player) as card:
            return card.roll(hold)

    def move_bot(self, player: str, position: Position, step: Step) -> bool:
        """Take a step that was chosen in this position, unless the game has moved on since.

        Returns whether it was taken. Of two programs that try the same step, one succeeds.
        """
        with self._keeper._catalog.seating():
            card = self.card(player)
            if not card.bot:
                raise ScorecardError(f"{card.player} is no bot")
            seats = self.seats(card.game)
            if turns.status(seats, rolled=True).next != card.player:
                return False
            if position_of(card, card.sheet(), card.turn(), seats) != position:
                return False
            if step.scores:
                card.register(step.box)
            else:
                card.roll(step.hold)
            return True

    def undo(self, player: str | None = None, category: str | None = None) -> Score:
        """Take back the table's last score, a player's last, or the one in a box."""
        if player is None:
            if category is not None:
                raise ScorecardError("to undo a box, name its player")
            return self.undo_last()[1]
        with self._keeper._catalog.seating():
            return self._undo(self.card(player), category)

    def undo_last(self) -> tuple[Card, Score]:
        """Take back the newest score that stands, and say whose it was."""
        with self._keeper._catalog.seating():
            seats = self._keeper._catalog.summaries(self.name)
            if any(seat.has_unread_rival for seat in seats):
                raise ScorecardError("a card is left out and may have scored last; name a player")
            last = max(seats, key=lambda seat: seat.scored_at or 0.0, default=None)
            if last is None or not last.scored_at:
                raise ScorecardError(f"there is no score to undo at table {self.name!r}")
            card = self.card(last.player)
            return card, self._undo(card, None)

    def join(self, player: str) -> Card:
        """Seat a new player, or bring back one who has left."""
        return self.join_all([player])[0]

    def join_all(self, players: Iterable[str]) -> list[Card]:
        """If one of them is at the table already, none is seated."""
        players, keeper = names.read_players(players), self._keeper
        with keeper._catalog.seating():
            owners, rules = list(map(self._owner_of, players)), self._rules()
            gone = turns.leavers(keeper._catalog.summaries(self.name))
            for player in (p for p, card in zip(players, owners, strict=True) if card is None):
                if alike := names.matching(player, {name: [name] for name in gone}):
                    raise CardExists(
                        f"{player} could be a new player, or {alike[0]}, who has left; "
                        "spell it so, or give the new player another name"
                    )
            for card in filter(None, owners):
                if card.player not in gone:
                    raise CardExists(f"{card.player} is already at table {self.name!r}")
            for card in filter(None, owners):
                card._set_left(False)
            return [
                card or keeper._make_card(player, self.name, rules, exist_ok=False)
                for player, card in zip(players, owners, strict=True)
            ]

    def leave(self, player: str) -> Card:
        """They keep their column, get no turns, cannot win, and do not hold up the end."""
        card = self.card(player)
        if not card._set_left(True):
            raise ScorecardError(f"{card.player} has already left table {self.name!r}")
        return card

    def rename(self, player: str, name: str) -> Card:
        """They keep scores, history and seat. The old name stays taken at this table."""
        name = names.read_name(name, "player")
        with self._keeper._catalog.seating():
            card, owner = self.card(player), self._owner_of(name)
            if owner is not None and owner.log_path != card.log_path:
                raise CardExists(
                    f"the name {name} is taken at table {self.name!r}, by {owner.player}"
                )
            card._rename(name)
            return self.card(name)

    def rematch(self) -> Table:
        """A new table with the same game, rules and remaining players. The next seat begins.

        If the newest table is that rematch already, and is not over, it is the one.
        """
        seats, catalog = self.seats(), self._keeper._catalog
        if seats[0].has_unread_rival:
            raise ScorecardError("a rematch would lose the player whose card is left out")
        if not (players := turns.rematch_order(seats)):
            raise ScorecardError(f"everybody has left table {self.name!r}")
        rolled = any(s.rolled for s in seats) and all(turns.plays_with(s, True) for s in seats)
        levels = {seat.player: seat.bot for seat in seats}
        seated = {player: levels[player] for player in players}
        rolled = rolled or any(seated.values())
        newest, rules = Table(self._keeper, catalog.tables()[-1]), self._rules()
        if names.key(newest.name) != names.key(self.name) and newest._rules() == rules:
            theirs = newest.seats()
            there = [(seat.player, seat.bot, seat.rolled) for seat in theirs]
            wanted = [(player, level, rolled) for player, level in seated.items()]
            if there == wanted and not turns.status(theirs).finished:
                return newest
        return self._keeper._make_table(seated, None, rules | ({"rolled": True} if rolled else {}))

    async def changes(self) -> AsyncIterator[None]:
        """Yields at once, and then after each change at the table, from whichever program."""
        import asyncio  # A program that only keeps score never loads it.

        known: dict[object, Card] = {}
        seen: dict[object, int | None] | None = None
        while True:
            known = {c._identity: known.get(c._identity, c) for c in self.cards()}
            now = {identity: await card._version() for identity, card in known.items()}
            if now != seen:
                seen = now
                yield
            waits = [asyncio.ensure_future(asyncio.sleep(_NEW_PLAYERS))]
            waits += [
                asyncio.ensure_future(card._await_change(version, 2 * _NEW_PLAYERS))
                for identity, card in known.items()
                if (version := now[identity]) is not None
            ]
            try:
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for wait in waits:
                    wait.cancel()

    def _undo(self, card: Card, category: str | None) -> Score:
        if card.bot:
            raise ScorecardError(f"too late to undo: {card.player} is a bot, and its scores stand")
        seats = self.seats(card.game)
        for seat in seats:
            if seat.player == card.player and (refusal := turns.undo_refusal(seat, seats)):
                raise ScorecardError(refusal)
        return card.undo(category)

    def _owner_of(self, name: str) -> Card | None:
        key = names.key(name)
        return next((card for card in self.cards() if key in map(names.key, card.names)), None)

    def _rules(self) -> dict[str, Any]:
        if not (cards := self.cards()):
            raise UnknownCard(f"the table {self.name!r} has no cards left")
        return cards[0]._rules

    @contextmanager
    def _turn_of(self, player: str) -> Iterator[Card]:
        card = self.card(player)
        if card.bot:
            raise ScorecardError(f"{card.player} is a bot, and moves by itself in scorecards play")
        # A box card knows its own end. In Greed that depends on the others, which must stand still.
        lock: AbstractContextManager[None] = (
            self._keeper._catalog.seating() if card.target else nullcontext()
        )
        with lock:
            seats = self.seats(card.game)
            for seat in seats:
                if seat.player == card.player:
                    _check_turn(seat, seats)
            yield card


def _check_turn(seat: Summary, seats: list[Summary]) -> None:
    if seat.has_left:
        raise ScorecardError(f"{seat.player} has left table {seat.table!r}; join brings them back")
    if seat.finished_at is None and not turns.has_turns_left(seat, seats):
        is_over = turns.status(seats).finished
        raise ScorecardError(
            f"the game at table {seat.table!r} is over"
            if is_over
            else f"{seat.player} has had their last turn"
        )
