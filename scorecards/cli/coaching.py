"""The commands that ask the coach."""

from collections.abc import Sequence

import click

from scorecards import coach
from scorecards.cli import shared
from scorecards.cli.grids import console, grid
from scorecards.cli.output import print_json, progress_bar, say
from scorecards.cli.shared import Reading, directory_option, json_option, open_table, table_option
from scorecards.errors import ScorecardError
from scorecards.frontend import hints, which_table
from scorecards.frontend.view import CardView
from scorecards.frontend.wording import describe_move
from scorecards.games.dice import read_dice, spell
from scorecards.table import Table

_SOLVING = "Solving the game, just this once"


@click.command(cls=Reading)
@click.argument("player", shell_complete=shared.complete_player)
@click.argument("words", nargs=-1, metavar="[DICE]")
@click.option(
    "--rolls-left",
    type=int,
    metavar="N",
    help="0, 1 or 2. Default: as on a card that has rolled, else 2.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="How many moves to list. Default: 5, or all with --json.",
)
@table_option
@json_option
@directory_option
def advise(
    player: str,
    words: Sequence[str],
    rolls_left: int | None,
    limit: int | None,
    table: str | None,
    as_json: bool,
) -> None:
    """List the best moves, and what each costs against the best.

    The best move gives the highest score on average. A card that has rolled needs no dice.

    \b
      scorecards advise åsa 1 1 6 6 6
      scorecards advise åsa 16666 --rolls-left 0
    """
    words = [player, *words]
    at = shared.table_to_change(table, which_table.seats(words))  # The card is marked.
    card, dice = shared.player_and(at, words, lambda _, text: read_dice(text) if text else None)
    with progress_bar(_SOLVING) as progress:
        moves = coach.advice(card, dice, rolls_left, progress)
    card.mark_hinted()
    costs = [(move, abs(moves[0].expected - move.expected)) for move in moves]
    if as_json:
        return print_json([move._asdict() | {"cost": cost} for move, cost in costs[:limit]])
    lines = [
        (describe_move(move), f"{move.expected:.2f}", f"{cost:.2f}")
        for move, cost in costs[: limit or 5]
    ]
    console().print(grid(["Move", ">Expected total", ">Cost"], lines))


@click.command(cls=Reading)
@click.argument("player", nargs=-1, shell_complete=shared.complete_player)
@table_option
@json_option
@directory_option
def review(player: Sequence[str], table: str | None, as_json: bool) -> None:
    """Split a rolled game's score into best play, luck and mistakes.

    With no player, it reviews every card at the table that has rolled its own dice.
    """
    at = open_table(table)
    if player:
        view, seat = shared.seat_of(at, at.card(" ".join(player)))
        cards = [view.cards[seat]]
    else:
        cards = [card for view in shared.games_at(at) for card in view.cards if _has_rolled(card)]
    if not cards:
        raise ScorecardError(
            f"no card at table {at.name!r} has rolled its own dice; see scorecards play"
        )
    reviews = [(card, _break_down(at, card)) for card in cards]
    if as_json:
        return print_json(
            [
                {"player": card.player, "finished": card.sheet().finished}
                | parts._asdict()
                | {"costliest": parts.costliest()}
                for card, parts in reviews
            ]
        )
    for card, parts in reviews:
        _print_parts(card, parts)
        say("")
        _print_costliest(parts)
        say("")


def _has_rolled(card: CardView) -> bool:
    return any(entry.action == "rolled" for entry in card.history())


def _break_down(table: Table, card: CardView) -> coach.Breakdown:
    with progress_bar(_SOLVING) as progress:
        return hints.breakdown(table, card, progress)


def _print_parts(card: CardView, parts: coach.Breakdown) -> None:
    average, luck, mistakes, total, _ = parts.rounded(2)
    lines = [
        ("Average of best play", f"{average:.2f}"),
        ("Luck", f"{luck:+z.2f}"),
        ("Mistakes", f"{mistakes:z.2f}"),
        ("Total" if card.sheet().finished else "Expected total", f"{total:.2f}"),
    ]
    console().print(grid(["", f">{card.player}"], lines))


def _print_costliest(parts: coach.Breakdown) -> None:
    if not parts.costliest():
        return say("No mistakes.")
    lines = [
        (
            decision.round,
            spell(decision.dice),
            decision.rolls_left,
            describe_move(decision.made),
            describe_move(decision.best),
            f"{decision.lost:.2f}",
        )
        for decision in parts.costliest()
    ]
    console().print(grid([">Round", "Dice", ">Rolls left", "Played", "Best", ">Cost"], lines))
