"""The commands that open a full screen. They need the `tui` extra."""

import getpass
import sys
from collections.abc import Sequence
from importlib.util import find_spec

import click

from scorecards import Card, ScorecardError, Scorekeeper, names
from scorecards.cli import shared
from scorecards.cli.output import print_sheets
from scorecards.games import GAMES, find_game
from scorecards.games.box_names import squeeze
from scorecards.sheet import is_typed_in
from supervisor.errors import suggestion


def _need_a_screen() -> None:
    if find_spec("textual") is None:
        raise click.ClickException(
            "this needs the extra scorecards[tui]; in the checkout, run: pip install '.[tui]'"
        )
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.ClickException("this needs a terminal")


@click.command()
@click.argument("game", required=False, shell_complete=shared.complete_game)
@click.argument("players", nargs=-1, callback=shared.without_commas)
@click.option(
    "--table", "-t", shell_complete=shared.complete_table, help="The table to resume or start."
)
@click.option("--new", "anew", is_flag=True, help="Start a new game even if one is unfinished.")
@shared.bonus_option
@shared.joker_option
@shared.directory_option
def play(
    game: str | None,
    players: Sequence[str],
    table: str | None,
    anew: bool,
    no_bonus: bool,
    joker: str,
) -> None:
    """Play Yahtzee or Yatzy with rolled dice, alone or taking turns.

    The newest unfinished game that fits what you give is resumed, on the same dice.

    \b
      scorecards play
      scorecards play yatzy Åsa Bo
    """
    _need_a_screen()
    from scorecards.screens.play import Play  # Needs Textual, which is optional.

    if game is not None and squeeze(game) not in GAMES and not suggestion(game, GAMES):
        players = [game.removesuffix(","), *players]  # It is not even a misspelt game.
        game = None
    if game is not None and not find_game(game).boxes:
        raise ScorecardError(f"{game} has no rolled cards; keep its score with new and register")
    game = game and find_game(game).name
    keeper = shared.open_keeper(create=True)
    cards = None if anew else unfinished_game(keeper, game, players, table, not no_bonus, joker)
    if not cards and table is not None and keeper.cards(table):
        raise ScorecardError(
            f"table {table!r} is finished, typed in, or for another game or players"
        )
    cards = cards or shared.new_table(
        keeper,
        game or "yahtzee",
        players or [getpass.getuser()],
        table,
        upper_bonus=not no_bonus,
        joker=joker,
    )
    if trouble := Play(keeper, cards).run():
        raise trouble
    print_sheets(shared.each_readable(keeper.cards(cards[0].table), Card.sheet))


def unfinished_game(
    keeper: Scorekeeper,
    game: str | None,
    players: Sequence[str],
    table: str | None,
    upper_bonus: bool = True,
    joker: str = "forced",
) -> list[Card] | None:
    """The newest table that can be played on. What is not given, or is the default, fits any."""
    wanted = set(map(names.key, players))
    found = {table: keeper.standings(table)} if table else keeper.all_standings()
    for name, rows in reversed(found.items()):
        games = {row.game for row in rows}
        if (
            len(games) != 1
            or all(row.finished for row in rows)
            or not find_game(rows[0].game).boxes
        ):
            continue
        seated = {names.key(row.player) for row in rows}
        if game not in (None, *games) or (wanted and wanted != seated):
            continue
        cards = keeper.cards(name)
        if (cards[0].upper_bonus and not upper_bonus) or joker not in ("forced", cards[0].joker):
            continue
        sheets = [card.sheet() for card in cards]
        rollable = [sheet for sheet in sheets if sheet.rolls_left or sheet.dice]
        # A table that nobody has touched may be waiting for real dice, so it must be asked for.
        is_asked_for = table or wanted or seated == {names.key(getpass.getuser())}
        is_begun = any(sheet.scores or sheet.dice for sheet in rollable)
        if is_begun or (is_asked_for and not any(map(is_typed_in, sheets))):
            return cards
    return None


@click.command()
@shared.table_option
@shared.directory_option
def watch(table: str | None) -> None:
    """Watch the supervisor and a table's cards, and kill them."""
    _need_a_screen()
    from scorecards.screens.watch import Watch  # Needs Textual, which is optional.

    keeper = shared.open_keeper(create=table is None)
    if table is not None:
        shared.cards_at(keeper, table)
    Watch(keeper, table).run()


COMMANDS = [play, watch]
