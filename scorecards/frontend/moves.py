"""Each thing that people do at a table: done, and then told in words.

`view` is the table as they saw it. `expected` and `by` are as for a `Table`.
"""

import shlex
from collections.abc import Sequence

from scorecards.errors import InvalidScore, listing
from scorecards.frontend.typed import Move, check_newcomers
from scorecards.frontend.view import View, look
from scorecards.frontend.wording import describe, getting_in, in_box, label, title
from scorecards.games import GAMES, names, turns
from scorecards.games.dice import Dice
from scorecards.games.greed_card import made_in
from scorecards.games.sheet import Score
from scorecards.servers.table import Expected
from scorecards.table import Table


def register(
    table: Table,
    view: View,
    seat: int,
    move: Move,
    *,
    expected: Expected | None = None,
    by: str | None = None,
) -> str:
    player = view.seats[seat].player
    _check_input(view, seat, move)
    points = table.register(player, move.box, move.points, dice=move.dice, expected=expected, by=by)
    return scored(table, view, seat, move, points)


def scored(table: Table, view: View, seat: int, move: Move, points: int) -> str:
    """The news of a score that the view does not have yet."""
    card, after = view.cards[seat], look(table, view.game, view.rolled)
    before, now = view.sheets[seat], after.sheets[after.seat_of(card.player)]
    news = f"{card.player} scores {points}{in_box(move.box)}"
    if gained := now.yahtzee_bonus - before.yahtzee_bonus:
        news += f", and a Yahtzee bonus of {gained}"
    if gained := now.upper_bonus - before.upper_bonus:
        news += f", and the upper bonus of {gained}"
    news += f". {'Final total' if now.finished else 'Total'} {now.total}."
    if card.target and (made := _made(view, seat, move)) > points:
        news += f" The {made} does not count: {getting_in(card.game)}."
    if view.status.next not in (None, card.player):
        news += f" That was out of turn: it was {view.status.next}'s."
    has_reached = turns.last_round_since(after.seats) and not turns.last_round_since(view.seats)
    if has_reached and not after.status.finished:
        news += " That reaches the target, so each other player has one more turn."
    return news


def roll(
    table: Table, view: View, seat: int, hold: Dice = (), *, expected: Expected | None = None
) -> str:
    """There is news only if the throw lost what was at stake."""
    table.roll(view.seats[seat].player, hold, expected=expected)
    return loss(table, view, seat)


def loss(table: Table, view: View, seat: int) -> str:
    player, at_stake = view.seats[seat].player, view.turns[seat].at_stake
    if not at_stake:
        return ""
    after = look(table, view.game)
    return "" if after.turns[after.seat_of(player)].dice else f"{player} lost {at_stake}."


def correct(
    table: Table,
    view: View,
    seat: int,
    move: Move,
    turn: int | None,
    *,
    expected: Expected | None = None,
    by: str | None = None,
) -> str:
    """Of the move's box, or in Greed of that turn."""
    player = view.seats[seat].player
    table.correct(
        player, move.box, move.points, dice=move.dice, turn=turn, expected=expected, by=by
    )
    after = look(table, view.game)
    own = after.cards[after.seat_of(player)]
    event = next(event for event in reversed(own.moves()) if event["type"] == "corrected")
    where = in_box(move.box) or f" in turn {turn}"
    now, was = made_in(event), made_in(event["was"])
    news = f"{player} has {now}{where}, {'as before' if now == was else f'not {was}'}."
    if "made" in event:
        news += f" It does not count: {getting_in(view.game)}."
    return f"{news} Total {own.sheet().total}."


def undo(
    table: Table,
    view: View | None = None,
    seat: int | None = None,
    box: str | None = None,
    *,
    expected: Expected | None = None,
    by: str | None = None,
) -> str:
    """The table's last score, or else this player's last, or the one in their box."""
    if view is None or seat is None:
        card, score = table.undo_last()
        player, game = card.player, card.game
    else:
        player, game = view.seats[seat].player, view.game
        score = table.undo(player, box, expected=expected, by=by)
    return taken_back(table, game, player, score)


