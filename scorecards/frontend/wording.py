"""Scores and results in words, the same in every front end."""

from heapq import nlargest
from typing import TYPE_CHECKING

from scorecards.errors import listing
from scorecards.frontend.view import CardView, View
from scorecards.games import GAMES, turns
from scorecards.games.dice import spell
from scorecards.games.game import TallyGame
from scorecards.games.greed_card import made_in
from scorecards.games.history import Correction, Entry, entry_of
from scorecards.games.results import HighScore
from scorecards.games.sheet import Score
from scorecards.games.summary import Summary
from scorecards.games.turns import Seats
from supervisor.terminal import harmless as harmless

if TYPE_CHECKING:
    from scorecards.coach import Move


def sentence(text: str) -> str:
    """Of a refusal's message, say."""
    return f"{text[:1].upper()}{text[1:]}."


def label(category: str) -> str:
    return category.replace("_", " ").capitalize()


def title(card: CardView) -> str:
    return label(card.game) + (f" to {card.target}" if card.target else "")


def in_box(category: str | None) -> str:
    return f" in {label(category).lower()}" if category else ""


def describe(score: Score) -> str:
    box = in_box(score.category)
    return f"{score.points}{box}" + (f" and its bonus of {score.bonus}" if score.bonus else "")


def describe_entry(player: str, entry: Entry) -> str:
    """One line of a table's history."""
    score = Score(*entry[2:])
    if isinstance(entry, Correction):
        where = f" in turn {entry.turn}" * bool(entry.turn)
        return f"{player}'s {describe(entry.was)}{where} was corrected to {entry.points}."
    if entry.action == "rolled":
        return f"{player} rolled {spell(entry.dice or ())}."
    if entry.action == "undone":
        return f"{player}'s {describe(score)} was taken back."
    return f"{player} scored {describe(score)}."


def changes(view: View, count: int) -> list[str]:
    """Who changed what, newest first. Rolls are left out."""
    made = [(move, card) for card in view.cards for move in card.timeline.moves]
    newest = nlargest(
        count, (m for m in made if m[0].event["type"] != "rolled"), lambda m: m[0].time
    )
    lines = []
    for (event, time, _), card in newest:
        line, by = describe_entry(card.player, entry_of(event, time)), event.get("by")
        lines.append(line if by is None or by in card.names else f"{by}: {line}")
    return lines


def describe_move(move: "Move") -> str:
    if move.category:
        return f"score {label(move.category).lower()}"
    return f"hold {' '.join(map(str, move.hold))}" if move.hold else "roll all five"


def rolls_left(count: int) -> str:
    return f"{count} roll{'s' * (count != 1)} left"


def dice_to_throw(count: int) -> str:
    return {1: "the last die", 5: "all five again"}.get(count, f"{count} dice")


def banked(view: View, seat: int) -> int:
    """In rolled Greed, what the stake would count."""
    game, at_stake = GAMES[view.game], view.turns[seat].at_stake
    assert isinstance(game, TallyGame)
    return at_stake if view.seats[seat].total or at_stake >= game.to_get_in else 0


def bank_or_throw(view: View, seat: int) -> str:
    rest = dice_to_throw(view.turns[seat].to_throw)
    if banked(view, seat):
        return f"Bank, or throw {rest}."
    return f"Throw {rest}. Banked now it counts 0: {getting_in(view.game)}."


def stake_counts(view: View, seat: int) -> bool:
    """If not, the key or the button that banks must say so."""
    return banked(view, seat) == view.turns[seat].at_stake


def written(card: CardView, where: str | int) -> str:
    """The score that stands in a box, or in a turn of Greed, as it was entered."""
    if isinstance(where, str):
        return f"{card.player}'s {card.sheet().scores[where]}{in_box(where)}"
    return f"{card.player}'s {made_in(card.timeline.scores()[where - 1])} in turn {where}"


def why_no_turn(view: View, seat: int) -> str:
    own = view.seats[seat]
    return f"{own.player} has {'left' if own.has_left else 'no turn left'}."


def to_do(view: View, seat: int) -> str:
    """What the player who is up may do with rolled dice."""
    if view.sheets[seat].dice is None:
        return f"{view.seats[seat].player} is to {'throw' if view.cards[seat].target else 'roll'}."
    return f"{turn_so_far(view, seat)} {choice(view, seat)}"


def turn_so_far(view: View, seat: int) -> str:
    """Once the dice are rolled."""
    player = view.seats[seat].player
    if view.cards[seat].target:
        return f"{player}: {view.turns[seat].at_stake} at stake."
    return f"{player}: {rolls_left(view.sheets[seat].rolls_left)}."


def choice(view: View, seat: int) -> str:
    if view.cards[seat].target:
        return bank_or_throw(view, seat)
    return "Hold and roll, or score." if view.sheets[seat].rolls_left else "Choose a box."


def how_played(score: HighScore) -> str:
    return ("rolled" if score.rolled else "typed") + ", with hints" * score.hinted


def heading(seat: Summary) -> str:
    return seat.player + " (left)" * seat.has_left


def state(seats: Seats) -> str:
    """Of a game, in one word."""
    if turns.is_ended(seats):
        return "ended"
    return "finished" if turns.status(seats).finished else "open"


def remarks(view: View) -> str:
    """How the game stands."""
    out = not_in(view.seats) if view.cards[0].target else ""
    return " ".join(filter(None, (leader(view.seats), out, whose_turn(view.seats))))


def whose_turn(seats: Seats) -> str:
    """The round and who is next, or else how the game ended."""
    status = turns.status(seats)
    if not status.finished:
        if status.next is None:
            return "The game cannot end while a card is left out; see scorecards repair."
        is_last = turns.last_round_since(seats)
        return f"{'Last round' if is_last else f'Round {status.round}'}: {status.next} is next."
    if not status.winners:
        return "The game was given up." if turns.is_ended(seats) else "Everybody has left."
    best = next(seat.total for seat in seats if seat.player == status.winners[0])
    verb = "finished" if len(seats) == 1 else "share the win" if status.winners[1:] else "won"
    return f"{listing(status.winners)} {verb} with {best}."


def leader(seats: Seats) -> str:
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


def not_in(seats: Seats) -> str:
    """In Greed to a target: who has tried to get in, and failed so far."""
    out = [seat.player for seat in turns.contenders(seats) if seat.turns and not seat.total]
    if not out or turns.status(seats).finished:
        return ""
    return f"{listing(out)} {'are' if out[1:] else 'is'} not in yet: {getting_in(seats[0].game)}."
