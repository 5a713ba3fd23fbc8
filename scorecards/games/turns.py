"""The rules of a table: whose turn it is, what may be undone, when the game ends, and who won."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from scorecards.errors import ScorecardError
from scorecards.games.summary import Summary

Seats = Sequence[Summary]  # Those of one game, in order.


class Status(NamedTuple):
    round: int
    next: str | None
    finished: bool
    winners: tuple[str, ...]  # Empty until the game is finished, and if it was given up.


def by_game(cards: Iterable[Summary]) -> dict[str, list[Summary]]:
    """A table's cards in the order of their seats. `new_card` may have put several games there."""
    games: dict[str, list[Summary]] = {}
    for card in sorted(cards, key=lambda card: card.seat):
        games.setdefault(card.game, []).append(card)
    return games


def status(seats: Seats, rolled: bool | None = None) -> Status:
    """With `rolled`, as seen with rolled dice or with real ones: those of the other kind wait."""
    playing, last_round = contenders(seats), max((seat.turns for seat in seats), default=0)
    if is_ended(seats):
        return Status(last_round, None, True, ())
    if waiting := [seat for seat in playing if has_turns_left(seat, seats)]:
        # Dice that are rolled come first. One who is behind, having joined late, catches up.
        up = min(waiting, key=lambda s: (not plays_with(s, rolled), not s.is_in_turn, s.turns))
        return Status(up.turns + 1, up.player, False, ())
    best = max((seat.total for seat in playing), default=0)
    winners = tuple(seat.player for seat in playing if seat.total == best)
    is_known = not any(seat.has_unread_rival for seat in seats)
    return Status(last_round, None, is_known, winners if is_known else ())


def is_ended(seats: Seats) -> bool:
    """Whether the game was given up."""
    return any(seat.is_ended for seat in seats)


def plays_with(seat: Summary, rolled: bool | None) -> bool:
    """A card is rolled or typed in for life. One that is untouched may become either."""
    return rolled in (None, seat.rolled) or not (seat.rolled or seat.turns)


def contenders(seats: Seats) -> list[Summary]:
    """All but those who left with turns to play. Going home after one's last changes nothing."""
    return [seat for seat in seats if not (seat.has_left and has_turns_left(seat, seats))]


def leavers(seats: Iterable[Summary]) -> list[str]:
    return [seat.player for seat in seats if seat.has_left]


def has_turns_left(seat: Summary, seats: Seats) -> bool:
    if last_round := last_round_since(seats):
        return seat.last_score < last_round
    return seat.finished_at is None


def last_round_since(seats: Seats) -> float:
    """In Greed, the place where a total first reached the target. Each rival then has one turn."""
    return min((seat.reached_target for seat in seats if seat.reached_target), default=0)


def check_takes_moves(seat: Summary, seats: Seats) -> None:
    if is_ended(seats):
        raise ScorecardError(f"the game at table {seat.table!r} was ended; start a rematch")
    if seat.target:
        check_end_is_known(seats)


def check_end_is_known(seats: Seats) -> None:
    """A card that cannot be read may have reached the target, or be the last that was filled."""
    if seats[0].has_unread_rival and (seats[0].target or status(seats).next is None):
        raise ScorecardError(
            f"a card at table {seats[0].table!r} is left out, so the game may be over; "
            "repair or remove that card first"
        )


def check_turn(seat: Summary, seats: Seats) -> None:
    """Out of turn is allowed, but only for one who has a turn left."""
    check_takes_moves(seat, seats)
    if seat.has_left:
        cure = "" if status(seats).winners else "; join brings them back"
        raise ScorecardError(f"{seat.player} has left table {seat.table!r}{cure}")
    if seat.finished_at is None and not has_turns_left(seat, seats):  # A full card says so itself.
        if status(seats).finished:
            raise ScorecardError(
                f"the game at table {seat.table!r} is over; correct a score, or start a rematch"
            )
        raise ScorecardError(f"{seat.player} has had their last turn")


def check_undo(seat: Summary, seats: Seats, rolls: Iterable[tuple[str, float]]) -> None:
    """`rolls` has the name of each rival, also of one who is gone, and the place of their last."""
    check_takes_moves(seat, seats)
    if seat.bot:
        raise ScorecardError(f"too late to undo: {seat.player} is a bot, and its scores stand")
    if not seat.turns:
        return
    for rival, place in rolls:
        if seat.rolled and place > seat.last_score:  # They would choose again, knowing more.
            raise ScorecardError(f"too late to undo: {rival}'s dice are rolled")
    newest = max(seats, key=lambda other: other.last_score)
    if newest.last_score > seat.last_score and last_round_since(seats):
        raise ScorecardError(
            f"the last round has begun, so undo later scores first: {newest.player}'s is last. "
            "A score can be corrected where it stands"
        )


def keeps_place(seat: Summary, seats: Seats) -> bool:
    """Whether this player's last Greed turn, once undone, is to be entered where it stood."""
    return any(other.last_score > seat.last_score for other in seats)


def lapsed_places(seats: Collection[Summary]) -> set[float]:
    """Once all after a kept place is undone, turns are entered in the order in which they come."""
    newest = max((seat.last_score for seat in seats), default=0)
    return {place for seat in seats for place in seat.kept_places if place > newest}


def ends_by_leaving(seat: Summary, seats: Seats) -> bool:
    without = [other._replace(has_left=True) if other is seat else other for other in seats]
    return status(without).finished and not status(seats).finished


def past_the_end(
    turns: Mapping[str, Sequence[tuple[float, int]]], target: int
) -> list[tuple[float, str, int]]:
    """The Greed turns that nobody would have got to play: each one's place, player and number.

    `turns` has the place and the points of each player's.
    """
    reached = [
        (place, player)
        for player, own in turns.items()
        for (place, _), total in zip(own, accumulate(points for _, points in own), strict=True)
        if total >= target
    ]
    if not reached:
        return []
    (last_round, first), found = min(reached), []
    for player, own in turns.items():
        later = [(place, player, n) for n, (place, _) in enumerate(own, 1) if place > last_round]
        found += later if player == first else later[1:]
    return found


def rematch_order(seats: Seats) -> list[Summary]:
    return [seat for seat in (*seats[1:], *seats[:1]) if not seat.has_left]