def taken_back(table: Table, game: str, player: str, score: Score) -> str:
    after = look(table, game)
    seat = after.seat_of(player)
    news = f"Took back {describe(score)} from {player}. Total {after.seats[seat].total}."
    if after.cards[seat].moves()[-1].get("keeps_place"):
        news += f" {player}'s next turn takes its place."
        news += " If it was one too many, undo the later ones too."
    return news


def join(table: Table, players: Sequence[str]) -> str:
    check_newcomers(players, seated := table.cards())
    known, cards = {card.player for card in seated}, table.join_all(players)
    news = [
        f"{card.player} {'is back in' if card.player in known else 'joins'} "
        f"the game of {label(card.game)}."
        for card in cards
    ]
    return " ".join(news + spelling_remarks(table, [p for p in players if p not in known]))


def leave(table: Table, player: str) -> str:
    was_over = table.status(table.card(player).game).finished
    card = table.leave(player)
    if was_over:
        return f"{card.player} leaves, and will not be in a rematch."
    end = ", and that ends the game" * table.status(card.game).finished
    return f"{card.player} leaves{end}; join brings them back."


def rename(table: Table, player: str, name: str, *, everywhere: bool = False) -> str:
    before = table.card(player).player
    card = table.rename(player, name, everywhere=everywhere)
    before = player if everywhere and before == card.player else before
    return f"{before} is now {card.player}{', at all their tables' * everywhere}."


def end(table: Table) -> str:
    table.end()
    return "The game is given up. It has no winner, and is in no statistics."


def rematch(table: Table, newcomers: Sequence[str] = ()) -> tuple[Table, str]:
    check_newcomers(newcomers, table.cards())
    new = table.rematch(*newcomers)
    return new, " ".join([begun(new), *spelling_remarks(new, newcomers)])


def begun(table: Table) -> str:
    view = look(table)
    return f"{title(view.cards[0])} for {', '.join(card.player for card in view.cards)}."


def spelling_remarks(table: Table, newcomers: Sequence[str]) -> list[str]:
    """On each whose name is new, but differs only in its accents from a player's of late."""
    if not newcomers:
        return []
    lately = table.keeper.catalog.lately_seated(but=table.name)
    known = {card.names[-1]: card.names[-1:] for card in lately if "bot" not in card.opening}
    here = {names.key(card.player) for card in table.cards()}
    return [
        f"{player} is new, but {listing(alike)} has played before. If that is one person: "
        f"scorecards rename {_as_word(player)} {_as_word(alike[0])} --everywhere"
        for player in newcomers
        if (alike := [n for n in names.matching(player, known) if names.key(n) not in here])
    ]


def _as_word(name: str) -> str:
    """For a shell. `shlex` would quote every name with an accent."""
    return name if name.isalnum() else shlex.quote(name)


def _check_input(view: View, seat: int, move: Move) -> None:
    """The card would refuse these too, but would say to roll, which takes other dice."""
    card, sheet, is_bare = view.cards[seat], view.sheets[seat], move[1:] == (None, None)
    if move.box in sheet.scores or (is_bare and sheet.dice) or view.rolled:
        return
    if view.seats[seat].rolled:
        raise InvalidScore(
            f"{card.player}'s card rolls its own dice; "
            f"see scorecards play --table {shlex.quote(card.table)}"
        )
    if is_bare and move.box:
        raise InvalidScore(f"give dice or points for {move.box}, or x to cross it out")


def _made(view: View, seat: int, move: Move) -> int:
    """A turn of Greed, whether or not it will count."""
    if move.dice:
        return GAMES[view.game].score(move.dice, None)
    return view.turns[seat].at_stake if move.points is None else move.points
