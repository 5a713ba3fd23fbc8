"""Which tables and cards exist. It reads logs directly, and so starts no process."""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from scorecards import cache, names
from scorecards.errors import DamagedCardWarning
from scorecards.rankings import Summary
from scorecards.sheet import Event
from scorecards.state import new_state
from supervisor import logs
from supervisor.errors import LogDamaged

T = TypeVar("T")


class Stored(NamedTuple):
    made_at: float
    log: Path
    log_id: str
    opening: Event


def place(table: str, player: str) -> tuple[str, str, str]:
    """The folders and the name of a card's log."""
    return "tables", names.key(table), names.key(player)


def read_opening(log: Path) -> Stored | None:
    """None if there is no log, or if its card was never opened."""
    reader = logs.Reader(log)
    with suppress(FileNotFoundError):
        for record in reader:
            for event in record.events:
                return Stored(record.time, log, reader.log_id, _check_opening(log, event))
    return None


def _check_opening(log: Path, event: Any) -> Event:
    """A copy of a log, such as a backup beside it, is not another card."""
    try:
        home = logs.path_of(*place(event["table"], event["player"])[1:])
    except (LookupError, TypeError, AttributeError):
        raise LogDamaged(f"{log} is not a card's log") from None
    if "/".join(log.parts[-2:]) != home:
        raise LogDamaged(f"{log} is a copy, or belongs at {home}")
    return dict(event)


def summarize(log: Path) -> Summary | None:
    reader = logs.Reader(log)
    state, finished_at = None, None
    with suppress(FileNotFoundError):
        for record in reader:
            try:
                for event in record.events:
                    if state is None:
                        opening = _check_opening(log, event)
                        made_at, state = record.time, new_state(opening)
                    else:
                        state.apply(event)
                    finished_at = record.time if state.finished else None
            except (LookupError, TypeError):
                raise LogDamaged(f"{log}, line {reader.line}: this is no card's event") from None
    if state is None:
        return None
    default_rules = opening["upper_bonus"] and opening["joker"] in (None, "forced")
    who = opening["player"], opening["table"], opening["game"]
    return Summary(*who, state.total, finished_at, state.rolled, default_rules, made_at)


class Catalog:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._tables = directory / "tables"

    def exists(self) -> bool:
        return self._tables.is_dir()

    def log(self, table: str, player: str) -> Path:
        return self.directory / logs.path_of(*place(table, player))

    def logs(self, table: str | None = None) -> list[Path]:
        return [self._tables / name for name in self._log_names(table)]

    def other_logs(self) -> list[str]:
        """Those that lie where no card's does, as another tree's would."""
        cards = {f"tables/{name}" for name in self._log_names(None)}
        found = logs.find(self.directory)
        return [name for name in found if name not in cards and not name.startswith("trash/")]

    def cards(self, table: str | None = None) -> list[Stored]:
        found = (_or_warn(read_opening, log) for log in self.logs(table))
        return sorted(filter(None, found), key=lambda card: card.made_at)

    def table(self, table: str) -> tuple[float, str] | None:
        """When the table began, and its first spelling. Each of its cards records both."""
        return self._read_table(self._folder(table))

    def tables(self) -> list[str]:
        found = cache.read_through(
            self.directory / "cache" / "tables",
            str(self._tables),
            _list(self._tables),
            self._read_table,
            ("table_since", "table"),
        )
        return [name for _, name in sorted(map(tuple, found))]

    def summaries(self, table: str | None = None) -> list[Summary]:
        def read(name: str) -> Summary | None:
            return _or_warn(summarize, self._tables / name)

        if table is not None:
            return list(filter(None, map(read, self._log_names(table))))
        file = self.directory / "cache" / "cards"
        rows = cache.read_through(
            file, str(self._tables), self._log_names(None), read, Summary._fields
        )
        return list(map(Summary._make, rows))

    def discard(self, table: str, player: str | None, stop: Callable[[], object]) -> Path | None:
        """Move a card or a whole table to the trash, and say where. None if it is not there."""
        source = self._tables / self._folder(table) if player is None else self.log(table, player)
        if not (self.logs(table) if player is None else source.exists()):
            return None
        stamp = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.urandom(3).hex()}"
        target = self.directory / "trash" / stamp / source.relative_to(self._tables)
        try:
            logs.move(source, target, stop=stop)
        except FileNotFoundError:
            return None
        return target

    def _folder(self, table: str) -> str:
        return logs.folder_of(names.key(table))

    def _log_names(self, table: str | None) -> Iterator[str]:
        for folder in _list(self._tables) if table is None else [self._folder(table)]:
            yield from self._logs_in(folder)

    def _logs_in(self, folder: str) -> list[str]:
        found = logs.find(f"{self._tables}/{folder}", recursive=False)
        return [f"{folder}/{name}" for name in found]

    def _read_table(self, folder: str) -> tuple[float, str] | None:
        damage = None
        for name in self._logs_in(folder):
            try:
                if card := read_opening(self._tables / name):
                    return card.opening["table_since"], card.opening["table"]
            except (LogDamaged, OSError) as error:
                damage = error
        if damage:
            warnings.warn(f"a table is left out: {damage}", DamagedCardWarning, stacklevel=2)
        return None


def _list(folder: str | Path) -> list[str]:
    try:
        return sorted([name for name in os.listdir(folder) if name[0] != "."])
    except (FileNotFoundError, NotADirectoryError):
        return []


def _or_warn(read: Callable[[Path], T], log: Path) -> T | None:
    """One bad card must not hide the others, nor go unmentioned."""
    try:
        return read(log)
    except (LogDamaged, OSError) as damage:
        warnings.warn(f"a card is left out: {damage}", DamagedCardWarning, stacklevel=2)
        return None
