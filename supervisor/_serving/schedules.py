"""Keeps one timer for each method that has `@every`."""

from typing import TYPE_CHECKING

from supervisor._core.draft import Draft
from supervisor._core.methods import renamed_methods, scheduled_methods
from supervisor._core.records import Fields
from supervisor._os import clock
from supervisor._serving.journal import Journal
from supervisor._serving.own_timers import own_timer

if TYPE_CHECKING:
    from supervisor._core.schedule import Schedule


class Schedules:
    def __init__(self, cls: type, journal: Journal) -> None:
        self._cls, self._journal = cls, journal
        self._by_method: dict[str, Schedule] = scheduled_methods(cls)

    def bring_up_to_date(self) -> None:
        """At a start, as a deploy may have added, changed or removed some. Raises `DiskError`."""
        now, lacking, cancelled = clock.now(), dict(self._by_method), []
        for timer in self._journal.bookkeeping.outbox.values():
            if "every" in timer:
                schedule = lacking.get(method := self._method_of(timer))
                if schedule and _still_holds(timer, schedule, now):
                    del lacking[method]
                else:
                    cancelled.append(timer["id"])
        if lacking or cancelled:
            draft = Draft()
            casts = [self._timer(method, now, now) for method in lacking]
            draft.fields.update(casts=casts, cancelled=cancelled)
            self._journal.append("", draft)
            self._journal.commit()

    def following(self, timer: Fields) -> Fields:
        """The timer that takes the place of one that has fired."""
        # A run stands for all that were due by its end. That may have been before a long stop.
        seq = self._journal.bookkeeping.keys.get(timer["id"])
        ended = self._journal.log.record(seq).time if seq else clock.now()
        return self._timer(self._method_of(timer), ended, timer["due"])

    def _method_of(self, timer: Fields) -> str:
        method: str = timer["method"]
        return renamed_methods(self._cls).get(method, method)

    def _timer(self, method: str, after: float, last_due: float) -> Fields:
        schedule = self._by_method[method]
        timer = own_timer(self._journal.path, method, [], schedule.next_after(after, last_due))
        return timer | {"every": str(schedule)}


def _still_holds(timer: Fields, schedule: "Schedule", now: float) -> bool:
    """A run that is owed is made, even if its schedule has changed since.

    One that lies past the next two was set under a clock that was ahead.
    """
    due, first = float(timer["due"]), schedule.next_after(now, now)
    return due <= now or (
        timer["every"] == str(schedule) and due <= schedule.next_after(now, first)
    )
