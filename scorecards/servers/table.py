"""The server that a table's process runs. It takes one move at a time, and gives each its place.

Scores are in the cards' logs alone. The table's state is its order, and a summary of each card as
it last saw it. A move is decided from that state, so that a rerun after a kill decides the same,
and is made by an inner call to the card. Only then does the table look at the cards' logs again.
"""

from collections import ChainMap
from collections.abc import Callable, Collection
from functools import lru_cache
from math import floor
from typing import Any, TypeVar

from scorecards.errors import CardExists, MovedOn, ScorecardError, UnknownCard, listing
from scorecards.games import names, turns
from scorecards.games.dice import Dice
from scorecards.games.greed_card import Turns
from scorecards.games.house_rules import rules_of
from scorecards.games.sheet import Event
from scorecards.games.summary import Summary, Timeline, place_of, seat_after
from scorecards.servers.card import CardServer
from scorecards.servers.children import card_proxy
from scorecards.store import new_tables
from scorecards.store.catalog import Catalog
from scorecards.store.following import Cards
from supervisor import logs
from supervisor.errors import LogGone
from supervisor.server import NotYet, Server, progress

T = TypeVar("T")
Expected = dict[str, Any]  # Fields of a card's `Summary`, as the one who moves has seen them.

Roster = dict[str, list[Any]]  # For each card: its game, its bot's level, and then its names.

_UNSEEN = Summary()
_card_proxy: Callable[..., CardServer] = lru_cache(256)(card_proxy)  # A proxy keeps its mailbox.


