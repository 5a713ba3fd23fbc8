"""Which tables and cards exist. It reads logs directly, and so starts no process."""

import os
import shutil
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from scorecards import cache, names, turns
from scorecards.cache import Progress
from scorecards.errors import DamagedCardWarning, ScorecardError, UnknownCard
from scorecards.rankings import Summary
from scorecards.seat import SEAT_EVENTS, Seat
from scorecards.sheet import Event
from scorecards.state import new_state
from supervisor import logs
from supervisor.errors import LogDamaged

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


def _check_opening(log: str | Path, event: Any) -> Event:
    """A copy of a log, such as a backup beside it, is not another card."""
    try:
        home = logs.path_of(*place(event["table"], event["player"])[1:])
    except (LookupError, TypeError, AttributeError):
        raise LogDamaged(f"{log} is not a card's log") from None
    if not str(log).endswith(f"/{home}"):
        raise LogDamaged(f"{log} is a copy, or belongs at {home}")
    return dict(event)


class _Reading:
    """One card's log, as far as it has been read."""

    def __init__(self, opening: Event, time: float) -> None:
        self.opening, self.made_at = opening, time
        self.state, self.seat = new_state(opening), Seat(opening["player"])
        self.target: int | None = opening.get("target")
        self.standing: list[tuple[str | None, float, bool]] = []  # Box, time, and if at the target.

    def apply(self, event: Event, time: float) -> None:
        kind = event["type"]
        if kind in SEAT_EVENTS:
            return self.seat.apply(event)
        self.state.apply(event)
        if kind == "scored":
            is_at_target = self.target is not None and self.state.total >= self.target
            self.standing.append((event.get("category"), time, is_at_target))
        elif kind == "undone":
            at = len(self.standing) - 1
            while self.standing[at][0] != event.get("category"):
                at -= 1
            del self.standing[at]

    def summary(self) -> Summary:
        opening, state, standing = self.opening, self.state, self.standing
        scored_at = standing[-1][1] if standing else None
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
            next((time for _, time, is_at_target in standing if is_at_target), None),
            self.seat.has_left,
            state.dice is not None,
            opening.get("bot"),
            self.seat.hinted,
        )


def summarize(log: str | Path, *, is_one_of_many: bool = False) -> Summary | None:
    reading = None
    with suppress(FileNotFoundError):
        for number, (moment, event) in enumerate(logs.read_events(log, in_bulk=is_one_of_many)):
            try:
                if reading is None:
                    reading = _Reading(_check_opening(log, event), moment)
                else:
                    reading.apply(event, moment)
            except (LookupError, TypeError):
                line = _line_of(log, number)
                raise LogDamaged(f"{log}, line {line}: this is no card's event") from None
    return reading.summary() if reading else None


def _line_of(log: str | Path, event: int) -> int:
    reader = logs.Reader(log)
    return next(islice((reader.line for record in reader for _ in record.events), event, None), 0)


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
        found = []
        for log in self.logs(table):
            try:
                found.append(read_card(log))
            except (LogDamaged, OSError) as damage:
                _leave_out(damage)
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

    def summaries(
        self, table: str | None = None, progress: Progress | None = None
    ) -> list[Summary]:
        damaged: set[str] = set()  # Tables' folders.

        def read(name: str) -> Summary | None:
            try:
                return summarize(f"{self._tables}/{name}", is_one_of_many=table is None)
            except (LogDamaged, OSError) as damage:
                damaged.add(name.partition("/")[0])
                _leave_out(damage)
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


def _leave_out(damage: Exception) -> None:
    """One bad card must not hide the others, nor go unmentioned."""
    warnings.warn(f"a card is left out: {damage}", DamagedCardWarning, stacklevel=2)
