"""The part of `play` that moves the bots, one step at a time."""

from textual.timer import Timer

from scorecards import ScorecardError, Scorekeeper, Table
from scorecards.bots.position import Step
from scorecards.frontend import bot_moves
from scorecards.frontend.bot_moves import PACE, Plan
from scorecards.screens.table import TableScreen
from supervisor.errors import SupervisorError


class RolledScreen(TableScreen):
    """A bot's step is shown for `pace` seconds before it is taken."""

    ROLLED = True

    def __init__(self, keeper: Scorekeeper, table: Table, pace: float = PACE) -> None:
        super().__init__(keeper, table)
        self.pace = pace
        self.plan: Plan | None = None  # What the bot whose turn it is will do.
        self._planned_for: object = None
        self._timer: Timer | None = None

    def show_plan(self, step: Step) -> None:
        """Mark what a bot is about to do."""

    def draw(self) -> None:
        self._plan()
        super().draw()

    def _plan(self) -> None:
        view, seat = self.view, bot_moves.bot_that_is_up(self.view)
        if seat is None or self.is_too_small:
            return self._drop_plan()
        card = view.cards[seat]
        if self._planned_for == (now := (card.identity, card.player, view.position(seat))):
            return
        self._drop_plan()
        if not bot_moves.needs_coach(view, seat) or self.coach.is_ready_for(card):
            self.plan = plan = bot_moves.plan(view, seat)
            self._planned_for = now
            self.show_plan(plan.step)
            self._timer = self.set_timer(self.pace, lambda: self._take(plan))

    def _drop_plan(self) -> None:
        if self._timer is not None:
            self._timer.stop()
        self.plan = self._planned_for = self._timer = None

    def _take(self, plan: Plan) -> None:
        if plan is not self.plan:  # The timer had fired by the time that it was stopped.
            return
        self._drop_plan()  # So a step that fails is tried again.
        try:
            self.news = bot_moves.take(self.at, self.view, plan) or self.news
        except (ScorecardError, SupervisorError) as error:
            self.complain(error)
        self.catch_up()
        self.draw()
