"""What `@every` says: when a method is next due."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

_EXAMPLES = 'write @every(timedelta(hours=1)), or @every("0 3 * * *") for 03:00 each day'


class Interval(NamedTuple):
    seconds: float

    def __str__(self) -> str:
        return str(timedelta(seconds=self.seconds))

    def next_after(self, time: float, last_due: float) -> float:
        """It keeps in step with the last, so that lateness does not add up."""
        return last_due + self.seconds * (max(0.0, time - last_due) // self.seconds + 1)


class Cron(NamedTuple):
    line: str
    zone: str

    def __str__(self) -> str:
        return f"{self.line} in {self.zone}"

    def next_after(self, time: float, last_due: float) -> float:
        from cronsim import CronSim

        after = max(time, last_due)
        moments = CronSim(self.line, datetime.fromtimestamp(after, _zone_named(self.zone)))
        # In the hour that comes twice, the first one that it gives may have passed.
        return next(due for due in map(datetime.timestamp, moments) if due > after)


Schedule = Interval | Cron


def read(when: object, zone: object, now: float) -> Schedule:
    """From the arguments of `@every`."""
    if isinstance(when, timedelta):
        if zone is not None:
            raise TypeError("an interval is the same in every zone: leave zone= out")
        if when <= timedelta(0):
            raise ValueError(f"an interval must be above zero, not {when!r}")
        return Interval(when.total_seconds())
    if not isinstance(when, str):
        raise TypeError(f"@every takes a timedelta or a cron line, not {when!r:.80}: {_EXAMPLES}")
    cron = Cron(" ".join(when.split()), _read_zone("UTC" if zone is None else zone))
    if problem := _problem_of(cron, now):
        raise ValueError(
            f"{when!r:.80} is no cron line, as {problem}. Its fields are the minute, the hour, "
            f"the day of the month, the month and the weekday: {_EXAMPLES}"
        )
    return cron


def _problem_of(cron: Cron, now: float) -> str | None:
    from cronsim import CronSimError

    if len(cron.line.split()) != 5:  # Some programs take a sixth for seconds, and some for years.
        return "it has not five fields"
    try:
        cron.next_after(now, now)
    except CronSimError as error:
        return f"it has a {str(error).lower()}"
    except StopIteration:
        return "no day matches it"
    return None


def _read_zone(zone: object) -> str:
    name = getattr(zone, "key", "UTC" if zone is UTC else zone)
    advice = 'write its name, as zone="Europe/Stockholm"'
    if not isinstance(name, str):
        raise TypeError(f"{zone!r:.80} is no time zone: {advice}")
    try:
        _zone_named(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(
            f"there is no time zone {name!r:.80} here: {advice}, or install tzdata"
        ) from None
    return name


def _zone_named(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    return UTC if name == "UTC" else ZoneInfo(name)  # A small container may have no zones.
