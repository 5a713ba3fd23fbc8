"""`scorecards play greed`."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from scorecards import Card
from scorecards.bots.position import GreedPosition
from scorecards.frontend import hints as advice
from scorecards.games.dice import Dice, spell
from scorecards.games.greed import GREED
from scorecards.games.sheet import Turn
from scorecards.screens.dice import Tray, places
from scorecards.screens.rolled import RolledScreen


class PlayGreed(RolledScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,r", "throw", "Throw"),
        Binding("enter,b", "score", "Bank"),
    ]

    def adjust(self) -> None:
        view, seat = self.view, self.seat
        self._turn = Turn(None, (), 0, 0) if seat is None else view.turns[seat]
        self._faces: Dice = ()
        self._aside: set[int] = set()
        self._lost = self._hint = ""
        if seat is not None and self._turn.dice:
            self._lay_out(view.cards[seat])
            return
        # A throw that lost a turn lies there until the next one, so that all can see it.
        last = max(range(len(view.seats)), key=lambda n: view.seats[n].scored_at or 0.0)
        if view.seats[last].rolled and view.seats[last].scored_at:
            dice = view.cards[last].history()[-1].dice
            if dice and not GREED.throw(dice):
                self._lay_out(view.cards[last])
                self._lost = f"{view.seats[last].player} threw {spell(dice)}: no score.\n"

    def draw_idle(self) -> None:
        self.query_one(Tray).show(self._faces, self._aside, lost=bool(self._lost))

    def draw_turn(self, seat: int) -> str:
        self.draw_idle()
        player, turn = self.view.seats[seat].player, self._turn
        if turn.dice is None:
            return (
                f"{self._lost}{player}: {'press space' if self.takes_keys else 'about'} to throw."
            )
        rest = {1: "the last die", 5: "all five again"}.get(turn.to_throw, f"{turn.to_throw} dice")
        if self.plan is None:
            choice = f"Bank, or throw {rest}."
        else:
            choice = "It banks." if self.plan.scores else f"It throws {rest}."
        return f"{player}: {turn.at_stake} at stake.\n{choice}"

    def hint(self) -> str:
        return self._hint

    def action_hint(self) -> None:
        """Greed has no high scores, so the card needs no mark."""
        if self.seat is not None and isinstance(at := self.view.position(self.seat), GreedPosition):
            self._hint = advice.for_a_stake(at)
            self.draw()

    def action_throw(self) -> None:
        def throw() -> str:
            assert self.seat is not None
            self.table.roll(self.view.cards[self.seat].player)
            return self.loss(self.seat)

        self.attempt(throw)

    def action_score(self) -> None:
        if (seat := self.seat) is not None and self._turn.dice:
            self.attempt(lambda: self.register(seat, None))

    def _lay_out(self, card: Card) -> None:
        """The dice set aside before the card's last throw, and then that throw."""
        *earlier, throw = [entry.dice or () for entry in card.history() if entry.action == "rolled"]
        before: Dice = ()
        while len(before + throw) < 5:
            before = GREED.scoring_dice(earlier.pop()) + before
        self._faces = before + throw
        self._aside = places(self._faces, before + GREED.scoring_dice(throw))
