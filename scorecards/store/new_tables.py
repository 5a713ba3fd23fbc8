"""Makes a table's logs, whole or not at all."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from errno import EEXIST, ENOTEMPTY
from itertools import count
from pathlib import Path

from scorecards.errors import CardExists, UnknownCard
from scorecards.games import names
from scorecards.games.sheet import Event
from scorecards.store import paths
from scorecards.store.catalog import Catalog
from supervisor import logs

_ABANDONED = 3600  # Seconds after which a draft must be what a kill has left.
_RECENT = 20  # Among so many of the newest tables, one that is asked for again is found.


def opening(player: str, table: str, since: float, rules: Event) -> Event:
    """A card's first event."""
    return {"type": "opened", "player": player, "table": table, "table_since": since} | rules


def create(
    catalog: Catalog, name: str | None, players: Mapping[str, str | None], rules: Event
) -> str:
    """Returns its name, by default the date. `players` has each bot's level, or None."""
    if "rolled" not in rules and (moves := rolled_moves(catalog)) is not None:
        rules = rules | {"rolled_moves": moves}
    for found in [name] if name else _dated_names():
        if not catalog.folder(found).exists() and _try_to_create(catalog, found, players, rules):
            return found
    raise name_is_taken(found)


def rolled_moves(catalog: Catalog) -> int | None:
    """How far the newest rolled game has come. That tells, with no clock, if it is played on."""
    with suppress(UnknownCard):
        if (rolled := catalog.newest_tables()[2]) is not None:
            return sum(seat.moves for seat in catalog.quiet.summaries(rolled))
    return None


def made_for(catalog: Catalog, origin: str) -> str | None:
    """The table with this `origin` among its rules, if a request that is repeated has made one."""
    for table in catalog.tables()[: -_RECENT - 1 : -1]:
        if (first := catalog.any_opening(table)) and first.get("origin") == origin:
            return table
    return None


def name_is_taken(table: str) -> CardExists:
    return CardExists(f"there is already a table {table!r}; add players to it with join")


def next_since(catalog: Catalog) -> float:
    """A new table's `table_since`, by which tables are ordered: the time, but never going back."""
    file = catalog.directory / "cache" / "newest"
    try:
        newest = float(file.read_bytes())
    except (OSError, ValueError):
        newest = max((table.since for table in catalog.quiet.begun()), default=0)
    since = max(time.time(), newest + 0.001)
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        with file.open("w") as opened:
            print(since, end="", file=opened, flush=True)
            os.fsync(opened)  # A clock is most often set back by a reboot.
    return since


def _try_to_create(
    catalog: Catalog, table: str, players: Mapping[str, str | None], rules: Event
) -> bool:
    """The logs are made in a hidden folder, which then gets its name. False if that is taken."""
    target, since = catalog.folder(table), next_since(catalog)
    drafts = target.with_name(".new")
    _clear_abandoned(drafts)
    draft = drafts / os.urandom(8).hex()
    try:
        for seat, (player, level) in enumerate(players.items(), 1):
            own = rules | {"seat": seat} | ({"bot": level} if level else {})
            first = opening(player, table, since, own)
            logs.create(draft / logs.path_of(names.key(player)), [first])
        logs.create(draft / logs.path_of(*paths.TABLE_LOG), [{"type": "opened", "table": table}])
        logs.move(draft, target)
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        if isinstance(error, FileExistsError) or error.errno in (EEXIST, ENOTEMPTY):
            return False
        raise
    return True


def _clear_abandoned(drafts: Path) -> None:
    for draft in drafts.glob("*"):
        with suppress(OSError):
            if draft.stat().st_mtime < time.time() - _ABANDONED:
                shutil.rmtree(draft)


def _dated_names() -> Iterator[str]:
    yield (today := time.strftime("%Y-%m-%d"))
    yield from (f"{today}-{number}" for number in count(2))
