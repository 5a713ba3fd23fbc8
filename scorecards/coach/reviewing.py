"""Goes through a rolled game again, and weighs each decision. Pure."""

from collections.abc import Iterable

from scorecards.coach.moves import Breakdown, Decision, Move
from scorecards.coach.strategy import NOISE, Strategy
from scorecards.games.box_card import Boxes
from scorecards.games.sheet import Event, Sheet


def break_down(strategy: Strategy, card: Boxes, events: Iterable[Event]) -> Breakdown:
    """Plays the events on `card`, which is empty."""
    average = strategy.expected(card.sheet())
    decisions: list[Decision] = []
    for event in events:
        if event["type"] == "undone":
            # No die is rolled between a score and its undo, so it is as if it was never made.
            decisions = [d for d in decisions if d.made.category != event["category"]]
        elif card.dice:
            decisions.append(_weigh(strategy, card.sheet(), event))
        card.apply(event)
    total = strategy.expected(card.sheet())
    mistakes = sum((-decision.lost for decision in decisions), 0.0)
    # Only decisions and rolls move the expected total, so the rest is what the rolls did.
    return Breakdown(average, total - average - mistakes, mistakes, total, decisions)


def _weigh(strategy: Strategy, sheet: Sheet, event: Event) -> Decision:
    assert sheet.dice
    moves = strategy.moves(sheet, sheet.dice, sheet.rolls_left)
    hold = tuple(sorted(event["held"])) if event["type"] == "rolled" else None
    if hold and len(hold) == len(sheet.dice):
        # Never advised, but allowed: it gives up a roll, and leaves the same dice.
        made = Move(None, hold, strategy.expected(sheet._replace(rolls_left=sheet.rolls_left - 1)))
    else:
        made = next(m for m in moves if (m.category, m.hold) == (event.get("category"), hold))
    best = moves[0] if moves[0].expected - made.expected > NOISE else made
    lost = best.expected - made.expected
    return Decision(len(sheet.scores) + 1, sheet.dice, sheet.rolls_left, made, best, lost)
