"""Removed cards and tables: each removal is a folder, from which its logs can be moved back."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scorecards.errors import CardExists
from scorecards.games import names
from scorecards.store import paths
from scorecards.store.catalog import Catalog
from scorecards.store.reading import Stored, read_card
from supervisor import logs
from supervisor.errors import LogDamaged


class Removal(NamedTuple):
    folder: Path  # Named as the table's own.
    cards: list[Stored]


def discard(catalog: Catalog, source: Path, stop: Callable[[], object] | None) -> Path | None:
    """Move a card's log or a table's folder to the trash, and say where. None if it is gone."""
    trash = catalog.directory / "trash"
    number = max(map(_number, trash.glob("*")), default=0) + 1
    stamp = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.urandom(3).hex()}.{number}"
    target = trash / stamp / source.relative_to(catalog.directory / "tables")
    try:
        logs.move(source, target, stop=stop)
    except FileNotFoundError:
        return None
    return target


def removals(catalog: Catalog) -> list[Removal]:
    """The newest first."""
    found = []
    for folder in (catalog.directory / "trash").glob("*/*"):
        cards: list[Stored] = []
        for name in logs.find(folder, recursive=False):
            with suppress(LogDamaged, OSError):
                cards += filter(None, [read_card(folder / name)])
        if cards:
            found.append(Removal(folder, sorted(cards, key=lambda card: card.seat)))
    return sorted(found, key=lambda removal: _place(removal.folder.parent), reverse=True)


def _place(stamp: Path) -> tuple[int, int]:
    """The first release gave a removal no number."""
    return _number(stamp), stamp.stat().st_mtime_ns


def _number(stamp: Path) -> int:
    """Removals are counted, since times can tie, go back, or be lost in a copy."""
    return int(digits) if (digits := stamp.suffix[1:]).isdecimal() else 0


def last_removed(
    catalog: Catalog, table: str | None, player: str | None
) -> tuple[Removal, list[Stored]] | None:
    for removal in removals(catalog):
        cards = removal.cards
        if table is None or names.key(table) == names.key(cards[0].opening["table"]):
            if player is not None:
                known = {n: card.names for n, card in enumerate(cards)}
                cards = [cards[n] for n in names.matching(player, known)]
            if cards:
                return removal, cards
    return None


def in_the_way(catalog: Catalog, cards: list[Stored]) -> Iterator[str | None]:
    """The names of these cards that others have taken. None stands for the table's."""
    table, since = cards[0].opening["table"], cards[0].opening["table_since"]
    if (now := catalog.table(table)) and now.since != since:
        yield None
    for name in (name for card in cards for name in card.names):
        if catalog.log(table, name).exists() or catalog.renamed_to(table, name):
            yield name


def bring_back(catalog: Catalog, removal: Removal, cards: list[Stored]) -> None:
    home = catalog.directory / "tables" / removal.folder.name
    try:
        if cards == removal.cards and not home.exists():
            return logs.move(removal.folder, home)  # In one step.
        # The table's log comes with the first card, so that it gives out no place a second time.
        own = logs.path_of(*paths.TABLE_LOG)
        if (removal.folder / own).exists() and not (home / own).exists():
            logs.move(removal.folder / own, home / own)
        for card in cards:
            logs.move(card.log, home / card.log.name)
    except (FileExistsError, FileNotFoundError):
        raise CardExists("another program has just restored it, or taken its name") from None
