"""Whose turn it is at a table, when its game ends, and who won. Pure: summaries in, answers out."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scorecards import names
from scorecards.rankings import Summary


class Status(NamedTuple):
    round: int
    next: str | None
    finished: bool
    winners: tuple[str, ...]  # Empty until the game is finished.


class Stat(NamedTuple):
    player: str
    game: str
    played: int
    wins: int
    mean: float
    best: int


def by_game(cards: Iterable[Summary]) -> dict[str, list[Summary]]:
    """A table's cards in the order of their seats. `new_card` may have put several games there."""
    games: dict[str, list[Summary]] = {}
    for card in sorted(cards, key=lambda card: card.made_at):
        games.setdefault(card.game, []).append(card)
    return games


def status(seats: Sequence[Summary], rolled: bool | None = None) -> Status:
    """With `rolled`, as seen with rolled dice or with real ones: those of the other kind wait."""
    playing = contenders(seats)
    if waiting := [seat for seat in playing if has_turns_left(seat, seats)]:
        # Dice that are rolled come first. One who is behind, having joined late, catches up.
        up = min(waiting, key=lambda s: (not plays_with(s, rolled), not s.is_in_turn, s.turns))
        return Status(up.turns + 1, up.player, False, ())
    best = max((seat.total for seat in playing), default=0)
    winners = tuple(seat.player for seat in playing if seat.total == best)
    is_known = not any(seat.has_unread_rival for seat in seats)
    last_round = max((seat.turns for seat in seats), default=0)
    return Status(last_round, None, is_known, winners if is_known else ())


def plays_with(seat: Summary, rolled: bool | None) -> bool:
    """A card is rolled or typed in for life. One that is untouched may become either."""
    return rolled in (None, seat.rolled) or not (seat.rolled or seat.turns)


def contenders(seats: Sequence[Summary]) -> list[Summary]:
    """All but those who left with turns to play. Going home after one's last changes nothing."""
    return [seat for seat in seats if not (seat.has_left and has_turns_left(seat, seats))]


def leavers(seats: Iterable[Summary]) -> list[str]:
    return [seat.player for seat in seats if seat.has_left]


def has_turns_left(seat: Summary, seats: Sequence[Summary]) -> bool:
    last_round = last_round_since(seats)
    if last_round is not None:
        return (seat.scored_at or 0.0) < last_round
    return seat.finished_at is None


def last_round_since(seats: Sequence[Summary]) -> float | None:
    """In Greed, when a total first reached the target. Each other player then has one turn."""
    return min((seat.reached_at for seat in seats if seat.reached_at is not None), default=None)


def undo_refusal(seat: Summary, seats: Sequence[Summary]) -> str | None:
    """Why another player's move keeps this one's last score from being taken back."""
    if seat.scored_at is None:
        return None
    others = [other for other in seats if other is not seat]
    later = [other for other in others if (other.scored_at or 0.0) > seat.scored_at]
    for other in others:
        # The undo would give the dice back to one who has seen a rival's.
        is_rolling = other.is_in_turn and not other.has_left
        if seat.rolled and other.rolled and (is_rolling or other in later):
            return f"too late to undo: {other.player}'s dice are rolled"
    if later and last_round_since(seats) is not None:
        # Nothing would tell whether their next score was a correction or their last turn.
        newest = max(later, key=lambda other: other.scored_at or 0.0)
        return f"the last round has begun, so undo later scores first: {newest.player}'s is last"
    return None


def rematch_order(seats: Sequence[Summary]) -> list[str]:
    return [seat.player for seat in (*seats[1:], *seats[:1]) if not seat.has_left]


def stats(tables: Iterable[Iterable[Summary]]) -> list[Stat]:
    """From the games that are finished, most wins first. A player has their newest spelling."""
    results: dict[tuple[str, str], list[tuple[Summary, bool]]] = {}
    for seats in (seats for table in tables for seats in by_game(table).values()):
        if (end := status(seats)).finished:
            for seat in contenders(seats):
                own = results.setdefault((names.key(seat.player), seat.game), [])
                own.append((seat, seat.player in end.winners))
    rows = []
    for (_, game), own in results.items():
        totals = [seat.total for seat, _ in own]
        player = max((seat for seat, _ in own), key=lambda seat: seat.made_at).player
        wins = sum(won for _, won in own)
        rows.append(Stat(player, game, len(own), wins, sum(totals) / len(own), max(totals)))
    return sorted(rows, key=lambda row: (row.game, -row.wins, -row.mean, row.player))
