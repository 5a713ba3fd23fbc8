"""The server that a card's process runs. Its caller has read the input; `games` has the rules."""

import os
from collections.abc import Iterator
from typing import Any

from scorecards.errors import CardExists, ScorecardError
from scorecards.games.card_state import MOVES, CardState, Scores
from scorecards.games.dice import Dice
from scorecards.games.sheet import Event, Sheet, Turn
from supervisor.server import Server

_RULES = ("game", "upper_bonus", "joker", "target")


class CardServer(Server):
    """A move from the table comes with `more` for its events, such as its place in the order."""

    def __init__(self) -> None:
        self.state: Any = None  # A `CardState`, once the card is opened.

    def open(self, opening: Event, exist_ok: bool) -> Event:
        if self.state is None:
            self.emit(opening)
            return opening
        own: Event = self.state.opening
        if exist_ok and all(own.get(rule) == opening.get(rule) for rule in _RULES):
            return own
        other = "".join(
            f", with {r}={own.get(r)!r}" for r in _RULES[1:] if own.get(r) != opening.get(r)
        )
        raise CardExists(
            f"{own['player']} already has a {own['game']} card at table {own['table']!r}"
            + (other if own["game"] == opening["game"] else "")
        )

    def register(
        self, box: str | None, points: int | None, dice: Dice | None, more: Event | None = None
    ) -> int:
        event = self._in_play().score(box, points, dice)  # type: ignore[arg-type]
        self._emit_with(more, event)
        return int(event["points"])

    def roll(self, hold: Dice, more: Event | None = None) -> list[int]:
        events = self._roll(self._in_play(), hold)
        for event in events:
            self._emit_with(more, event)
        return list(events[0]["dice"])

    def undo(self, box: str | None, more: Event | None = None) -> Event:
        event = self._in_play().undo(box, self._newest_first())  # type: ignore[arg-type]
        self._emit_with(more, event)
        return event

    def correct(
        self, where: str | int, points: int | None, dice: Dice | None, more: Event | None = None
    ) -> int:
        """`where` is a box, or the number of a Greed turn."""
        scores = self._in_play()
        if scores.rolled:
            raise ScorecardError(
                f"{self.state.names[-1]}'s card rolls its own dice, so its scores are not corrected"
            )
        event = scores.correct(where, points, dice, self._newest_first())  # type: ignore[arg-type]
        self._emit_with(more, event)
        return int(event["points"])

    def rename(self, player: str) -> None:
        if player != self.state.names[-1]:
            self.emit({"type": "renamed", "player": player})

    def set_left(self, has_left: bool) -> None:
        if has_left != self.state.has_left:
            self.emit({"type": "left" if has_left else "returned"})

    def end(self) -> None:
        if not self.state.is_ended:
            self.emit({"type": "ended"})

    def mark_hinted(self) -> None:
        if not (self.state.hinted or self.state.is_ended or self.state.scores.finished):
            self.emit({"type": "hinted"})

    def mark_reviewed(self) -> None:
        """Only where an undo could then give back dice for which the best move is known."""
        state = self.state
        may_undo = state.scores.rolled and state.scores.dice is None and not state.is_ended
        if may_undo and not (state.hinted or state.reviewed):
            self.emit({"type": "reviewed"})

    def turn(self) -> Turn:
        turn: Turn = self.state.scores.turn()
        return turn

    def turns(self) -> list[int]:
        return [score["points"] for score in self.state.scores.in_order(self._newest_first())]

    def total(self) -> int:
        total: int = self.state.scores.total
        return total

    def sheet(self) -> Sheet:
        sheet: Sheet = self.state.scores.sheet()
        return sheet

    def options(self, dice: Dice | None) -> dict[str, int]:
        return dict(self.state.scores.options(dice))

    def history(self) -> list[tuple[float, Event]]:
        """The moves, oldest first."""
        return [(at, event) for at, event in self.logged_events() if event["type"] in MOVES][::-1]

    def apply(self, event: Event) -> None:
        if self.state is None:
            self.state = CardState(event)
        else:
            self.state.apply(event)

    def snapshot(self) -> Any:
        return [self.state.opening, self.state.dump()]

    def restore(self, state: Any) -> None:
        self.state = CardState(state[0])
        self.state.load(state[1])

    def _in_play(self) -> Scores:
        state: CardState = self.state
        if state.is_ended:
            table = state.opening["table"]
            raise ScorecardError(f"the game at table {table!r} was ended; start a rematch")
        return state.scores

    def _emit_with(self, more: Event | None, event: Event) -> None:
        self.emit(event | more if more else event)

    def _newest_first(self) -> Iterator[Event]:
        return (event for _, event in self.logged_events())

    def _roll(self, scores: Scores, hold: Dice) -> list[Event]:
        return scores.roll(hold, _throw)


def _throw(count: int) -> Dice:
    # From the OS: forked processes would share a generator's state. Of 2**128 values, 4 are left
    # over, which no number of games could show.
    return tuple(int.from_bytes(os.urandom(16)) % 6 + 1 for _ in range(count))
