"""The options that commands share, and how they find their keeper and table."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from scorecards import Card, ScorecardError, Scorekeeper, Table, UnknownCard
from scorecards.frontend import typed
from scorecards.games import GAMES, names
from scorecards.games.house_rules import check_rules
from scorecards.keeper import find_directory
from scorecards.store.catalog import Catalog, Stored

T = TypeVar("T")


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


def complete_player(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    return _starting_with(start, [card.names[-1] for card in _cards(context)])


def complete_box(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    boxes = {box for card in _cards(context) for box in GAMES[card.opening["game"]].boxes}
    return _starting_with(start, sorted(boxes))


def _starting_with(start: str, words: Iterable[str]) -> list[str]:
    return [word for word in words if names.key(word).startswith(names.key(start))]


def _catalog(context: click.Context) -> Catalog:
    return Catalog(find_directory(context.meta.get("directory")))


def _cards(context: click.Context) -> list[Stored]:
    """Those at the table that the command would act on."""
    catalog = _catalog(context)
    with suppress(ScorecardError):
        return catalog.cards(context.params.get("table") or catalog.current_table())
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


def player_and(
    table: Table, words: Sequence[str], read: Callable[[Card, str], T]
) -> tuple[Card, T]:
    """The card that the first words name, and what `read` makes of the rest."""
    if found := typed.split_player(words, table.cards(), read):
        return found
    card = table.card(words[0])  # It refuses, and knows who or which table may be meant.
    return card, read(card, " ".join(words[1:]))


def without_commas(_: click.Context, __: click.Parameter, players: Sequence[str]) -> list[str]:
    """So that `Ann, Bo` and `Ann,Bo` are two players, neither of them named with a comma."""
    return typed.split_names(players)
