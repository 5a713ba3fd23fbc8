"""Hints and the review, in short lines. Each marks the card that it helps before it is shown."""

from scorecards import coach
from scorecards.bots import greed
from scorecards.bots.position import GreedPosition
from scorecards.frontend.view import CardView, View
from scorecards.frontend.wording import describe_move, rolls_left
from scorecards.games import GAMES
from scorecards.games.dice import DiceInput, spell
from scorecards.progress import Progress
from scorecards.table import Table


def question(view: View, seat: int) -> str:
    """What to ask before a hint. Nothing once the card is marked; and Greed needs no mark."""
    own = view.seats[seat]
    if own.hinted or not GAMES[own.game].boxes:
        return ""
    return f"A hint marks {own.player}'s game, for good, as played with hints."


def mark(table: Table, card: CardView) -> None:
    """Also for one who scores dice for which another was given the hint."""
    table.card(card.names[0]).mark_hinted()


def passed_on(view: View, seat: int) -> str:
    """What to say before this player scores dice for which another was given the hint."""
    own = view.seats[seat]
    return "" if own.hinted else f"These dice had a hint, so that marks {own.player}'s game too."


def for_rolled_dice(table: Table, card: CardView) -> tuple[coach.Move, str]:
    best = coach.advice(card)[0]
    mark(table, card)
    return best, f"Hint: {describe_move(best)}.\nExpect {best.expected:.1f} in the end."


def for_typed_dice(table: Table, card: CardView, dice: DiceInput) -> str:
    """Only the player knows how many rolls are left, so there is a line for each case."""
    lines = [f"{left}: {describe_move(coach.advice(card, dice, left)[0])}" for left in (2, 1, 0)]
    mark(table, card)
    return "\n".join(["Hint, by the rolls left:", *lines])


def for_a_stake(position: GreedPosition) -> str:
    if not position.at_stake:
        return "Hint: throw."
    least = greed.least_to_bank(position, position.to_throw)
    return (
        "Hint: bank." if position.at_stake >= least else f"Hint: throw; it takes {least} to bank."
    )


def for_any_stake(position: GreedPosition) -> str:
    """With real dice, only the player knows what is at stake."""
    lines = (f"{n}: bank {greed.least_to_bank(position, n)} or more" for n in greed.COUNTS)
    return "\n".join(["Hint, by the dice left to throw:", *lines])


def reviewable(view: View) -> list[int]:
    """The seats whose rolled games can be reviewed, once all is over. Humans come first."""
    seats = view.seats if view.status.finished else []
    found = (n for n, seat in enumerate(seats) if seat.rolled and seat.finished_at)
    return sorted(found, key=lambda n: bool(seats[n].bot))


def breakdown(table: Table, card: CardView, progress: Progress | None = None) -> coach.Breakdown:
    """It tells the best move for the last dice, which an undo would give back."""
    parts = coach.breakdown(card, progress)
    if parts.decisions and not card.bot:
        table.card(card.names[0]).mark_reviewed()
    return parts


def review(table: Table, card: CardView) -> str:
    parts = breakdown(table, card).rounded(1)
    name = card.player if len(card.player) <= 20 else f"{card.player[:19]}…"
    lines = [
        f"{name}'s {parts.total:.0f}:",
        f"{parts.average:6.1f} is best play's average",
        f"{parts.luck:+z6.1f} luck",
        f"{parts.mistakes:z6.1f} mistakes",
    ]
    for one in parts.costliest():
        lines += [
            f"Round {one.round}, {spell(one.dice)}, {rolls_left(one.rolls_left)}",
            f"{-one.lost:6.1f} {describe_move(one.made)}",
            f"  best {describe_move(one.best)}",
        ]
    return "\n".join(lines)
