"""`scorecards play`, for Yatzy and Yahtzee."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from scorecards import Card, Scorekeeper, Table
from scorecards.screens.dice import Die, Tray, places
from scorecards.screens.table import TableScreen


class Play(TableScreen):
    ROLLED = NUMBERED_DICE = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,r", "roll", "Roll"),
        Binding("1", "hold(0)", "Hold", key_display="1-5"),
        *(Binding(str(place + 1), f"hold({place})", show=False) for place in range(1, 5)),
        Binding("enter", "score", "Score", key_display="↑↓ enter"),
    ]

    def __init__(self, keeper: Scorekeeper, table: Table) -> None:
        super().__init__(keeper, table)
        self.held: set[int] = set()
        self._roll: object = None  # The one that the held dice and the cursor belong to.

    def adjust(self) -> None:
        seat = self.seat
        if seat is None or not self.view.sheets[seat].dice:
            self._roll, self.held = None, set()
            return self.offer({})
        card, sheet = self.view.cards[seat], self.view.sheets[seat]
        if self._roll != (card.log_path, sheet):
            self._roll = card.log_path, sheet
            self.held = _held_places(card) if sheet.rolls_left else set()
            self.offer(card.options())

    def draw_turn(self, seat: int) -> str:
        player, sheet = self.view.seats[seat].player, self.view.sheets[seat]
        self.query_one(Tray).show(sheet.dice or (), self.held)
        if sheet.dice is None:
            return f"{player}: press space to roll."
        advice = "Hold and roll, or score." if sheet.rolls_left else "Choose a box."
        return f"{player}: {sheet.rolls_left} roll{'s' * (sheet.rolls_left != 1)} left.\n{advice}"

    def on_die_clicked(self, event: Die.Clicked) -> None:
        self.action_hold(event.place)

    def action_hold(self, place: int) -> None:
        if self.seat is not None and self.choices and self.view.sheets[self.seat].rolls_left:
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


def _held_places(card: Card) -> set[int]:
    """The card kept the held faces on the first dice that showed them, one roll ago."""
    if not (held := card.turn().held):
        return set()
    return places([e.dice or () for e in card.history() if e.action == "rolled"][-2], held)
