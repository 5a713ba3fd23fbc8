"""The commands that open a full screen. They need the `tui` extra."""

import getpass
import sys
from collections.abc import Sequence
from importlib.util import find_spec

import click

from scorecards.bots.levels import LEVELS
from scorecards.cli import shared
from scorecards.cli.grids import print_table
from scorecards.errors import ScorecardError
from scorecards.frontend import which_table
from scorecards.frontend.resuming import TARGET, game_and_players, unfinished_game
from scorecards.games import GAMES
from scorecards.table import Table


def _need_a_screen() -> None:
    if find_spec("textual") is None:
        raise click.ClickException(
            "this needs the extra scorecards[tui]; in the checkout, run: pip install '.[tui]'"
        )
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.ClickException("this needs a terminal")


@click.command()
@click.argument(
    "words",
    nargs=-1,
    metavar="[GAME] [PLAYERS]...",
    callback=shared.without_commas,
    shell_complete=shared.complete_game,
)
@click.option(
    "--table", "-t", shell_complete=shared.complete_table, help="The table to resume or start."
)
@click.option("--new", "anew", is_flag=True, help="Start a new game even if one is unfinished.")
@click.option(
    "--bot",
    "bots",
    multiple=True,
    type=click.Choice(LEVELS, case_sensitive=False),
    help="Add a computer opponent. Give it once for each.",
)
@shared.bonus_option
@shared.joker_option
@shared.target_option
@shared.directory_option
def play(
    words: Sequence[str],
    table: str | None,
    anew: bool,
    bots: Sequence[str],
    no_bonus: bool,
    joker: str | None,
    target: int | None,
) -> None:
    """Play Yahtzee, Yatzy or Greed with rolled dice, alone or taking turns.

    The newest unfinished game that fits what you give is resumed, on the same dice.

    \b
      scorecards play
      scorecards play yatzy Åsa Bo
      scorecards play yatzy Åsa --bot good --bot perfect
      scorecards play greed Åsa Bo --to 5000
    """
    game, players = game_and_players(words)
    new_game = game or ("yahtzee" if target is None else "greed")
    rules = shared.given_rules(new_game, no_bonus, joker, target)
    _need_a_screen()
    from scorecards.screens.play import Play  # Needs Textual, which is optional.

    keeper = shared.open_keeper(create=True)
    found = None if anew else unfinished_game(keeper, game, players, table, rules, bots)
    if found is None:
        if not GAMES[new_game].boxes:
            rules.setdefault("target", TARGET)
        players = players or [getpass.getuser()]
        found = keeper.new_table(new_game, players, name=table, bots=bots, rolled=True, **rules)
    screen = Play(keeper, found)
    _finish(screen.run(), screen.table)


@click.command()
@shared.table_option
@shared.directory_option
def pad(table: str | None) -> None:
    """Keep the score of a game with real dice, on a full screen."""
    _need_a_screen()
    from scorecards.screens.pad import Pad  # Needs Textual, which is optional.

    keeper = shared.open_keeper(create=table is None)
    found = which_table.to_keep_score_at(keeper) if table is None else keeper.table(table)
    if found is not None and not which_table.takes_real_dice(found):
        raise ScorecardError(
            f"table {found.name!r} rolls its own dice, in scorecards play; "
            "for real dice, start a table with scorecards new"
        )
    screen = Pad(keeper, found)
    _finish(screen.run(), screen.table)


def _finish(trouble: BaseException | None, table: Table | None) -> None:
    """`table` is the one that the screen showed last: after a rematch, the new one."""
    if trouble:
        raise trouble
    if table is not None:
        print_table(table)


@click.command()
@shared.table_option
@shared.directory_option
def watch(table: str | None) -> None:
    """Watch the supervisor, a table and its cards, and kill them."""
    _need_a_screen()
    from scorecards.screens.watch import Watch  # Needs Textual, which is optional.

    keeper = shared.open_keeper(create=table is None)
    if table is not None:
        keeper.table(table)
    Watch(keeper, table).run()
