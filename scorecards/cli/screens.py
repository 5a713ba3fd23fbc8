"""The commands that open a full screen. They need the `tui` extra."""

import getpass
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from scorecards import ScorecardError, Scorekeeper, Table, names, turns
from scorecards.bots.levels import LEVELS
from scorecards.cli import shared
from scorecards.cli.output import print_table
from scorecards.errors import shown
from scorecards.games import GAMES
from scorecards.games.box_names import squeeze
from supervisor.errors import suggestion

if TYPE_CHECKING:
    from scorecards.screens.table import TableScreen

_TARGET = 3000
_NEAR = 0.75  # One wrong letter in five is a misspelt game, but Greg and Patsy are players.
_OTHER_GAMES = """
    kniffel knobeln yacht yam yams yamb jamb generala balut kismet maxiyatzy tripleyahtzee
    farkle farkel zilch zonk hotdice tenthousand 10000 5000 dixmille cosmicwimpout
    pig bunco craps perudo dudo liarsdice pokerdice dicepoker qwixx tenzi shutthebox
"""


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
    from scorecards.screens.greed import PlayGreed  # These need Textual, which is optional.
    from scorecards.screens.play import Play

    keeper = shared.open_keeper(create=True)
    found = None if anew else unfinished_game(keeper, game, players, table, rules, bots)
    if found is None:
        if not GAMES[new_game].boxes:
            rules.setdefault("target", _TARGET)
        players = players or [getpass.getuser()]
        found = keeper.new_table(new_game, players, name=table, bots=bots, rolled=True, **rules)
    _run((Play if GAMES[found.seats()[0].game].boxes else PlayGreed)(keeper, found))


def game_and_players(words: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """The game may be left out. Then a word that could be meant as one is not taken for a name."""
    if words and squeeze(words[0]) in GAMES:
        return squeeze(words[0]), words[1:]
    for place, word in enumerate(words):
        key = squeeze(word)
        is_near = place == 0 and get_close_matches(key, GAMES, cutoff=_NEAR)
        if key in GAMES:
            problem = f"{shown(word)} is a game, which goes before the players."
        elif is_near or key in _OTHER_GAMES.split():
            nearest = suggestion(key, GAMES) if is_near else ""
            problem = f"no such game {shown(word)} (there are {', '.join(GAMES)}){nearest or '.'}"
        else:
            continue
        raise ScorecardError(
            f"{problem} For a player of that name, name the game first: play yahtzee {shown(word)}"
        )
    return None, words


def unfinished_game(
    keeper: Scorekeeper,
    game: str | None,
    players: Sequence[str],
    name: str | None,
    rules: dict[str, Any],
    bots: Sequence[str] = (),
) -> Table | None:
    """The newest table that can be played on. What is not given fits any.

    But those who name the players and no bot mean to play without one, unless they name the table.
    """
    if name is not None:
        if not keeper.cards(name):
            return None
        table = keeper.table(name)
        if cause := _misfit(table, game, players, rules, bots or None):
            raise ScorecardError(f"table {table.name!r} {cause}")
        return table
    for found, rows in reversed(keeper.all_standings().items()):
        if all(row.finished for row in rows):
            continue
        table = keeper.table(found)
        if _misfit(table, game, players, rules, bots if bots or players else None):
            continue
        seats = table.seats()
        # A table that nobody has touched may be waiting for real dice, so it must be asked for.
        is_asked_for = players or _keys([s.player for s in seats]) == _keys([getpass.getuser()])
        if is_asked_for or any(seat.rolled for seat in seats):
            return table
    return None


def _misfit(
    table: Table,
    game: str | None,
    players: Sequence[str],
    rules: dict[str, Any],
    bots: Sequence[str] | None,
) -> str:
    """Why `play` cannot go on there, if it cannot."""
    card, seats = table.cards()[0], table.seats()
    humans = [seat for seat in seats if not seat.bot]
    present = [seat.player for seat in humans if not seat.has_left]
    levels = sorted(seat.bot for seat in seats if seat.bot and not seat.has_left)
    if game not in (None, card.game):
        return f"plays {card.game}, not {game}"
    if turns.status(seats).finished:
        return "is finished; see scorecards rematch"
    if not (card.target or GAMES[card.game].boxes):
        return "is a tally with no target, for real dice; see scorecards pad"
    if any(seat.turns for seat in seats) and not any(seat.rolled for seat in seats):
        return "has scores that are typed in, from real dice; see scorecards pad"
    if players and _keys(players) not in (_keys(present), _keys([s.player for s in humans])):
        return f"seats {', '.join(present)}; to change that, see scorecards join and leave"
    if bots is not None and sorted(bots) != levels:
        return f"has other bots: {', '.join(levels)}" if levels else "has no bots"
    for rule, value in rules.items():
        if (own := getattr(card, rule)) != value:
            what = rule.replace("_", " ")
            if own is None:
                return f"has no {what}"
            return f"has the {what}" + ("" if own is True else f" {own}, not {value}")
    return ""


def _keys(players: Sequence[str]) -> set[str]:
    return set(map(names.key, players))


@click.command()
@shared.table_option
@shared.directory_option
def pad(table: str | None) -> None:
    """Keep the score of a game with real dice, on a full screen."""
    _need_a_screen()
    from scorecards.screens.pad import Pad  # Needs Textual, which is optional.

    keeper = shared.open_keeper()
    found = keeper.table(table)
    if not any(turns.plays_with(seat, rolled=False) for seat in found.seats()):
        raise ScorecardError(
            f"table {found.name!r} rolls its own dice, in scorecards play; "
            "for real dice, start a table with scorecards new"
        )
    _run(Pad(keeper, found))


def _run(screen: "TableScreen") -> None:
    if trouble := screen.run():
        raise trouble
    print_table(screen.table)  # After a rematch, that is the new one.


@click.command()
@shared.table_option
@shared.directory_option
def watch(table: str | None) -> None:
    """Watch the supervisor and a table's cards, and kill them."""
    _need_a_screen()
    from scorecards.screens.watch import Watch  # Needs Textual, which is optional.

    keeper = shared.open_keeper(create=table is None)
    if table is not None:
        keeper.table(table)
    Watch(keeper, table).run()


COMMANDS = [play, pad, watch]
