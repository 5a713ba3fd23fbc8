"""`scorecards play`, for Yatzy and Yahtzee."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from scorecards import Card, Scorekeeper, Table
from scorecards.bots.position import Step
from scorecards.frontend import hints as advice
from scorecards.frontend.wording import label
from scorecards.games.dice import Dice, spell
from scorecards.screens.dice import Die, Tray, places
from scorecards.screens.rolled import RolledScreen


class Play(RolledScreen):
    NUMBERED_DICE = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,r", "roll", "Roll"),
        Binding("1", "hold(0)", "Hold", key_display="1-5"),
        *(Binding(str(place + 1), f"hold({place})", show=False) for place in range(1, 5)),
        Binding("enter", "score", "Score", key_display="↑↓ enter"),
        Binding("right", "review(1)", "Review", key_display="←→"),
        Binding("left", "review(-1)", show=False),
    ]

    def __init__(self, keeper: Scorekeeper, table: Table, pace: float = 1.0) -> None:
        super().__init__(keeper, table, pace)
        self.held: set[int] = set()
        self._roll: object = None  # The one that the held dice and the cursor belong to.
        self._hint: str | None = ""  # None from when it is asked for until the coach has answered.
        self._reviewed = 0  # Which of `_reviewable`.
        self._reviews: dict[int, str] = {}

    def adjust(self) -> None:
        seat, self._reviews = self.seat, {}
        for card in self.view.cards:
            if card.bot == "perfect":
                self.coach.is_ready_for(card)  # It can begin while a human plays.
        if seat is None or not self.view.sheets[seat].dice:
            self._roll, self.held, self._hint = None, set(), ""
            return self.offer({})
        card, sheet = self.view.cards[seat], self.view.sheets[seat]
        if self._roll != (card.log_path, sheet):
            self._roll, self._hint = (card.log_path, sheet), ""
            self.held = _held_places(card) if sheet.rolls_left else set()
            self.offer(card.options())

    def draw_turn(self, seat: int) -> str:
        player, sheet = self.view.seats[seat].player, self.view.sheets[seat]
        self.query_one(Tray).show(sheet.dice or (), self.held)
        if sheet.dice is None:
            return f"{player}: {'press space' if self.takes_keys else 'about'} to roll."
        if self.takes_keys:
            choice = "Hold and roll, or score." if sheet.rolls_left else "Choose a box."
        elif self.plan is None:
            choice = "It waits for the coach."
        elif self.plan.box:
            choice = f"It takes {label(self.plan.box).lower()}."
        else:
            choice = f"It holds {spell(self.plan.hold) or 'nothing'}."
        return f"{player}: {advice.rolls_left(sheet.rolls_left)}.\n{choice}"

    def show_plan(self, step: Step) -> None:
        self._point_at(step.box, step.hold)

    def hint(self) -> str:
        if self._hint is None and self.seat is not None:
            card = self.view.cards[self.seat]
            if self.coach.is_ready_for(card):
                self._hint, sheet = "", self.view.sheets[self.seat]
                best = card.advice(sheet.dice, sheet.rolls_left)[0]
                card.mark_hinted()
                self._point_at(best.category, best.hold or ())
                self._hint = advice.for_rolled_dice(best)
        return self._hint or ""

    def review(self) -> tuple[int | None, str]:
        if not (seats := self._reviewable()):
            return None, ""
        seat = seats[self._reviewed % len(seats)]
        if seat not in self._reviews and self.coach.is_ready_for(self.view.cards[seat]):
            self._reviews[seat] = advice.review(self.view.cards[seat])
        return seat, self._reviews.get(seat, "")

    def took_back(self, card: Card) -> None:
        if self._reviews:  # One may have shown the best move for the dice that are now back.
            card.mark_hinted()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "review":
            return len(self._reviewable()) > 1
        return super().check_action(action, parameters)

    def action_review(self, by: int) -> None:
        self._reviewed += by
        self.draw()

    def action_hint(self) -> None:
        if self.choices:
            self._hint = None
        else:
            self.news = "Roll first, for a hint."
        self.draw()

    def on_die_clicked(self, event: Die.Clicked) -> None:
        self.action_hold(event.place)

    def action_hold(self, place: int) -> None:
        seat = self.seat if self.takes_keys else None
        if seat is not None and self.choices and self.view.sheets[seat].rolls_left:
            self.held ^= {place}
            self.draw()

    def action_roll(self) -> None:
        def roll() -> str:
            assert self.seat is not None
            if len(self.held) == 5:
                return "All five are held. Choose a box, or let one go."
            dice = self.view.sheets[self.seat].dice or ()
            self.table.roll(self.view.seats[self.seat].player, [dice[n] for n in self.held])
            return ""

        self.attempt(roll)

    def action_score(self) -> None:
        if (seat := self.seat) is not None and self.cursor:
            self.attempt(lambda: self.register(seat, self.cursor))

    def _point_at(self, box: str | None, hold: Dice) -> None:
        """Set a move up, so that one key makes it."""
        assert self.seat is not None
        self.held = places(self.view.sheets[self.seat].dice or (), hold)
        self.cursor = box or (self.cursor if self.takes_keys else None)

    def _reviewable(self) -> list[int]:
        """The seats whose rolled games can be reviewed, once all is over. Humans come first."""
        seats = self.view.seats if self.view.status.finished else []
        found = (n for n, seat in enumerate(seats) if seat.rolled and seat.finished_at)
        return sorted(found, key=lambda n: bool(seats[n].bot))


def _held_places(card: Card) -> set[int]:
    """The card kept the held faces on the first dice that showed them, one roll ago."""
    if not (held := card.turn().held):
        return set()
    return places([e.dice or () for e in card.history() if e.action == "rolled"][-2], held)
