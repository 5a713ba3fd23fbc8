"""`Card`: the proxy to one player's card."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scorecards.dice import Dice, DiceInput, read_dice, read_points
from scorecards.errors import UnknownCard
from scorecards.games import GAMES
from scorecards.history import Entry, moment
from scorecards.sheet import Event, Score, Sheet, Turn
from supervisor import logs
from supervisor.calls import acall
from supervisor.errors import LogGone, NotYet, SupervisorError
from supervisor.tree import Tree

RULES = ("game", "upper_bonus", "joker", "target", "rolled")

if TYPE_CHECKING:  # The coach is imported on use: it would add a tenth to every program's start.
    from scorecards.coach import Decision, Move


class Card:
    """A score card, whichever process serves it. Threads may share it, and it can be pickled."""

    def __init__(
        self, tree: Tree, server: Any, opening: Event, log_path: Path, names: Sequence[str] = ()
    ) -> None:
        self._tree, self._server = tree, server
        self._rules = {rule: opening[rule] for rule in RULES if rule in opening}
        self._identity = log_path, opening["table_since"]
        self.names = tuple(names) or (opening["player"],)  # All that the player has had here.
        self.player: str = self.names[-1]
        self.table: str = opening["table"]
        self.game: str = opening["game"]
        self.upper_bonus: bool = opening["upper_bonus"]
        self.joker: str | None = opening["joker"]
        self.target: int | None = opening.get("target")
        self.bot: str | None = opening.get("bot")  # Its level, if the computer plays it.
        self.log_path = log_path

    def __repr__(self) -> str:
        return f"<{self.game} card of {self.player!r} at table {self.table!r}>"

    def __supervised__(self) -> Any:
        """What stands for this card in `supervisor.testing`."""
        return self._server

    @property
    def pid(self) -> int:
        """The process that serves the card now, started if need be."""
        try:
            return self._tree.pid(self._server)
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
        written: int = self._write(self._server.register, box, points, dice)
        return written

    def roll(self, hold: DiceInput = ()) -> Dice:
        """Roll the dice that are not held, and return all five. `hold` lists faces to keep.

        In Greed it returns the dice that it throws, and `register()` banks.
        """
        return tuple(self._write(self._server.roll, read_dice(hold, range(6))))

    def options(self, dice: DiceInput | None = None) -> dict[str, int]:
        """The points in each box that these dice, or the rolled ones, may go in."""
        return dict(self._call(self._server.options, None if dice is None else read_dice(dice)))

    def undo(self, category: str | None = None) -> Score:
        """Take back the last score that stands, or this box's, and return it."""
        box = None if category is None else GAMES[self.game].find_box(category)
        return Score.of(self._write(self._server.undo, box))

    def total(self) -> int:
        total: int = self._call(self._server.total)
        return total

    def sheet(self) -> Sheet:
        sheet: Sheet = self._call(self._server.sheet)
        return sheet

    def history(self) -> list[Entry]:
        """Every roll, score and undo, oldest first."""
        events = self._call(self._server.history)
        return [Entry(moment(time), event["type"], *Score.of(event)) for time, event in events]

    def turn(self) -> Turn:
        turn: Turn = self._call(self._server.turn)
        return turn

    def turns(self) -> list[int]:
        """The points of each score that stands, oldest first."""
        standing: list[Entry] = []
        for entry in self.history():
            if entry.action == "scored":
                standing.append(entry)
            elif entry.action == "undone":
                del standing[max(n for n, s in enumerate(standing) if s.category == entry.category)]
        return [entry.points for entry in standing]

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

    # These are for its `Table`.

    def _rename(self, name: str) -> None:
        self._write(self._server.rename, name)

    def _set_left(self, has_left: bool) -> bool:
        return bool(self._write(self._server.set_left, has_left))

    async def _version(self) -> int | None:
        """None if the card cannot be reached."""
        with suppress(SupervisorError):
            return int(await acall(self._server.version))
        return None

    async def _await_change(self, version: int, seconds: float) -> None:
        with suppress(NotYet, SupervisorError):
            await acall(self._server.version, version, seconds)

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
