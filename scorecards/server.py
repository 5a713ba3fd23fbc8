"""The server that a card's process runs. `Card` has read the input; `state` has the rules."""

import os
from typing import Any

from scorecards.dice import Dice
from scorecards.errors import CardExists
from scorecards.seat import SEAT_EVENTS, Seat
from scorecards.sheet import Event, Sheet, Turn
from scorecards.state import new_state
from supervisor.server import NotYet, Server

_RULES = ("game", "upper_bonus", "joker", "target")


class CardServer(Server):
    def __init__(self) -> None:
        self.opening: Event | None = None
        self.state: Any = None  # A `State`, once the card is opened.
        self.seat = Seat("")
        self.changes = 0

    def open(self, opening: Event, exist_ok: bool) -> Event:
        if self.opening is None:
            self.emit(opening)
            return opening
        own = self.opening
        if exist_ok and all(own.get(rule) == opening.get(rule) for rule in _RULES):
            return own
        other = "".join(
            f", with {r}={own.get(r)!r}" for r in _RULES[1:] if own.get(r) != opening.get(r)
        )
        raise CardExists(
            f"{own['player']} already has a {own['game']} card at table {own['table']!r}"
            + (other if own["game"] == opening["game"] else "")
        )

    def register(self, box: str | None, points: int | None, dice: Dice | None) -> int:
        event = self.state.score(box, points, dice)
        self.emit(event)
        return int(event["points"])

    def roll(self, hold: Dice) -> list[int]:
        events = self.state.roll(hold, self._throw)
        for event in events:
            self.emit(event)
        return list(events[0]["dice"])

    def undo(self, box: str | None) -> Event:
        event: Event = self.state.undo(box, (event for _, event in self.logged_events()))
        self.emit(event)
        return event

    def rename(self, player: str) -> None:
        if player != self.seat.names[-1]:
            self.emit({"type": "renamed", "player": player})

    def set_left(self, has_left: bool) -> bool:
        """Returns whether that is a change."""
        if is_change := has_left != self.seat.has_left:
            self.emit({"type": "left" if has_left else "returned"})
        return is_change

    def mark_hinted(self) -> None:
        if not (self.seat.hinted or self.state.finished):
            self.emit({"type": "hinted"})

    def version(self, other_than: int | None = None, seconds: float = 0) -> int:
        """A number that grows with each change. It may be waited for."""
        if self.changes == other_than:
            raise NotYet(seconds)
        return self.changes

    def turn(self) -> Turn:
        turn: Turn = self.state.turn()
        return turn

    def total(self) -> int:
        return int(self.state.total)

    def sheet(self) -> Sheet:
        sheet: Sheet = self.state.sheet()
        return sheet

    def options(self, dice: Dice | None) -> dict[str, int]:
        return dict(self.state.options(dice))

    def history(self) -> list[tuple[float, Event]]:
        """Rolls, scores and undos, oldest first."""
        events = list(self.logged_events())[-2::-1]
        return [(time, event) for time, event in events if event["type"] not in SEAT_EVENTS]

    def apply(self, event: Event) -> None:
        self.changes += 1
        if self.opening is None:
            self.opening, self.state, self.seat = event, new_state(event), Seat(event["player"])
        elif event["type"] in SEAT_EVENTS:
            self.seat.apply(event)
        else:
            self.state.apply(event)

    def snapshot(self) -> Any:
        return [self.opening, self.state.dump(), self.seat.dump(), self.changes]

    def restore(self, state: Any) -> None:
        opening, own, seat, changes = state
        self.apply(opening)
        self.state.load(own)
        self.seat.load(seat)
        self.changes = changes

    def _throw(self, count: int) -> Dice:
        # From the OS: forked processes would share a generator's state. Of 2**128 values, 4 are
        # left over, which no number of games could show.
        return tuple(int.from_bytes(os.urandom(16)) % 6 + 1 for _ in range(count))
