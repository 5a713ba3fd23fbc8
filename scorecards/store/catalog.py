"""Which tables and cards exist. It reads logs directly, and so starts no process."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scorecards.errors import UnknownCard
from scorecards.games import names, turns
from scorecards.games.sheet import Event
from scorecards.games.summary import Summary, Timeline
from scorecards.games.turns import Seats
from scorecards.progress import Progress
from scorecards.store import cache, paths
from scorecards.store.reading import (
    Stored,
    later_names,
    read_card,
    read_opening,
    read_timeline,
    summarize,
    warn,
)
from supervisor import logs
from supervisor.errors import LogDamaged

_LATELY = 100  # So many of the newest tables are searched for a name.


class Begun(NamedTuple):
    """What each of a table's cards says of it."""

    since: float  # By this, tables are ordered and told apart.
    name: str  # Its first spelling.
    is_rolled: bool  # It was made for rolled dice.


class Catalog:
    def __init__(self, directory: Path, on_damage: Callable[[str], object] = warn) -> None:
        """`on_damage` is told of each card or table that is left out, and why."""
        self.directory, self._on_damage = directory, on_damage
        self._tables = directory / "tables"

    @property
    def quiet(self) -> "Catalog":
        """For a look whose damage is told elsewhere."""
        return Catalog(self.directory, lambda _: None)

    def exists(self) -> bool:
        return self._tables.is_dir()

    def log(self, table: str, player: str) -> Path:
        return self.directory / logs.path_of(*paths.card_log(table, player))

    def table_log(self, table: str) -> Path:
        return self.directory / logs.path_of(*paths.table_log(table))

    def logs(self, table: str | None = None) -> list[Path]:
        return [self._tables / name for name in self._log_names(table)]

    def table_logs(self) -> list[Path]:
        own = logs.path_of(*paths.TABLE_LOG)
        found = (self._tables / folder / own for folder in _list(self._tables))
        return [log for log in found if os.path.lexists(log)]

    def other_logs(self) -> list[str]:
        """Those that lie where no card's or table's does, as another tree's would."""
        own = {str(log) for log in (*self.logs(), *self.table_logs())}
        found = (name for name in logs.find(self.directory) if not name.startswith("trash/"))
        return [name for name in found if f"{self.directory}/{name}" not in own]

    def cards(self, table: str | None = None) -> list[Stored]:
        found = []
        for log in self.logs(table):
            try:
                found.append(read_card(log))
            except (LogDamaged, OSError) as damage:
                self._on_damage(f"a card is left out: {damage}")
        return sorted(filter(None, found), key=lambda card: card.seat if table else card.made_at)

    def table(self, table: str) -> Begun | None:
        return self._read_table(self._folder(table))

    def any_opening(self, table: str) -> Event | None:
        """The first event of one of the table's cards."""
        return self._any_opening(self._folder(table))

    def tables(self, progress: Progress | None = None) -> list[str]:
        """Oldest first."""
        return [table.name for table in self.begun(progress)]

    def begun(self, progress: Progress | None = None) -> list[Begun]:
        file, root = self.directory / "cache" / "tables", str(self._tables)
        found = cache.read_through(
            file, root, _list(root), self._read_table, Begun._fields, progress
        )
        return sorted(map(Begun._make, found))

    def newest_tables(self) -> tuple[str, str | None, str | None]:
        """The newest of all, of those for real dice, and of those that are rolled."""
        damage: list[str] = []
        tables = Catalog(self.directory, damage.append).begun()[::-1]
        if damage:
            raise UnknownCard(
                f"the newest table is in doubt, so give --table: {damage[0]}; see scorecards repair"
            )
        if not tables:
            raise UnknownCard(
                f"there is no table yet in {self.directory}; see scorecards new --help"
            )
        newest: dict[bool, str] = {}
        for table in tables:
            # One that `play` has taken over shows that only further on in its logs.
            is_rolled = table.is_rolled or (
                False not in newest and any(s.rolled for s in self.quiet.summaries(table.name))
            )
            newest.setdefault(is_rolled, table.name)
            if len(newest) == 2:
                break
        return tables[0].name, newest.get(False), newest.get(True)

    def current_table(self) -> str:
        """The newest; but an open game with real dice is not displaced by a rolled one."""
        newest, real, _ = self.newest_tables()
        if real is None or real == newest:
            return newest
        games = turns.by_game(self.quiet.summaries(real)).values()
        return newest if all(turns.status(seats).finished for seats in games) else real

    def timelines(self, table: str) -> tuple[list[Timeline], list[str]]:
        """Those of a table's cards in the order of their seats, and why any are left out."""
        found, damage = [], []
        for log in self.logs(table):
            try:
                found.append(read_timeline(log))
            except (LogDamaged, OSError) as error:
                damage.append(str(error))
        return sorted(filter(None, found), key=lambda card: card.seat), damage

    def games(self, progress: Progress | None = None) -> list[Seats]:
        """The seats of every game, oldest table first. Nearly every table has one game."""
        cards: dict[str, list[Summary]] = {}
        for card in self.summaries(None, progress):
            cards.setdefault(names.key(card.table), []).append(card)
        seated = (cards.get(names.key(table), ()) for table in self.tables())
        return [seats for table in seated for seats in turns.by_game(table).values()]

    def summaries(
        self, table: str | None = None, progress: Progress | None = None
    ) -> list[Summary]:
        damaged: set[str] = set()  # Tables' folders.

        def read(name: str) -> Summary | None:
            try:
                return summarize(f"{self._tables}/{name}", is_one_of_many=table is None)
            except (LogDamaged, OSError) as damage:
                damaged.add(name.partition("/")[0])
                self._on_damage(f"a card is left out: {damage}")
                return None

        if table is not None:
            found = list(filter(None, map(read, self._log_names(table))))
        else:
            file, root = self.directory / "cache" / "cards", str(self._tables)
            every = self._log_names(None)
            rows = cache.read_through(file, root, every, read, Summary._fields, progress)
            found = list(map(Summary._make, rows))
        if damaged:
            return [s._replace(has_unread_rival=self._folder(s.table) in damaged) for s in found]
        return found

    def folder(self, table: str) -> Path:
        return self._tables / self._folder(table)

    def card(self, table: str, player: str) -> Stored | None:
        """The one whose player has this name, or had it."""
        return read_card(self.log(table, player)) or self.renamed_to(table, player)

    def renamed_to(self, table: str, player: str) -> Stored | None:
        for name in self._log_names(table):
            if names.key(player) in map(names.key, later_names(f"{self._tables}/{name}")):
                return read_card(self._tables / name)
        return None

    def lately_seated(self, but: str) -> Iterator[Stored]:
        """The cards at the latest few tables but this one, newest first."""
        for table in self.tables()[: -_LATELY - 1 : -1]:
            for log in self.logs(table) if table != but else ():
                with suppress(LogDamaged, OSError):
                    if card := read_card(log):
                        yield card

    def _folder(self, table: str) -> str:
        return logs.folder_of(names.key(table))

    def _log_names(self, table: str | None) -> Iterator[str]:
        for folder in _list(self._tables) if table is None else [self._folder(table)]:
            yield from self._logs_in(folder)

    def _logs_in(self, folder: str) -> list[str]:
        found = logs.find(f"{self._tables}/{folder}", recursive=False)
        return [f"{folder}/{name}" for name in found]

    def _read_table(self, folder: str) -> Begun | None:
        first = self._any_opening(folder)
        return Begun(first["table_since"], first["table"], "rolled" in first) if first else None

    def _any_opening(self, folder: str) -> Event | None:
        damage = None
        for name in self._logs_in(folder):
            try:
                if card := read_opening(self._tables / name):
                    return card.opening
            except (LogDamaged, OSError) as error:
                damage = error
        if damage:
            self._on_damage(f"a table is left out: {damage}")
        return None


def _list(folder: str | Path) -> list[str]:
    try:
        return sorted([name for name in os.listdir(folder) if name[0] != "."])
    except (FileNotFoundError, NotADirectoryError):
        return []
