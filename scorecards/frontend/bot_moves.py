"""Moving the bots: a step is planned, shown for a moment, and then taken."""

from typing import NamedTuple

from scorecards.bots.choosing import choose
from scorecards.bots.position import BoxPosition, Position, Step
from scorecards.frontend import moves
from scorecards.frontend.typed import Move
from scorecards.frontend.view import View, look
from scorecards.frontend.wording import dice_to_throw, label
from scorecards.games.dice import spell
from scorecards.table import Table

PACE = 1.0  # Seconds for which a step is shown.


class Plan(NamedTuple):
    player: str
    position: Position
    step: Step


def bot_that_is_up(view: View) -> int | None:
    return view.up if view.up is not None and view.seats[view.up].bot else None


def needs_coach(view: View, seat: int) -> bool:
    """If so, `plan` may take seconds unless the coach is ready."""
    return view.seats[seat].bot == "perfect" and isinstance(view.position(seat), BoxPosition)


def plan(view: View, seat: int) -> Plan:
    own, position = view.seats[seat], view.position(seat)
    return Plan(own.player, position, choose(own.bot or "", position))


def describe(planned: Plan) -> str:
    position, step = planned.position, planned.step
    if step.box:
        return f"It takes {label(step.box).lower()}."
    if isinstance(position, BoxPosition):
        return f"It holds {spell(step.hold) or 'nothing'}." if position.dice else ""
    return "It banks." if step.scores else f"It throws {dice_to_throw(position.to_throw)}."


def take(table: Table, view: View, planned: Plan) -> str:
    """Returns the news, if there is any. If the game has moved on, it does nothing."""
    if not table.move_bot(*planned):
        return ""
    seat = view.seat_of(planned.player)
    if not planned.step.scores:
        return moves.loss(table, view, seat)
    after = look(table, view.game)
    points = after.cards[after.seat_of(planned.player)].turns()[-1]
    return moves.scored(table, view, seat, Move(planned.step.box, None, None), points)