class TableServer(Server):
    """A card is named by the id of its log."""

    def __init__(self, name: str, card_class: type[CardServer]) -> None:
        self.name, self.card_class = name, card_class
        self.seats: dict[str, Summary] = {}
        # The game, player and place of each card's last roll, even once the card is gone.
        self.rolls: dict[str, tuple[str, str, float]] = {}
        self.places: dict[str, int] = {}  # Of moves made straight on a card, by their calls' ids.
        self.lapsed: set[float] = set()  # Kept places that have had no score after them.
        self.last_to_leave: str | None = None  # Whose leaving ended the game, if that came last.
        self.last_place = self.events = 0

    def on_start(self) -> None:
        self._catalog = Catalog(self.tree.directory)
        self._cards = Cards(self._catalog.folder(self.name))
        self._cards.read_on()
        self._is_behind = True  # Its state lacks some of what `_cards` has read.

    def catch_up(self, thoroughly: bool) -> tuple[Roster, list[str]]:
        """Take in what has not come through the table. Returns who sits there, and any damage.

        It is a call of its own, before each move, since a move must not depend on files.
        """
        # Reading its own log has the table notice an edit of it now, and not with a move half made.
        next(self.logged_events(), None)
        if thoroughly:  # An edit that keeps a log's size may not show otherwise.
            self._cards = Cards(self._catalog.folder(self.name))
        if (self._cards.read_on() or thoroughly or self._is_behind) and (
            changes := self._changes()
        ):
            self.emit({"type": "caught_up"} | changes)
        cards = {card: [seat.game, seat.bot, *seat.names] for card, seat in self.seats.items()}
        return cards, list(self._cards.damage.values())

    def register(
        self,
        card: str,
        box: str | None,
        points: int | None,
        dice: Dice | None,
        expected: Expected,
        by: str | None = None,
    ) -> int:
        seat, place = self._turn_of(card, expected)
        if place in seat.kept_places:
            self._check_the_end(card, seat.turns + 1, points, dice)
        more = _given(place=place, by=by)
        return self._move("register", card, lambda own: own.register(box, points, dice, more))

    def roll(self, card: str, hold: Dice, expected: Expected) -> list[int]:
        _, place = self._turn_of(card, expected)
        return self._move("roll", card, lambda own: own.roll(hold, {"place": place}))

    def undo(
        self, card: str | None, box: str | None, expected: Expected, by: str | None = None
    ) -> list[Any]:
        """With no card, the one that has the table's last score. Returns it and that score."""
        card = card or self._last_to_score()
        seat, seats = self._seat(card, expected)
        rolls = [
            roll[1:] for its, roll in self.rolls.items() if its != card and roll[0] == seat.game
        ]
        turns.check_undo(seat, seats, rolls)
        more = _given(keeps_place=seat.target and turns.keeps_place(seat, seats), by=by)
        return [card, self._move("undo", card, lambda own: own.undo(box, more))]

    def correct(
        self,
        card: str,
        where: str | int,
        points: int | None,
        dice: Dice | None,
        expected: Expected,
        by: str | None = None,
    ) -> int:
        seat, seats = self._seat(card, expected)
        turns.check_takes_moves(seat, seats)
        if isinstance(where, int) and 0 < where <= seat.turns and not seat.rolled:
            self._check_the_end(card, where, points, dice)
        return self._move(
            "correct", card, lambda own: own.correct(where, points, dice, _given(by=by))
        )

    def join(self, players: list[str]) -> None:
        seats, first = self._first_game()
        # One who ended the game by leaving may take that back, as any other slip.
        is_slip = [self._owner_of(player) for player in players] == [self.last_to_leave or ""]
        if ((status := turns.status(seats)).winners and not is_slip) or turns.is_ended(seats):
            raise ScorecardError(
                f"the game at table {first['table']!r} is {'over' if status.winners else 'ended'}; "
                f"a rematch can seat {listing(players)}"
            )
        turns.check_end_is_known(seats)
        returning = {player: self._leaver(player) for player in players}
        seat = max(other.seat for other in self.seats.values())
        for player, card in returning.items():
            if card is not None:
                self._ask(card, lambda own: own.set_left(False))
                continue
            own_rules = rules_of(first) | {"seat": (seat := seat_after(seat))}
            opening = new_tables.opening(player, first["table"], first["table_since"], own_rules)
            card_proxy(self.tree, self.card_class, self.name, player).open(opening, False)
        self._record("join")

    def leave(self, card: str) -> None:
        seat, seats = self._seat(card, {})
        if seat.has_left:
            raise ScorecardError(f"{seat.player} has already left table {seat.table!r}")
        self._ask(card, lambda own: own.set_left(True))
        self._record("leave", ends_the_game=turns.ends_by_leaving(seat, seats) and card)

    def rename(self, card: str, name: str) -> None:
        seat, _ = self._seat(card, {})
        if (owner := self._owner_of(name)) not in (None, card):
            raise CardExists(
                f"the name {name} is taken at table {seat.table!r}, by {self.seats[owner].player}"
            )
        self._move("rename", card, lambda own: own.rename(name))

    def end(self) -> None:
        seats, first = self._first_game()
        games = turns.by_game(self.seats.values())
        if not (unfinished := [game for game in games if not turns.status(games[game]).finished]):
            how = "was ended" if turns.is_ended(seats) else "is over"
            raise ScorecardError(f"the game at table {first['table']!r} {how}; start a rematch")
        for game in unfinished:
            turns.check_end_is_known(games[game])
        for card in [card for card, seat in self.seats.items() if seat.game in unfinished]:
            self._ask(card, lambda own: own.end())
        self._record("end")

    def rematch(self, newcomers: list[str]) -> str:
        """Returns the new table's name. It calls no card, so it may look at files."""
        seats, first = self._first_game()
        if seats[0].has_unread_rival:
            raise ScorecardError("a rematch would lose the player whose card is left out")
        players = {seat.player: seat.bot for seat in turns.rematch_order(seats)}
        for newcomer in newcomers:
            card = self._leaver(newcomer)
            players |= {self.seats[card].player: self.seats[card].bot} if card else {newcomer: None}
        if not players:
            raise ScorecardError(f"everybody has left table {first['table']!r}; name a newcomer")
        rolled = any(s.rolled for s in seats) and all(turns.plays_with(s, True) for s in seats)
        rules = rules_of(first) | ({"rolled": True} if rolled or any(players.values()) else {})
        # Making a table is a side effect. If a kill has this call run again, it must find that one.
        origin = " ".join(
            [f"{logs.read_id(self._catalog.table_log(self.name))}-{self.events}", *newcomers]
        )
        self._catalog.tables(lambda _: progress())
        made = new_tables.made_for(self._catalog, origin)
        if made and turns.status(self._catalog.summaries(made)).finished:
            made = None  # A repair of the table's log has made its count repeat.
        name = (
            made
            or self._newest_if_like(players, rules)
            or new_tables.create(self._catalog, None, players, rules | {"origin": origin})
        )
        self.emit({"type": "rematch", "table": name})
        return name

    def version(self, other_than: int | None = None, seconds: float = 0) -> int:
        """A number that grows with each move. It may be waited for."""
        if self.events == other_than:
            raise NotYet(seconds)
        return self.events

    def apply(self, event: Event) -> None:
        self.events += event["type"] != "caught_up"
        self.places.update(event.get("placed", ()))
        for card, news in event.get("cards", {}).items():
            if news is None:
                self.seats.pop(card, None)
                continue
            seat = self.seats[card] = self.seats.get(card, _UNSEEN)._replace(**news)
            if seat.last_roll:
                self.rolls[card] = seat.game, seat.player, seat.last_roll
            newest = max(seat.last_roll, seat.last_score, *seat.kept_places)
            self.last_place = max(self.last_place, floor(newest))
        self.lapsed |= turns.lapsed_places(self.seats.values())
        if event["type"] not in ("caught_up", "rename", "correct"):
            self.last_to_leave = event.get("ends_the_game")

    def snapshot(self) -> Any:
        seats = {card: list(seat) for card, seat in self.seats.items()}
        return [
            seats,
            self.rolls,
            self.places,
            self.lapsed,
            self.last_to_leave,
            self.last_place,
            self.events,
        ]

    def restore(self, state: Any) -> None:
        seats, self.rolls, self.places, self.lapsed, *rest = state
        self.last_to_leave, self.last_place, self.events = rest
        self.seats = {card: Summary(*fields) for card, fields in seats.items()}

    # Deciding

    def _seat(self, card: str, expected: Expected) -> tuple[Summary, list[Summary]]:
        """That card, and all of its game."""
        if (seat := self.seats.get(card)) is None:
            raise UnknownCard("this card is no longer at its table")
        seats = turns.by_game(self.seats.values())[seat.game]
        if any(getattr(seat, field) != value for field, value in expected.items()):
            raise MovedOn(f"{seat.player}'s card has changed meanwhile, so nothing was done")
        return seat, seats

    def _turn_of(self, card: str, expected: Expected) -> tuple[Summary, float]:
        """The card, and the place of its next move."""
        seat, seats = self._seat(card, expected)
        turns.check_turn(seat, seats)
        if seat.bot and expected and turns.status(seats, rolled=True).next != seat.player:
            raise MovedOn(f"it is no longer {seat.player}'s turn")
        kept = [place for place in seat.kept_places[-1:] if place not in self.lapsed]
        return seat, kept[0] if kept else self.last_place + 1

    def _last_to_score(self) -> str:
        seats, first = self._first_game()
        if seats[0].has_unread_rival:
            raise ScorecardError("a card is left out and may have scored last; name a player")
        last = max(self.seats, key=lambda card: self.seats[card].last_score)
        if not self.seats[last].turns:
            raise ScorecardError(f"there is no score to undo at table {first['table']!r}")
        return last

    def _check_the_end(self, card: str, turn: int, points: int | None, dice: Dice | None) -> None:
        """A Greed turn that is changed may end the game earlier, but not before a written turn.

        This needs every turn, so it reads the cards. A rerun passes as well: the change is there.
        """
        seat = self.seats[card]
        if (target := seat.target) is None or card not in self._cards.timelines:
            return
        timelines = {
            self.seats[other].player: timeline
            for other, timeline in self._cards.timelines.items()
            if other in self.seats and "target" in timeline.opening
        }
        before = {player: _turns(timeline) for player, timeline in timelines.items()}
        scores = timelines[seat.player].card.scores
        assert isinstance(scores, Turns)
        places = [place for place, _ in before[seat.player]] + list(seat.kept_places[-1:])
        changed = list(zip(places, scores.counted_with(turn, points, dice), strict=False))
        late = set(turns.past_the_end(before | {seat.player: changed}, target))
        if late := late.difference(turns.past_the_end(before, target)):
            named = [f"{player}'s turn {n}" for _, player, n in sorted(late, reverse=True)]
            raise ScorecardError(
                f"the game would then have ended before {listing(named)}; "
                f"undo {'those' if named[1:] else 'that'} first"
            )

    def _first_game(self) -> tuple[list[Summary], Event]:
        """Its seats, and the opening of the first."""
        timelines = self._cards.timelines
        if not (cards := [card for card in self.seats if card in timelines]):
            raise UnknownCard("this table has no cards left")
        first = min(cards, key=lambda card: self.seats[card].seat)
        return self._seat(first, {})[1], timelines[first].opening

    def _owner_of(self, name: str) -> Any:
        key = names.key(name)
        return next(
            (c for c, seat in self.seats.items() if key in map(names.key, seat.names)), None
        )

    def _leaver(self, player: str) -> str | None:
        """The card of the one of this name who has left, or None if the name is new here."""
        if (card := self._owner_of(player)) is None:
            gone = {name: [name] for name in turns.leavers(self.seats.values())}
            if alike := names.matching(player, gone):
                raise CardExists(
                    f"{player} could be a new player, or {alike[0]}, who has left; "
                    "spell it so, or give the new player another name"
                )
        elif not (seat := self.seats[card]).has_left:
            raise CardExists(f"{seat.player} is already at table {seat.table!r}")
        return str(card) if card else None

    def _newest_if_like(self, players: dict[str, str | None], rules: Event) -> str | None:
        """So that two who ask for a rematch get the same one."""
        newest = self._catalog.tables()[-1]
        first = self._catalog.any_opening(newest)
        if names.key(newest) == self.name or not first or rules_of(first) != rules:
            return None
        seats = next(iter(turns.by_game(self._catalog.summaries(newest)).values()), [])
        there = [(seat.player, seat.bot, seat.rolled) for seat in seats]
        wanted = [(player, level, "rolled" in rules) for player, level in players.items()]
        return newest if there == wanted and not turns.status(seats).finished else None

    # Acting, and seeing what came of it

    def _move(self, kind: str, card: str, move: Callable[[CardServer], T]) -> T:
        reply = self._ask(card, move)
        self._cards.read_on_in(card)
        is_only_news = not self._is_behind and card in self._cards.timelines
        self.emit({"type": kind} | self._changes(card if is_only_news else None))
        return reply

    def _ask(self, card: str, call: Callable[[CardServer], T]) -> T:
        seat = self.seats[card]
        try:
            return call(_card_proxy(self.tree, self.card_class, self.name, seat.names[0], card))
        except LogGone as error:
            if error.maybe_applied:  # The move may be in the trashed log, so it is no refusal.
                raise
            raise UnknownCard(f"the card of {seat.player} was removed") from None

    def _record(self, kind: str, **more: object) -> None:
        self._cards.read_on()
        self.emit({"type": kind} | _given(**more) | self._changes())

    def _changes(self, only: str | None = None) -> Event:
        """How the cards, as read, differ from what the table has seen, as fields of an event."""
        timelines, has_damage = self._cards.timelines, bool(self._cards.damage)
        cards: dict[str, Event | None] = dict.fromkeys(self.seats.keys() - timelines.keys())
        timelines = {only: timelines[only]} if only else timelines
        placed = self._new_places(timelines.values())
        for card, timeline in timelines.items():
            seat = timeline.summary(
                ChainMap(placed, self.places) if placed else self.places, has_damage
            )
            fields = zip(Summary._fields, seat, self.seats.get(card, _UNSEEN), strict=True)
            if news := {field: now for field, now, before in fields if now != before}:
                cards[card] = news
        self._is_behind = False  # If the event is not kept, the server starts again.
        return _given(cards=cards, placed=placed)

    def _new_places(self, timelines: Collection[Timeline]) -> dict[str, int]:
        """Moves made straight on a card come after all others, by their times."""
        if not (new := [move for own in timelines for move in own.unplaced(self.places)]):
            return {}
        # If the table's log was lost, the cards know better how far it had counted.
        counted = (move.event.get("place", 0) for own in timelines for move in own.moves)
        first = floor(max(self.last_place, *counted)) + 1
        return {move.call: n for n, move in enumerate(sorted(new, key=lambda m: m.time), first)}


def _given(**fields: object) -> Event:
    return {field: value for field, value in fields.items() if value}


def _turns(timeline: Timeline) -> list[tuple[float, int]]:
    scores = zip(timeline.standing, timeline.scores(), strict=True)
    return [(place_of(written), score["points"]) for written, score in scores]
