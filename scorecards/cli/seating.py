"""The commands that make tables, and change who sits at them."""

import shlex
from collections.abc import Sequence

import click

from scorecards.cli import shared
from scorecards.cli.output import report, say
from scorecards.cli.shared import directory_option, open_keeper, table_option, table_to_change
from scorecards.errors import ScorecardError, UnknownCard, listing
from scorecards.frontend import moves, typed, which_table
from scorecards.games import find_game, turns
from scorecards.table import Table
from supervisor.errors import LogDamaged


@click.command()
@click.argument("game", shell_complete=shared.complete_game)
@click.argument("players", nargs=-1, required=True, callback=shared.without_commas)
@click.option("--table", "-t", help="The new table's name. Default: today's date.")
@shared.bonus_option
@shared.joker_option
@shared.target_option
@directory_option
def new(
    game: str,
    players: Sequence[str],
    table: str | None,
    no_bonus: bool,
    joker: str | None,
    target: int | None,
) -> None:
    """Start a table of yatzy, yahtzee or greed.

    \b
      scorecards new yahtzee Åsa Bo
      scorecards new yatzy Åsa --table cabin --no-bonus
      scorecards new greed Ann Bob --to 3000
    """
    rules = shared.given_rules(game, no_bonus, joker, target)
    at = open_keeper(create=True).new_table(game, players, name=table, **rules)
    report(at, " ".join([moves.begun(at), *moves.spelling_remarks(at, players)]))
    if target is None and not find_game(game).boxes:
        say("This is a tally with no end. For the whole game, start a table with --to 3000.")


@click.command()
@table_option
@directory_option
def end(table: str | None) -> None:
    """Give an unfinished game up. It gets no winner, and is in no statistics."""
    at = table_to_change(table, lambda view: not view.status.finished)
    say(f"Table {at.name}: {moves.end(at)}")


@click.command()
@click.argument(
    "players", nargs=-1, callback=shared.without_commas, shell_complete=shared.complete_player
)
@table_option
@directory_option
def rematch(players: Sequence[str], table: str | None) -> None:
    """Start a table with the same game, rules and players. The next seat begins.

    \b
      scorecards rematch
      scorecards rematch Cy      (with Cy too)
    """
    old = table_to_change(table)
    seats = old.seats()
    has_begun = any(seat.turns or seat.is_in_turn for seat in seats)
    if table is None and not (has_begun or turns.status(seats).finished):
        cure = "; to seat more players, see scorecards join" * bool(players)
        raise ScorecardError(f"table {old.name!r} is new, and its game has yet to begin{cure}")
    at, news = moves.rematch(old, players)
    report(at, news)
    if all(seat.rolled for seat in at.seats()):
        say(f"Its dice are rolled for you: scorecards play --table {shlex.quote(at.name)}")
    elif not old.status().finished:
        say(f"The last game is not over. To go on with it, give --table {shlex.quote(old.name)}")


@click.command()
@click.argument(
    "players",
    nargs=-1,
    required=True,
    callback=shared.without_commas,
    shell_complete=shared.complete_player,
)
@table_option
@directory_option
def join(players: Sequence[str], table: str | None) -> None:
    """Add players to a table, or bring back one who left.

    \b
      scorecards join Cy
    """
    at = table_to_change(table)
    report(at, moves.join(at, players), at.card(players[0]).game)


@click.command()
@click.argument("player", nargs=-1, required=True, shell_complete=shared.complete_player)
@table_option
@directory_option
def leave(player: Sequence[str], table: str | None) -> None:
    """Let the game go on without a player, who keeps their column.

    \b
      scorecards leave Cy
    """
    name = " ".join(player)
    at = table_to_change(table, which_table.seats([name]))
    report(at, moves.leave(at, name), at.card(name).game)


@click.command()
@click.argument("player", shell_complete=shared.complete_player)
@click.argument("name", nargs=-1, required=True)
@click.option(
    "--everywhere", is_flag=True, help="At all their tables, which may join two spellings."
)
@table_option
@directory_option
def rename(player: str, name: Sequence[str], everywhere: bool, table: str | None) -> None:
    """Change a player's name. They keep their scores and their seat.

    \b
      scorecards rename Bo Bosse
      scorecards rename Asa Åsa --everywhere
    """
    words = [player, *name]
    if everywhere and table is None:
        at = which_table.for_a_player(open_keeper(), words, _read_new_name)
    else:
        at = table_to_change(table, which_table.seats(words))
    _, new_name = shared.player_and(at, words, _read_new_name)
    # As typed, since that spelling is the one to look for at other tables.
    old_name = " ".join(words).removesuffix(new_name).strip()
    say(f"Table {at.name}: {moves.rename(at, old_name, new_name, everywhere=everywhere)}")


def _read_new_name(player: typed.Player, text: str) -> str:
    if not text:
        raise ScorecardError(f"give a new name for {player.names[-1]}")
    if "," in text:
        raise ScorecardError("a name with a comma would be read as two players")
    return text


@click.command()
@click.argument("player", nargs=-1, shell_complete=shared.complete_player)
@table_option
@directory_option
def remove(player: Sequence[str], table: str | None) -> None:
    """Move a player's card, or a whole table, to the trash folder.

    \b
      scorecards remove Cy
      scorecards remove --table cabin
    """
    if not player and table is None:
        raise click.UsageError("name a player to remove, or a whole table with --table")
    keeper, given = open_keeper(), " ".join(player)
    fits = which_table.seats([given])
    at = which_table.for_a_change(keeper, fits) if table is None else keeper.table(table)
    name = _spelling(at, given) if player else None
    trash = keeper.remove(at.name, name)
    gone = "" if name is None or at.cards() else ", and with that the table"
    say(f"Table {at.name}: removed {name or 'every card'}{gone}; restore undoes that.")
    say(f"It is kept in {trash}")


def _spelling(table: Table, player: str) -> str:
    try:
        return table.card(player).player
    except LogDamaged:  # Such a card can be removed all the same.
        return player


@click.command()
@click.argument("player", nargs=-1)
@click.option("--table", "-t", help="The table that it was removed from. Default: any.")
@click.option("--swap", is_flag=True, help="Move to the trash whatever has taken its name.")
@directory_option
def restore(player: Sequence[str], table: str | None, swap: bool) -> None:
    """Bring back from the trash what was last removed.

    \b
      scorecards restore
      scorecards restore Cy
      scorecards restore --table cabin
    """
    keeper = open_keeper()
    try:
        cards = keeper.restore(table, " ".join(player) if player else None, swap=swap)
    except UnknownCard as error:
        if player and table is None:
            raise UnknownCard(f"{error}; name a table with --table") from None
        raise
    news = f"restored {listing([card.player for card in cards])}."
    report(keeper.table(cards[0].table), news, cards[0].game)
