"""The server that a card's process runs. `Card` has read the input; `state` has the rules."""

import os
from typing import Any

from scorecards.dice import Dice
from scorecards.errors import CardExists
from scorecards.sheet import Event, Sheet
from scorecards.state import new_state
from supervisor.server import Server

_RULES = ("game", "upper_bonus", "joker")


class CardServer(Server):
    def __init__(self) -> None:
        self.opening: Event | None = None
        self.state: Any = None  # A `State`, once the card is opened.

    def open(self, opening: Event, exist_ok: bool) -> Event:
        if self.opening is None:
            self.emit(opening)
            return opening
        own = self.opening
        if exist_ok and all(own[rule] == opening[rule] for rule in _RULES):
            return own
        other = "".join(f", with {r}={own[r]!r}" for r in _RULES[1:] if own[r] != opening[r])
        raise CardExists(
            f"{own['player']} already has a {own['game']} card at table {own['table']!r}"
            + (other if own["game"] == opening["game"] else "")
        )

    def register(self, box: str | None, points: int | None, dice: Dice | None) -> int:
        event = self.state.score(box, points, dice)
        self.emit(event)
        return int(event["points"])

    def roll(self, hold: Dice) -> list[int]:
        event = self.state.roll(hold, self._throw)
        self.emit(event)
        return list(event["dice"])

    def undo(self, box: str | None) -> Event:
        event: Event = self.state.undo(box, (event for _, event in self.logged_events()))
        self.emit(event)
        return event

    def total(self) -> int:
        return int(self.state.total)

    def sheet(self) -> Sheet:
        sheet: Sheet = self.state.sheet()
        return sheet

    def options(self, dice: Dice | None) -> dict[str, int]:
        return dict(self.state.options(dice))

    def history(self) -> list[tuple[float, Event]]:
        """Oldest first, without the opening."""
        return list(self.logged_events())[-2::-1]

    def apply(self, event: Event) -> None:
        if self.opening is None:
            self.opening, self.state = event, new_state(event)
        else:
            self.state.apply(event)

    def snapshot(self) -> Any:
        return [self.opening, self.state.dump()]

    def restore(self, state: Any) -> None:
        self.apply(state[0])
        self.state.load(state[1])

    def _throw(self, count: int) -> Dice:
        # From the OS: forked processes would share a generator's state. Of 2**128 values, 4 are
        # left over, which no number of games could show.
        return tuple(int.from_bytes(os.urandom(16)) % 6 + 1 for _ in range(count))
