"""`Card`: the proxy to one player's card."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from scorecards.errors import UnknownCard
from scorecards.games import GAMES
from scorecards.games.dice import Dice, DiceInput, read_dice, read_points
from scorecards.games.heading import Heading
from scorecards.games.history import Entry, entry_of
from scorecards.games.sheet import Event, Score, Sheet, Turn
from scorecards.servers.table import Roster
from scorecards.servers.table_link import TableLink
from scorecards.store.reading import Stored
from supervisor import logs
from supervisor.errors import LogDamaged, LogGone

if TYPE_CHECKING:  # The coach is imported on use: it would add a tenth to every program's start.
    from scorecards.coach import Decision, Move


class Card(Heading):
    """A score card, whichever process serves it. Threads may share it, and it can be pickled.

    In Greed to a target its moves go through its table, which alone knows when the game is over.
    """

    def __init__(self, server: Any, stored: Stored, table: TableLink) -> None:
        self._server, self._id, self._table, opening = server, stored.log_id, table, stored.opening
        super().__init__(opening, stored.names or (opening["player"],))
        self.log_path: Path = stored.log

    def __repr__(self) -> str:
        return f"<{self.game} card of {self.player!r} at table {self.table!r}>"

    def __supervised__(self) -> Any:
        """What stands for this card in `supervisor.testing`."""
        return self._server

    @property
    def pid(self) -> int:
        """The process that serves the card now, started if need be."""
        try:
            return self._table.tree.pid(self._server)
        except LogGone:
            raise self._gone() from None

    def register(
        self,
        category: str | None = None,
        points: int | None = None,
        *,
        dice: DiceInput | None = None,
    ) -> int:
        """Score dice or points, or else the rolled dice. Returns the points, bonuses aside."""
        box = GAMES[self.game].find_box(category)
        points = None if points is None else read_points(points)
        dice = None if dice is None else read_dice(dice)
        written: int = self._move("register", box, points, dice)
        return written

    def roll(self, hold: DiceInput = ()) -> Dice:
        """Roll the dice that are not held, and return all five. `hold` lists faces to keep.

        In Greed it returns the dice that it throws, and `register()` banks.
        """
        return tuple(self._move("roll", read_dice(hold, range(6))))

    def options(self, dice: DiceInput | None = None) -> dict[str, int]:
        """The points in each box that these dice, or the rolled ones, may go in."""
        return dict(self._call(self._server.options, None if dice is None else read_dice(dice)))

    def undo(self, category: str | None = None) -> Score:
        """Take back the last score that stands, or this box's, and return it."""
        box = None if category is None else GAMES[self.game].find_box(category)
        return Score.of(self._move("undo", box))

    def total(self) -> int:
        total: int = self._call(self._server.total)
        return total

    def sheet(self) -> Sheet:
        sheet: Sheet = self._call(self._server.sheet)
        return sheet

    def history(self) -> list[Entry]:
        """Every roll, score, undo and correction, oldest first."""
        return [entry_of(event, time) for time, event in self._call(self._server.history)]

    def turn(self) -> Turn:
        turn: Turn = self._call(self._server.turn)
        return turn

    def turns(self) -> list[int]:
        """The points of each score that stands, oldest first."""
        return list(self._call(self._server.turns))

    def mark_hinted(self) -> None:
        """Mark an unfinished game, for good, as played with hints. Call it before showing one."""
        self._write(self._server.mark_hinted)

    def advice(self, dice: DiceInput | None = None, rolls_left: int | None = None) -> "list[Move]":
        """Every legal move with these dice, or the rolled ones, best first.

        `rolls_left` is by default that of the turn under way, or else 2.
        """
        from scorecards import coach

        return coach.advice(self, dice, rolls_left)

    def expected(self) -> float:
        """The final total, on average, with best play from here."""
        from scorecards import coach

        return coach.expected(self)

    def review(self) -> "list[Decision]":
        """Each hold and each score that stands on a rolled card, beside the best move."""
        from scorecards import coach

        return coach.breakdown(self).decisions

    # These are for the rest of the package.

    def mark_reviewed(self) -> None:
        """Call it before showing a review. An undo of the last score then counts as a hint."""
        self._write(self._server.mark_reviewed)

    def moves(self) -> list[Event]:
        """The events behind `history`."""
        return [event for _, event in self._call(self._server.history)]

    def _check_is_seated(self, roster: Roster, damage: list[str]) -> None:
        if self._id not in roster:
            self.total()  # It knows best why not.
            raise next(
                (LogDamaged(why) for why in damage if str(self.log_path) in why), self._gone()
            )

    def _move(self, move: str, *args: Any) -> Any:
        if self.target is None:
            return self._write(getattr(self._server, move), *args)
        self._check_is_seated(*self._table.catch_up())
        reply = self._table.call(move, self._id, *args, {})
        return reply[1] if move == "undo" else reply

    def _call(self, method: Any, *args: Any) -> Any:
        try:
            return method(*args)
        except LogGone:
            raise self._gone() from None

    def _write(self, method: Any, *args: Any) -> Any:
        try:
            return method(*args)
        except LogGone as error:
            # Killed before it could answer, and then removed, the card may have the write in its
            # trashed log. That is no refusal.
            if error.maybe_applied and not logs.is_missing(self.log_path):
                raise
            raise self._gone() from None

    def _gone(self) -> UnknownCard:
        return UnknownCard(
            f"the card of {self.player} at table {self.table!r} was removed, "
            f"or its log {self.log_path} was deleted"
        )
