"""`Table`: the proxy to one sitting. It reads from the cards' logs, and moves by its server."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from scorecards.bots.position import Position, Step, position_of
from scorecards.card import Card
from scorecards.errors import CardExists, InvalidScore, MovedOn, ScorecardError, UnknownCard, shown
from scorecards.games import GAMES, names, turns
from scorecards.games.dice import Dice, DiceInput, read_dice, read_points
from scorecards.games.game import Game
from scorecards.games.sheet import Score
from scorecards.games.summary import Summary
from scorecards.games.turns import Status
from scorecards.servers.children import child_name
from scorecards.servers.table import Expected
from scorecards.servers.table_link import TableLink
from scorecards.store.catalog import Catalog
from scorecards.store.following import stamps
from scorecards.store.reading import read_opening, read_timeline
from supervisor import logs
from supervisor.errors import SupervisorError, suggestion
from supervisor.tree import Tree

_LOOK_EVERY = 0.1  # For what does not come through the table: a card's own writes, and removals.


class Keeper(Protocol):
    """What a table needs of its `Scorekeeper`."""

    tree: Tree

    @property
    def catalog(self) -> Catalog: ...
    def check_directory(self) -> None: ...
    def cards(self, table: str | None = None) -> list[Card]: ...
    def table(self, name: str | None = None) -> Table: ...


class _Seated(NamedTuple):
    card: str  # The id of its log.
    player: str
    game: Game
    bot: str | None


class Table:
    """One sitting, whichever process serves it. Threads may share it.

    A move with `expected`, fields of the player's seat, is refused unless they are still so.
    `by` names who makes it, for the record.
    """

    def __init__(self, keeper: Keeper, name: str, link: TableLink) -> None:
        self.keeper, self.name, self._link = keeper, name, link

    def __repr__(self) -> str:
        return f"<table {self.name!r}>"

    def __supervised__(self) -> Any:
        """What stands for this table in `supervisor.testing`."""
        return self._link.proxy

    @property
    def pid(self) -> int:
        """The process that serves the table now, started if need be."""
        return self._link.tree.pid(self._link.proxy)

    @property
    def log_path(self) -> Path:
        return self.keeper.catalog.table_log(self.name)

    def cards(self) -> list[Card]:
        """In the order of the seats, with those who have left."""
        return self.keeper.cards(self.name)

    def card(self, player: str) -> Card:
        """By a present or an earlier name. Accents may be left out, where only one name fits."""
        player = names.read_name(player, "player")
        cards, catalog = self.cards(), self.keeper.catalog
        # This raises if their log is damaged, which is not to be taken for having no card.
        read_opening(catalog.log(self.name, player))
        if len(found := names.matching(player, {card: card.names for card in cards})) == 1:
            return found[0]
        if found:
            raise UnknownCard(f"{player} could be {' or '.join(card.player for card in found)}")
        for other in catalog.lately_seated(but=self.name):
            if names.matching(player, {0: other.names}):
                hint = f", but has one at table {other.opening['table']!r}"
                break
        else:
            seated = [card.player for card in cards]
            hint = suggestion(player, seated) or f"; there are {', '.join(seated)}" * bool(seated)
        raise UnknownCard(f"{player} has no card at table {self.name!r}{hint}")

    def seats(self, game: str | None = None) -> list[Summary]:
        """What the logs say of each card of one game: by default, of the first card's."""
        games = turns.by_game(self.keeper.catalog.summaries(self.name))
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
        expected: Expected | None = None,
        by: str | None = None,
    ) -> int:
        """As on a card, in turn or not, but only for a player who has a turn left."""
        seat = self._human(player)
        box, score = seat.game.find_box(category), _read_score(points, dice)
        return int(
            self._link.call(
                "register", seat.card, box, *score, _read_expected(expected), _read_by(by)
            )
        )

    def roll(self, player: str, hold: DiceInput = (), *, expected: Expected | None = None) -> Dice:
        card, held = self._human(player).card, read_dice(hold, range(6))
        return tuple(self._link.call("roll", card, held, _read_expected(expected)))

    def correct(
        self,
        player: str,
        category: str | None = None,
        points: int | None = None,
        *,
        dice: DiceInput | None = None,
        turn: int | None = None,
        expected: Expected | None = None,
        by: str | None = None,
    ) -> int:
        """Replace a typed score where it stands: in a box, or in Greed the turn of this number.

        All follows as if it had been entered so at first. Returns the points, as `register` does.
        """
        seat = self._find(player, thoroughly=True)
        if seat.game.boxes and turn is not None:
            raise InvalidScore(f"a score in {seat.game.name} is corrected by its box, not its turn")
        where = seat.game.find_box(category) or _read_turn(turn)
        score = _read_score(points, dice)
        return int(
            self._link.call(
                "correct", seat.card, where, *score, _read_expected(expected), _read_by(by)
            )
        )

    def undo(
        self,
        player: str | None = None,
        category: str | None = None,
        *,
        expected: Expected | None = None,
        by: str | None = None,
    ) -> Score:
        """Take back the table's last score, a player's last, or the one in a box."""
        if player is None:
            if category is not None:
                raise ScorecardError("to undo a box, name its player")
            return self._undo_last(by)[1]
        seat = self._find(player, thoroughly=True)
        box = None if category is None else seat.game.find_box(category)
        return Score.of(
            self._link.call("undo", seat.card, box, _read_expected(expected), _read_by(by))[1]
        )

    def undo_last(self) -> tuple[Card, Score]:
        """Take back the newest score that stands, and say whose it was."""
        before = self.cards()  # It may be removed as soon as this is done.
        undone, score = self._undo_last()
        found = [card for card in before if card._id == undone]
        return (found or [card for card in self.cards() if card._id == undone])[0], score

    def move_bot(self, player: str, position: Position, step: Step) -> bool:
        """Take a step that was chosen in this position, unless the game has moved on since.

        Returns whether it was taken. Of two programs that try the same step, one succeeds.
        """
        seat = self._find(player)
        if not seat.bot:
            raise ScorecardError(f"{seat.player} is no bot")
        cards = self.keeper.catalog.timelines(self.name)[0]
        seats = turns.by_game(card.summary() for card in cards).get(seat.game.name, [])
        own = next((card for card in cards if card.card.names[-1] == seat.player), None)
        is_up = own and turns.status(seats, rolled=True).next == seat.player
        if own is None or not is_up or position_of(own, seats) != position:
            return False
        move = ("register", step.box, None, None) if step.scores else ("roll", step.hold)
        try:
            self._link.call(move[0], seat.card, *move[1:], {"moves": len(own.moves)})
        except MovedOn:
            return False
        return True

    def join(self, player: str) -> Card:
        """Seat a new player, or bring back one who has left."""
        return self.join_all([player])[0]

    def join_all(self, players: Iterable[str]) -> list[Card]:
        """If one of them is at the table already, none is seated."""
        players = names.read_players(players)
        for player in players:  # A damaged card is not to be met once others are seated.
            read_timeline(self.keeper.catalog.log(self.name, player))
        self._change("join", players)
        return [self.card(player) for player in players]

    def leave(self, player: str) -> Card:
        """They keep their column, get no turns, cannot win, and do not hold up the end."""
        self._link.call("leave", self._find(player).card)
        return self.card(player)

    def rename(self, player: str, name: str, *, everywhere: bool = False) -> Card:
        """They keep scores, history and seat. The old name stays taken at this table."""
        name = names.read_name(name, "player")
        if everywhere:  # Here last, so that one who is interrupted can give the same order again.
            self._rename_elsewhere(self._namesakes(player, name), name)
        self._link.call("rename", self._find(player).card, name)
        return self.card(name)

    def end(self) -> None:
        """Give an unfinished game up. It then takes no move, and is in no statistics."""
        self._change("end")

    def rematch(self, *newcomers: str) -> Table:
        """A new table with the same game, rules and remaining players. The next seat begins.

        If the newest table is that rematch already, and is not over, it is the one.
        """
        players = names.read_players(newcomers) if newcomers else []
        return self.keeper.table(self._change("rematch", players))

    async def changes(self) -> AsyncGenerator[None, None]:
        """Yields at once, and then after each change at the table, from whichever program."""
        import asyncio  # A program that only keeps score never loads it.

        async def listen() -> None:
            async for _ in self._link.moves():
                has_moved.set()

        has_moved, seen = asyncio.Event(), None
        listener, loop = asyncio.create_task(listen()), asyncio.get_running_loop()
        try:
            while True:
                has_moved.clear()
                if (now := stamps(self.keeper.catalog.folder(self.name))) != seen:
                    seen = now
                    yield
                timer = loop.call_later(_LOOK_EVERY, has_moved.set)
                await has_moved.wait()
                timer.cancel()
        finally:
            listener.cancel()

    def _change(self, method: str, *args: Any) -> Any:
        self._catch_up(thoroughly=True)
        return self._link.call(method, *args)

    def _undo_last(self, by: str | None = None) -> tuple[str, Score]:
        card, event = self._change("undo", None, None, {}, _read_by(by))
        return card, Score.of(event)

    def _catch_up(self, thoroughly: bool) -> Any:
        self.keeper.check_directory()
        return self._link.catch_up(thoroughly)

    def _find(self, player: str, thoroughly: bool = False) -> _Seated:
        player = names.read_name(player, "player")
        roster, damage = self._catch_up(thoroughly)
        found = names.matching(player, {card: own[2:] for card, own in roster.items()})
        if len(found) != 1 or damage:  # The files tell why not, or whether a damaged card is meant.
            card = self.card(player)
            roster, damage = self._link.catch_up()
            card._check_is_seated(roster, damage)
            found = [card._id]
        game, bot, *_, present_name = roster[found[0]]
        return _Seated(found[0], present_name, GAMES[game], bot)

    def _human(self, player: str) -> _Seated:
        if (seat := self._find(player)).bot:
            raise ScorecardError(f"{seat.player} is a bot, and moves by itself")
        return seat

    def _rename_elsewhere(self, seats: list[Summary], name: str) -> None:
        for table in self.name, *(seat.table for seat in seats):
            with suppress(FileNotFoundError):  # Damage must stop this before it has begun.
                deque(logs.Reader(self.keeper.catalog.table_log(table)), 0)
        for done, seat in enumerate(seats):
            try:
                self.keeper.table(seat.table).rename(seat.player, name)
            except (ScorecardError, SupervisorError) as error:
                if not done:
                    raise
                halfway = SupervisorError(
                    f"{seat.player} is renamed at only some tables, so give the same order again "
                    f"once this is mended: {error}"
                )
                halfway.maybe_applied = True
                raise halfway from error
            for whose in "", seat.names[0]:  # There may be hundreds, and all are done with.
                self.keeper.tree.sleep_child(child_name(seat.table, whose))

    def _namesakes(self, player: str, name: str) -> list[Summary]:
        """This player's seats at other tables. Raises if the new name is another's at any."""
        card, new = self.card(player), names.key(name)
        old = names.key(names.matching(player, {own: [own] for own in card.names})[-1])
        if old == new:  # Only the accents were left out, so it is that spelling which is to go.
            old = names.key(player)
        tables: dict[str, list[Summary]] = {}
        for seat in self.keeper.catalog.summaries():
            tables.setdefault(names.key(seat.table), []).append(seat)
        found, here = [], names.key(self.name)
        for table, seats in tables.items():
            wanted = names.key(card.player) if table == here else old
            own = [s for s in seats if names.key(s.player) == wanted and s.bot == card.bot]
            for other in seats if own else ():
                if other not in own and new in map(names.key, other.names):
                    raise CardExists(
                        f"{own[0].player} and {other.player} both sat at table {other.table!r}, "
                        f"so they cannot both be {name}; rename one of them there first"
                    )
            found += [seat for seat in own if table != here and seat.player != name]
        return found


def _read_score(points: object, dice: object) -> tuple[int | None, Dice | None]:
    given = None if points is None else read_points(points)
    return given, None if dice is None else read_dice(dice)


def _read_expected(expected: object) -> Expected:
    if expected is None:
        return {}
    if not (isinstance(expected, dict) and expected.keys() <= {"turns", "moves"}):
        raise ScorecardError(f'expected is a dict of "turns" or "moves", not {shown(expected)}')
    return {field: read_points(count) for field, count in expected.items()}


def _read_by(by: object) -> str | None:
    return None if by is None else names.read_name(by, "player")


def _read_turn(turn: object) -> int:
    if isinstance(turn, bool) or not isinstance(turn, int) or not 0 < turn < 1 << 31:
        given = "" if turn is None else f", not {shown(turn)}"
        raise InvalidScore(f"give the number of the turn to correct, from 1{given}")
    return int(turn)
