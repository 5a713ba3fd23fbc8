"""Scores and results in words, the same in commands and on screens."""

from collections.abc import Sequence

from scorecards import turns
from scorecards.card import Card
from scorecards.coach import Move
from scorecards.games import GAMES
from scorecards.games.game import TallyGame
from scorecards.rankings import Summary
from scorecards.sheet import Score
from supervisor.terminal import harmless as harmless


def label(category: str) -> str:
    return category.replace("_", " ").capitalize()


def title(card: Card) -> str:
    return label(card.game) + (f" to {card.target}" if card.target else "")


def in_box(category: str | None) -> str:
    return f" in {label(category).lower()}" if category else ""


def describe(score: Score) -> str:
    box = in_box(score.category)
    return f"{score.points}{box}" + (f" and its bonus of {score.bonus}" if score.bonus else "")


def describe_move(move: Move) -> str:
    if move.category:
        return f"score {label(move.category).lower()}"
    return f"hold {' '.join(map(str, move.hold))}" if move.hold else "roll all five"


def listing(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]


def whose_turn(seats: Sequence[Summary]) -> str:
    """The round and who is next, or else how the game ended."""
    status = turns.status(seats)
    if not status.finished:
        if status.next is None:
            return "The game cannot end while a card is left out; see scorecards repair."
        is_last = turns.last_round_since(seats) is not None
        return f"{'Last round' if is_last else f'Round {status.round}'}: {status.next} is next."
    if not status.winners:
        return "Everybody has left."
    best = next(seat.total for seat in seats if seat.player == status.winners[0])
    verb = "finished" if len(seats) == 1 else "share the win" if status.winners[1:] else "won"
    return f"{listing(status.winners)} {verb} with {best}."


def leader(seats: Sequence[Summary]) -> str:
    """Empty unless there is a race."""
    playing = turns.contenders(seats)
    best = max((seat.total for seat in playing), default=0)
    if len(playing) < 2 or not best or turns.status(seats).finished or seats[0].has_unread_rival:
        return ""
    leaders = [seat.player for seat in playing if seat.total == best]
    return f"{listing(leaders)} {'are level' if leaders[1:] else 'leads'} with {best}."


def getting_in(game: str) -> str:
    rules = GAMES[game]
    assert isinstance(rules, TallyGame)
    return f"it takes {rules.to_get_in} in one turn to get in"


def not_in(seats: Sequence[Summary]) -> str:
    """In Greed to a target: who has tried to get in, and failed so far."""
    out = [seat.player for seat in turns.contenders(seats) if seat.turns and not seat.total]
    if not out or turns.status(seats).finished:
        return ""
    return f"{listing(out)} {'are' if out[1:] else 'is'} not in yet: {getting_in(seats[0].game)}."
