"""Reads a card's log."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from scorecards.errors import DamagedCardWarning
from scorecards.games.sheet import Event
from scorecards.games.summary import Summary, Timeline, seat_of
from scorecards.store import paths
from supervisor import logs
from supervisor.errors import LogDamaged


class Stored(NamedTuple):
    made_at: float
    log: Path
    log_id: str
    opening: Event
    names: tuple[str, ...] = ()  # The player's, the present one last.

    @property
    def seat(self) -> float:
        return seat_of(self.opening, self.made_at)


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
    return card._replace(names=(card.opening["player"], *later_names(log)))


def later_names(log: str | Path) -> list[str]:
    found = []
    with suppress(FileNotFoundError, LogDamaged):  # Damage further on is the card's to report.
        with open(log, "rb", buffering=0) as file:
            if b'"renamed"' not in file.read():  # As in most logs, which then need no parsing.
                return []
        for record in logs.Reader(log):
            found += [event["player"] for event in record.events if event["type"] == "renamed"]
    return found


def read_timeline(log: str | Path, *, is_one_of_many: bool = False) -> Timeline | None:
    with suppress(FileNotFoundError):
        events = logs.read_events(log, in_bulk=is_one_of_many)
        return extend(None, log, ((event, time, "") for time, event in events))
    return None


def summarize(log: str | Path, *, is_one_of_many: bool = False) -> Summary | None:
    timeline = read_timeline(log, is_one_of_many=is_one_of_many)
    return timeline.summary() if timeline else None


def extend(
    timeline: Timeline | None, log: str | Path, events: Iterable[tuple[Event, float, str]]
) -> Timeline | None:
    """By more events, each with its time and call. With no timeline yet, the first opens it."""
    is_whole = timeline is None
    for number, (event, time, call) in enumerate(events):
        try:
            if timeline is None:
                timeline = Timeline(_check_opening(log, event), time)
            else:
                timeline.apply(event, time, call)
        except (LookupError, TypeError):
            where = f", line {_line_of(log, number)}" if is_whole else ""
            raise LogDamaged(f"{log}{where}: this is no card's event") from None
    return timeline


def leave_out(damage: object) -> None:
    """One bad card must not hide the others, nor go unmentioned."""
    warn(f"a card is left out: {damage}")


def warn(text: str) -> None:
    warnings.warn(text, DamagedCardWarning, stacklevel=2)


def _check_opening(log: str | Path, event: Any) -> Event:
    """A copy of a log, such as a backup beside it, is not another card."""
    try:
        home = logs.path_of(*paths.card_log(event["table"], event["player"])[1:])
    except (LookupError, TypeError, AttributeError):
        raise LogDamaged(f"{log} is not a card's log") from None
    if not str(log).endswith(f"/{home}"):
        raise LogDamaged(f"{log} is a copy, or belongs at {home}")
    return dict(event)


def _line_of(log: str | Path, event: int) -> int:
    reader = logs.Reader(log)
    return next(islice((reader.line for record in reader for _ in record.events), event, None), 0)
