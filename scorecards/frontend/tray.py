"""The five dice as they lie, when the cards roll them."""

from collections.abc import Sequence
from typing import NamedTuple

from scorecards.frontend.view import CardView, View
from scorecards.games.dice import Dice, spell
from scorecards.games.greed import GREED


class Tray(NamedTuple):
    faces: Dice = ()
    held: frozenset[int] = frozenset()  # The places of those that are held, or set aside.
    lost: str = ""  # What is said of a throw that scored nothing.


def places(dice: Sequence[int], faces: Sequence[int]) -> frozenset[int]:
    """The first of the dice that show these faces."""
    return frozenset(n for n, face in enumerate(dice) if dice[:n].count(face) < faces.count(face))


def tray(view: View, seat: int | None) -> Tray:
    """`seat` is the one who is to play, if anybody is."""
    if seat is not None and (dice := view.sheets[seat].dice):
        card = view.cards[seat]
        if card.target:
            return _of_greed(card)
        is_held = view.turns[seat].held and view.sheets[seat].rolls_left
        # The card kept the held faces on the first dice that showed them, one roll ago.
        return Tray(
            dice, places(_rolls(card)[-2], view.turns[seat].held) if is_held else frozenset()
        )
    # A throw that lost a turn lies there until the next one, so that all can see it.
    last = max(range(len(view.seats)), key=lambda n: view.seats[n].last_score)
    card = view.cards[last]
    if card.target and view.seats[last].rolled and view.seats[last].turns:
        dice = card.scores()[-1].dice
        if dice and not GREED.throw(dice):
            return _of_greed(card)._replace(lost=f"{card.player} threw {spell(dice)}: no score.")
    return Tray()


def _rolls(card: CardView) -> list[Dice]:
    return [tuple(event["dice"]) for event in card.moves() if event["type"] == "rolled"]


def _of_greed(card: CardView) -> Tray:
    """The dice set aside before the card's last throw, and then that throw."""
    *earlier, throw = _rolls(card)
    before: Dice = ()
    while len(before + throw) < 5 and earlier:
        before = GREED.scoring_dice(earlier.pop()) + before
    return Tray(before + throw, places(before + throw, before + GREED.scoring_dice(throw)))
