"""What the screens of `play` share: bots, which move one step at a time."""

from textual.timer import Timer

from scorecards import ScorecardError, Scorekeeper, Table
from scorecards.bots.choosing import choose
from scorecards.bots.position import BoxPosition, Position, Step
from scorecards.screens.table import TableScreen
from supervisor.errors import SupervisorError


class RolledScreen(TableScreen):
    """A bot's step is shown for `pace` seconds before it is taken."""

    ROLLED = True

    def __init__(self, keeper: Scorekeeper, table: Table, pace: float = 1.0) -> None:
        super().__init__(keeper, table)
        self.pace = pace
        self.plan: Step | None = None  # What the bot whose turn it is will do.
        self._planned_for: object = None
        self._timer: Timer | None = None

    def show_plan(self, step: Step) -> None:
        """Mark what a bot is about to do."""

    def draw(self) -> None:
        self._plan()
        super().draw()

    def _plan(self) -> None:
        seat = self.seat
        if seat is None or self.takes_keys or self.is_too_small:
            return self._drop_plan()
        card, position = self.view.cards[seat], self.view.position(seat)
        if self._planned_for == (card.log_path, card.player, position):
            return
        self._drop_plan()
        needs_coach = card.bot == "perfect" and isinstance(position, BoxPosition)
        if card.bot and (not needs_coach or self.coach.is_ready_for(card)):
            self.plan = step = choose(card.bot, position)
            self._planned_for = card.log_path, card.player, position
            self.show_plan(step)
            self._timer = self.set_timer(self.pace, lambda: self._take(seat, position, step))

    def _drop_plan(self) -> None:
        if self._timer is not None:
            self._timer.stop()
        self.plan = self._planned_for = self._timer = None

    def _take(self, seat: int, position: Position, step: Step) -> None:
        if step is not self.plan:  # The timer had fired by the time that it was stopped.
            return
        self._drop_plan()  # So a step that fails is tried again.
        try:
            is_taken = self.table.move_bot(self.view.cards[seat].player, position, step)
            if is_taken and (news := self._outcome(seat, step)):
                self.news = news
        except (ScorecardError, SupervisorError) as error:
            self.complain(error)
        self.catch_up()
        self.draw()

    def _outcome(self, seat: int, step: Step) -> str:
        if not step.scores:
            return self.loss(seat)
        card = self.view.cards[seat]
        return self.scored(seat, step.box, card.turns()[-1])

    def loss(self, seat: int) -> str:
        """The news of a throw that was just made, if it lost what was at stake."""
        card, at_stake = self.view.cards[seat], self.view.turns[seat].at_stake
        return f"{card.player} lost {at_stake}." if at_stake and not card.turn().dice else ""
