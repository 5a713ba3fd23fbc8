"""What the rules of a table, and the listings, need to know of a card."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from scorecards.games.card_state import MOVES, CardState
from scorecards.games.sheet import Event

Places = Mapping[str, int]  # Of moves that were made straight on a card, by their calls' ids.
_NONE: Places = {}


class Summary(NamedTuple):
    """A **place** is a move's number in its table's order. 0 stands for no such move."""

    player: str = ""
    earlier_names: Sequence[str] = ()
    table: str = ""
    game: str = ""
    default_rules: bool = True
    target: int | None = None
    bot: str | None = None  # Its level.
    seat: float = 0  # The lowest sits first.
    made_at: float = 0
    total: int = 0
    turns: int = 0
    moves: int = 0  # Its rolls, scores, undos and corrections.
    finished_at: float | None = None  # When its boxes were first all filled, if they are now.
    rolled: bool = False
    is_in_turn: bool = False  # Dice are rolled, and not yet scored.
    last_roll: float = 0  # A place, as are the next three.
    last_score: float = 0  # Of those that stand.
    reached_target: float = 0
    kept_places: Sequence[float] = ()  # Of undone Greed turns. The next turn gets the last.
    has_left: bool = False
    is_ended: bool = False  # Its game was given up.
    hinted: bool = False
    has_unread_rival: bool = False  # Another log at its table is damaged.

    @property
    def names(self) -> tuple[str, ...]:
        return *self.earlier_names, self.player


class Written(NamedTuple):
    """An event, and when and by which call it was written."""

    event: Event
    time: float
    call: str


class Timeline:
    """A card's state, with the times and places of its moves. It is made from the card's log."""

    def __init__(self, opening: Event, time: float) -> None:
        self.card, self.opening = CardState(opening), opening
        self.made_at, self.seat = time, seat_of(opening, time)
        self.moves: list[Written] = []
        self.standing: list[Written] = []  # The scores, as first written.
        self.last_roll: Written | None = None
        self._kept_places: list[float] = []
        self._finished_at: float | None = None

    def apply(self, event: Event, time: float, call: str = "") -> None:
        self.card.apply(event)
        if (kind := event["type"]) not in MOVES:
            return
        self.moves.append(move := tuple.__new__(Written, (event, time, call)))  # Twice as fast.
        if kind == "scored":
            self.standing.append(move)
            del self._kept_places[-1:]
            if self.card.scores.finished and self._finished_at is None:
                self._finished_at = time
        elif kind == "rolled":
            self.last_roll = move
        elif kind == "undone":
            at = len(self.standing) - 1
            while self.standing[at].event.get("category") != event.get("category"):
                at -= 1
            undone = self.standing.pop(at)
            if event.get("keeps_place"):
                self._kept_places.append(place_of(undone))

    def summary(self, places: Places = _NONE, has_unread_rival: bool = False) -> Summary:
        opening, card, scores = self.opening, self.card, self.card.scores
        return Summary(
            card.names[-1],
            card.names[:-1],
            opening["table"],
            opening["game"],
            opening["upper_bonus"] and opening["joker"] in (None, "forced"),
            opening.get("target"),
            opening.get("bot"),
            self.seat,
            self.made_at,
            scores.total,
            len(self.standing),
            len(self.moves),
            self._finished_at if scores.finished else None,
            scores.rolled,
            scores.dice is not None,
            place_of(self.last_roll, places) if self.last_roll else 0,
            place_of(self.standing[-1], places) if self.standing else 0,
            self._reached_target(),
            self._kept_places.copy(),
            card.has_left,
            card.is_ended,
            card.hinted,
            has_unread_rival,
        )

    def unplaced(self, places: Places) -> list[Written]:
        """The newest scores, and the last roll, that its table has yet to give places.

        In Greed to a target there are none. Only an earlier release wrote straight on such a card,
        and all who read it must agree on the result, so those moves go by their times for good.
        """

        def is_new(move: Written) -> bool:
            return "place" not in move.event and move.call not in places

        if "target" in self.opening:
            return []
        rolls = [self.last_roll] if self.last_roll and is_new(self.last_roll) else []
        return [*takewhile(is_new, reversed(self.standing))][::-1] + rolls

    def scores(self) -> list[Event]:
        """Those that stand, oldest first, as they count now."""
        return self.card.scores.in_order(move.event for move in reversed(self.moves))

    def _reached_target(self) -> float:
        target = self.opening.get("target")
        if target is None or self.card.scores.total < target:
            return 0
        totals = accumulate(score["points"] for score in self.scores())
        return place_of(self.standing[next(at for at, n in enumerate(totals) if n >= target)])


def place_of(move: Written, places: Places = _NONE) -> float:
    """A move that no table has numbered goes by its time."""
    place: float = move.event.get("place") or places.get(move.call, move.time)
    return place


def seat_of(opening: Event, made_at: float) -> float:
    """A card that no table has seated goes by its time, and so after those that one has."""
    seat: float = opening.get("seat", made_at)
    return seat


def seat_after(last: float) -> float:
    """After a time, too, it must come before the next card that is made."""
    return last + (1 if isinstance(last, int) else 1e-6)
