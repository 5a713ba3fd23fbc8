"""Which tables and cards exist. It reads logs directly, and so starts no process."""

import os
import shutil
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from scorecards import cache, names, turns
from scorecards.errors import DamagedCardWarning, ScorecardError, UnknownCard
from scorecards.rankings import Summary
from scorecards.seat import SEAT_EVENTS, Seat
from scorecards.sheet import Event
from scorecards.state import new_state
from supervisor import logs
from supervisor.errors import LogDamaged

T = TypeVar("T")

_LONGEST_WAIT = 60.0


class Stored(NamedTuple):
    made_at: float
    log: Path
    log_id: str
    opening: Event
    names: tuple[str, ...] = ()  # The player's, the present one last.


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


def read_card(log: Path) -> Stored | None:
    """The opening, and the player's names."""
    if (card := read_opening(log)) is None:
        return None
    return card._replace(names=(card.opening["player"], *_later_names(log)))


def _later_names(log: str | Path) -> list[str]:
    found = []
    with suppress(FileNotFoundError, LogDamaged):  # Damage further on is the card's to report.
        with open(log, "rb", buffering=0) as file:
            if b'"renamed"' not in file.read():  # As in most logs, which then need no parsing.
                return []
        for record in logs.Reader(log):
            found += [event["player"] for event in record.events if event["type"] == "renamed"]
    return found


def _check_opening(log: Path, event: Any) -> Event:
    """A copy of a log, such as a backup beside it, is not another card."""
    try:
        home = logs.path_of(*place(event["table"], event["player"])[1:])
    except (LookupError, TypeError, AttributeError):
        raise LogDamaged(f"{log} is not a card's log") from None
    if "/".join(log.parts[-2:]) != home:
        raise LogDamaged(f"{log} is a copy, or belongs at {home}")
    return dict(event)


class _Reading:
    """One card's log, as far as it has been read."""

    def __init__(self, opening: Event, time: float) -> None:
        self.opening, self.made_at = opening, time
        self.state, self.seat = new_state(opening), Seat(opening["player"])
        self.standing: list[tuple[str | None, float, int]] = []  # Box, time, and total after.

    def apply(self, event: Event, time: float) -> None:
        kind = event["type"]
        if kind in SEAT_EVENTS:
            return self.seat.apply(event)
        self.state.apply(event)
        if kind == "scored":
            self.standing.append((event.get("category"), time, self.state.total))
        elif kind == "undone":
            at = len(self.standing) - 1
            while self.standing[at][0] != event.get("category"):
                at -= 1
            del self.standing[at]

    def summary(self) -> Summary:
        opening, state, standing = self.opening, self.state, self.standing
        scored_at, target = standing[-1][1] if standing else None, opening.get("target")
        reached = (time for _, time, total in standing if total >= target) if target else iter(())
        return Summary(
            self.seat.names[-1],
            opening["table"],
            opening["game"],
            state.total,
            scored_at if state.finished else None,
            state.rolled,
            opening["upper_bonus"] and opening["joker"] in (None, "forced"),
            self.made_at,
            len(standing),
            scored_at,
            next(reached, None),
            self.seat.has_left,
            state.dice is not None,
            opening.get("bot"),
            self.seat.hinted,
        )


def summarize(log: Path) -> Summary | None:
    reader, reading = logs.Reader(log), None
    with suppress(FileNotFoundError):
        for record in reader:
            try:
                for event in record.events:
                    if reading is None:
                        reading = _Reading(_check_opening(log, event), record.time)
                    else:
                        reading.apply(event, record.time)
            except (LookupError, TypeError):
                raise LogDamaged(f"{log}, line {reader.line}: this is no card's event") from None
    return reading.summary() if reading else None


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
        found = (_or_warn(read_card, log) for log in self.logs(table))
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

    def current_table(self) -> str:
        """The newest; but an open game with real dice is not displaced by a rolled one."""
        with warnings.catch_warnings(action="error", category=DamagedCardWarning):
            try:
                tables = self.tables()
            except DamagedCardWarning as damage:
                raise UnknownCard(
                    f"the newest table is in doubt, so give --table: {damage}; "
                    "see scorecards repair"
                ) from None
        if not tables:
            raise UnknownCard(
                f"there is no table yet in {self.directory}; see scorecards new --help"
            )
        with warnings.catch_warnings(action="ignore", category=DamagedCardWarning):
            for table in reversed(tables):
                seats = self.summaries(table)
                if not any(seat.rolled for seat in seats):
                    games = turns.by_game(seats).values()
                    return tables[-1] if all(turns.status(g).finished for g in games) else table
        return tables[-1]

    def summaries(self, table: str | None = None) -> list[Summary]:
        damaged: set[str] = set()  # Tables' folders.

        def summary(log: Path) -> Summary | None:
            try:
                return summarize(log)
            except (LogDamaged, OSError):
                damaged.add(log.parent.name)
                raise

        def read(name: str) -> Summary | None:
            return _or_warn(summary, self._tables / name)

        if table is not None:
            found = list(filter(None, map(read, self._log_names(table))))
        else:
            file, every = self.directory / "cache" / "cards", self._log_names(None)
            rows = cache.read_through(file, str(self._tables), every, read, Summary._fields)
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
            if names.key(player) in map(names.key, _later_names(f"{self._tables}/{name}")):
                return read_card(self._tables / name)
        return None

    def newest_table_of(self, player: str, but: str) -> str | None:
        """Of the latest few, since each takes a look at its logs."""
        with warnings.catch_warnings(action="ignore"):
            for table in self.tables()[:-100:-1]:
                if table != but and names.matching(
                    player, dict(enumerate(c.names for c in self.cards(table)))
                ):
                    return table
        return None

    def create_table(self, table: str, openings: list[Event]) -> None:
        """Whole or not at all: the logs are made in a hidden folder, which then gets its name.

        Call it while seating.
        """
        draft = self._tables / ".new"
        shutil.rmtree(draft, ignore_errors=True)  # It is what a kill has left.
        for opening in openings:
            logs.create(draft / logs.path_of(names.key(opening["player"])), [opening])
        logs.move(draft, self.folder(table))

    @contextmanager
    def seating(self) -> Iterator[None]:
        """One program at a time sees who is seated and acts on it. A kill drops the lock."""
        import fcntl  # Not at the top, as `score` and `--help` work on Windows too.

        fd, give_up = os.open(self.directory, os.O_RDONLY), time.monotonic() + _LONGEST_WAIT
        try:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.monotonic() > give_up:
                    raise ScorecardError(
                        "another program is changing a table, and seems to be stopped"
                    )
                time.sleep(0.002)
            yield
        finally:
            fcntl.flock(fd, fcntl.LOCK_UN)  # A fork may have a copy.
            os.close(fd)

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
