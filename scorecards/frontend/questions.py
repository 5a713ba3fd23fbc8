"""What a phone asks about, and gets an answer to: what dice would give, a hint, the review."""

from typing import Any

import msgspec

from scorecards.bots.position import GreedPosition
from scorecards.errors import ScorecardError
from scorecards.frontend import hints
from scorecards.frontend.view import View, look
from scorecards.frontend.wording import label
from scorecards.games import GAMES
from scorecards.games.dice import read_dice
from scorecards.keeper import Scorekeeper
from scorecards.table import Table


class _Question(msgspec.Struct, tag_field="ask", tag=str.lower):
    table: str


class Options(_Question):
    player: str
    dice: list[int]
    box: str | None = None  # One whose score is to be corrected.


class Hint(_Question):
    player: str
    dice: list[int] | None = None  # Unless the card has rolled them.


class Review(_Question):
    pass


Question = Options | Hint | Review


def answer(keeper: Scorekeeper, question: Question) -> Any:
    view = look(table := keeper.table(question.table))
    if isinstance(question, Review):
        return [hints.review(table, view.cards[seat]) for seat in hints.reviewable(view)]
    seat = view.seat_of(question.player)
    if isinstance(question, Hint):
        return _hint(table, view, seat, question.dice)
    card, dice = view.cards[seat], read_dice(question.dice)
    if question.box is None:
        options = card.options(dice)
    else:
        box = GAMES[view.game].find_box(question.box) or ""
        options = {box: card.correction(box, None, dice)["points"]}
    return [{"box": box, "title": label(box), "points": n} for box, n in options.items()]


def _hint(table: Table, view: View, seat: int, dice: list[int] | None) -> dict[str, Any]:
    card, position = view.cards[seat], view.position(seat)
    if not view.may_score(seat):
        raise ScorecardError(f"{card.player} has no turn left")
    if isinstance(position, GreedPosition):
        is_rolled = view.seats[seat].rolled
        return {"text": (hints.for_a_stake if is_rolled else hints.for_any_stake)(position)}
    # The coach may think for seconds before it would refuse these.
    if dice is not None:
        return {"text": hints.for_typed_dice(table, card, read_dice(dice))}
    if not view.sheets[seat].dice:
        raise ScorecardError("a hint needs dice: roll them, or tap them in")
    move, text = hints.for_rolled_dice(table, card)
    return {"text": text, "hold": move.hold}
