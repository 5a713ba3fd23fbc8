"""`scorecards play`: the sheet for a game whose dice are rolled on the screen."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from scorecards import Scorekeeper, Table
from scorecards.bots.position import GreedPosition, Step
from scorecards.frontend import bot_moves, hints, moves, wording
from scorecards.frontend.tray import places, tray
from scorecards.frontend.typed import Move
from scorecards.games.dice import Dice
from scorecards.screens.dice import Die, Tray
from scorecards.screens.rolled import RolledScreen
from scorecards.screens.sheet import ScoreSheet


class Play(RolledScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,r", "roll", "Roll"),
        Binding("space,r", "throw", "Throw"),
        Binding("1", "hold(0)", "Hold", key_display="1-5"),
        *(Binding(str(place + 1), f"hold({place})", show=False) for place in range(1, 5)),
        Binding("enter", "score", "Score", key_display="↑↓ enter"),
        Binding("enter,b", "bank", "Bank"),
        Binding("enter,b", "bank_nothing", "Bank (counts 0)"),
        Binding("right", "review(1)", "Review", key_display="←→"),
        Binding("left", "review(-1)", show=False),
        Binding("escape", "answer(False)", show=False),
    ]

    def __init__(self, keeper: Scorekeeper, table: Table, pace: float = bot_moves.PACE) -> None:
        super().__init__(keeper, table, pace)
        self.held: frozenset[int] = frozenset()
        self._roll: object = None  # The one that the held dice, the cursor and the hint belong to.
        self._hint: str | None = ""  # None from when it is asked for until the coach has answered.
        self._reviewed = 0  # Which of those that can be.
        self._reviews: dict[int, str] = {}

    def adjust(self) -> None:
        view, seat, self._reviews = self.view, self.seat, {}
        self.query_one(Tray).number(self.has_boxes)
        for n, card in enumerate(view.cards):
            if bot_moves.needs_coach(view, n):
                self.coach.is_ready_for(card)  # It can begin while a human plays.
        self._tray = tray(view, seat)
        if seat is None or not view.sheets[seat].dice:
            self._roll, self.held, self._hint = None, self._tray.held, ""
            self.offer({})
        elif self._roll != (roll := (view.cards[seat].identity, view.seats[seat].moves)):
            self._roll, self.held, self._hint = roll, self._tray.held, ""
            self.offer(view.cards[seat].options())

    def allows(self, action: str) -> bool:
        if action == "review":
            return len(hints.reviewable(self.view)) > 1
        if action in ("roll", "hold", "step", "score"):
            return self.has_boxes and self.takes_keys
        if action in ("throw", "bank", "bank_nothing"):
            if self.has_boxes or self.seat is None or not self.takes_keys:
                return False
            counts = wording.stake_counts(self.view, self.seat)
            return action in ("throw", "bank" if counts else "bank_nothing")
        return super().allows(action)

    def draw_idle(self) -> None:
        self.query_one(Tray).show(self._tray.faces, self.held, lost=bool(self._tray.lost))

    def draw_turn(self, seat: int) -> str:
        self.draw_idle()
        player, sheet = self.view.seats[seat].player, self.view.sheets[seat]
        if sheet.dice is None:
            verb = "roll" if self.has_boxes else "throw"
            how = "press space" if self.takes_keys else "about"
            return f"{self._tray.lost}\n{player}: {how} to {verb}.".lstrip()
        choice = wording.choice(self.view, seat)
        if not self.takes_keys:
            choice = bot_moves.describe(self.plan) if self.plan else "It waits for the coach."
        return f"{wording.turn_so_far(self.view, seat)}\n{choice}"

    def show_plan(self, step: Step) -> None:
        if self.has_boxes:
            self._point_at(step.box, step.hold)

    def hint(self) -> str:
        if self._hint is None and self.seat is not None:
            card = self.view.cards[self.seat]
            if self.coach.is_ready_for(card):
                self._hint = ""  # If the mark cannot be written, there is no hint.
                best, self._hint = hints.for_rolled_dice(self.at, card)
                self._point_at(best.category, best.hold or ())
        return self._hint or ""

    def review(self) -> tuple[int | None, str]:
        if not (seats := hints.reviewable(self.view)):
            return None, ""
        seat = seats[self._reviewed % len(seats)]
        if seat not in self._reviews and self.coach.is_ready_for(self.view.cards[seat]):
            self._reviews[seat] = hints.review(self.at, self.view.cards[seat])
        return seat, self._reviews.get(seat, "")

    def on_die_clicked(self, event: Die.Clicked) -> None:
        if self.check_action("hold", ()):
            self.action_hold(event.place)

    def on_score_sheet_clicked(self, event: ScoreSheet.Clicked) -> None:
        is_own = event.seat in (None, self.seat) and event.where in self.choices
        if not (is_own and self.check_action("score", ())):
            return
        if event.where == self.cursor:
            return self.action_score()
        self.cursor = event.where
        self.draw()

    def action_step(self, by: int) -> None:
        if boxes := list(self.choices):
            at = boxes.index(str(self.cursor)) + by if self.cursor in boxes else min(by, 0)
            self.cursor = boxes[at % len(boxes)]
            self.draw()

    def action_review(self, by: int) -> None:
        self._reviewed += by
        self.draw()

    def action_hint(self) -> None:
        def want_hint() -> None:
            self._hint = None

        assert self.seat is not None
        if isinstance(position := self.view.position(self.seat), GreedPosition):
            self._hint = hints.for_a_stake(position)
        elif self.choices:
            return self.ask_before_hint(self.seat, want_hint)
        else:
            self.news = "Roll first, for a hint."
        self.draw()

    def action_hold(self, place: int) -> None:
        if self.seat is not None and self.choices and self.view.sheets[self.seat].rolls_left:
            self.held ^= {place}
            self.draw()

    def action_roll(self) -> None:
        if len(self.held) == 5:
            self.news = "All five are held. Choose a box, or let one go."
            return self.draw()
        self._roll_all_but(tuple(self._tray.faces[n] for n in self.held))

    def action_throw(self) -> None:
        self._roll_all_but(())  # The card sets the scoring dice aside by itself.

    def action_score(self) -> None:
        if (seat := self.seat) is not None and self.view.sheets[seat].dice:
            move = Move(self.cursor if isinstance(self.cursor, str) else None, None, None)
            self.attempt(
                lambda: moves.register(
                    self.at, self.view, seat, move, expected=self.view.as_seen(seat)
                )
            )

    # A binding has one label, so each label has an action.
    action_bank = action_bank_nothing = action_score

    def _roll_all_but(self, hold: Dice) -> None:
        if (seat := self.seat) is not None:
            self.attempt(
                lambda: moves.roll(self.at, self.view, seat, hold, expected=self.view.as_seen(seat))
            )

    def _point_at(self, box: str | None, hold: Dice) -> None:
        """Set a move up, so that one key makes it."""
        self.held = places(self._tray.faces, hold)
        self.cursor = box or (self.cursor if self.takes_keys else None)
