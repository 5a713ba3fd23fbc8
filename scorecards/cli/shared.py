"""The options that commands share, and how they find their keeper and table."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from scorecards.card import Card
from scorecards.cli.output import left_out
from scorecards.errors import ScorecardError, UnknownCard
from scorecards.frontend import typed, which_table
from scorecards.frontend.view import View, look, look_at_all
from scorecards.games import GAMES, names
from scorecards.games.house_rules import check_rules
from scorecards.keeper import Scorekeeper, find_directory
from scorecards.store.catalog import Catalog
from scorecards.store.reading import Stored, leave_out, read_timeline
from scorecards.table import Table

T = TypeVar("T")

# So that a mistyped "-3" reaches the check that can explain it. It goes with `no_options`.
NUMBERS_MAY_BE_NEGATIVE = {"ignore_unknown_options": True}


class Reading(click.Command):
    """A command whose answer is incomplete without every card, and which then ends in failure."""

    def invoke(self, ctx: click.Context) -> None:
        super().invoke(ctx)
        if left_out:
            ctx.exit(1)


def _keep_directory(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta["directory"] = value


def directory() -> Path:
    return find_directory(click.get_current_context().meta.get("directory"))


def is_empty() -> bool:
    return not Catalog(directory()).exists()


def open_keeper(*, create: bool = False) -> Scorekeeper:
    """A keeper that is closed when the command ends. A mistyped directory is not made."""
    if not create and is_empty():
        raise _no_table()
    return click.get_current_context().with_resource(Scorekeeper(directory()))


def _no_table() -> UnknownCard:
    return UnknownCard(f"there is no table yet in {directory()}; see scorecards new --help")


def complete_game(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return _starting_with(start, GAMES)


def complete_table(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    return _starting_with(start, _catalog(context).tables())


def complete_player(
    context: click.Context, _: click.Parameter, start: str, real_dice: bool = False
) -> list[str]:
    return _starting_with(start, [card.names[-1] for card in _cards(context, real_dice)])


def complete_box(
    context: click.Context, _: click.Parameter, start: str, real_dice: bool = False
) -> list[str]:
    boxes = {
        box for card in _cards(context, real_dice) for box in GAMES[card.opening["game"]].boxes
    }
    return _starting_with(start, sorted(boxes))


def _starting_with(start: str, words: Iterable[str]) -> list[str]:
    return [word for word in words if names.key(word).startswith(names.key(start))]


def _catalog(context: click.Context) -> Catalog:
    return Catalog(find_directory(context.meta.get("directory")))


def _cards(context: click.Context, real_dice: bool) -> list[Stored]:
    """Those at the table that the command would act on."""
    catalog = _catalog(context)
    with suppress(ScorecardError):
        table = context.params.get("table") or (real_dice and catalog.newest_tables()[1])
        return catalog.cards(table or catalog.current_table())
    return []


directory_option = click.option(
    "--dir",
    type=click.Path(file_okay=False),
    expose_value=False,
    is_eager=True,
    callback=_keep_directory,
    help="Where the cards are kept. Default: $SCORECARDS_DIR, else your data directory.",
)
table_option = click.option(
    "--table", "-t", shell_complete=complete_table, help="The table. Default: the one in play."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
bonus_option = click.option("--no-bonus", is_flag=True, help="Play without the upper bonus.")
joker_option = click.option(
    "--joker",
    type=click.Choice(["forced", "free", "none"], case_sensitive=False),
    help="Yahtzee's joker rule. Default: forced.",
)
target_option = click.option(
    "--to", "target", type=int, metavar="POINTS", help="Play Greed to this total, such as 3000."
)


def given_rules(game: str, no_bonus: bool, joker: str | None, target: int | None) -> dict[str, Any]:
    """Only the rules that the options gave, as `new_table` takes them."""
    options = {"upper_bonus": False if no_bonus else None, "joker": joker, "target": target}
    rules = {rule: value for rule, value in options.items() if value is not None}
    check_rules(game, rules)
    return rules


def open_table(name: str | None) -> Table:
    return open_keeper().table(name)


def table_for_real_dice(name: str | None) -> Table:
    return which_table.for_real_dice(open_keeper()) if name is None else open_table(name)


def table_to_change(name: str | None, fits: which_table.Fits = lambda _: True) -> Table:
    return which_table.for_a_change(open_keeper(), fits) if name is None else open_table(name)


def games_at(table: Table) -> list[View]:
    """Nearly always there is one. A card that cannot be read is named when the command ends."""
    views, damage = look_at_all(table)
    for why in damage:
        leave_out(why)
    return views


def seat_of(table: Table, card: Card) -> tuple[View, int]:
    """The game that this card is in, and its seat there."""
    # It raises if the log is damaged, where a view would just lack it.
    read_timeline(card.log_path)
    view = look(table, card.game)
    return view, view.seat_of(card.player)


def player_and(
    table: Table, words: Sequence[str], read: Callable[[Card, str], T]
) -> tuple[Card, T]:
    """The card that the first words name, and what `read` makes of the rest."""
    if found := typed.split_player(words, table.cards(), read):
        return found
    card = table.card(words[0])  # It refuses, and knows who or which table may be meant.
    return card, read(card, " ".join(words[1:]))


def no_options(context: click.Context, _: click.Parameter, words: Sequence[str]) -> Sequence[str]:
    for word in words:
        if word.startswith("--"):
            known = [name for one in context.command.params for name in one.opts if "--" in name]
            raise click.NoSuchOption(word, possibilities=known)
    return words


def without_commas(_: click.Context, __: click.Parameter, players: Sequence[str]) -> list[str]:
    """So that `Ann, Bo` and `Ann,Bo` are two players, neither of them named with a comma."""
    return typed.split_names(players)
