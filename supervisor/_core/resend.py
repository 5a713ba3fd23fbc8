"""When one call or request is sent again, and when it is given up. Its driver does the waiting."""

from collections.abc import Sequence
from typing import NamedTuple

from supervisor._core import policy
from supervisor.errors import Unanswered

_FEWEST_DEATHS = 8


class Loss(NamedTuple):
    """An attempt ended without an answer."""

    now: float
    timeout: float  # The server's.
    read_at: int | None = None  # If the server read it: how far its log was known to reach.
    excused: bool = False  # Another call ran out of time, so this one is not to blame.


class Resends(NamedTuple):
    """They end by time and not by count, since a sound call in a storm meets many deaths."""

    since: int | None = None  # None until an attempt may have run; then where to look for it.
    losses: int = 0
    last_loss: float = 0.0
    lost_time: float = 0.0
    pause: float | None = 0.0  # Before the next attempt. None means that there is none.

    def after(self, loss: Loss) -> "Resends":
        was_read = loss.read_at is not None
        # A call that was never read cannot be what killed the server, so it outlasts one that
        # may be, and hurries to get ahead of it.
        window = 2 * loss.timeout if was_read else 4 * policy.patience(loss.timeout)
        pause = min(policy.backoff(self.losses), loss.timeout / 20 if was_read else 0.01)
        # An attempt that lasted longer than a hang was waiting its turn, and is not to blame.
        lasted = min(loss.now - self.last_loss, window / 2) if self.losses else 0.0
        lost_time = 0.0 if loss.excused else self.lost_time + lasted
        # The least, as an older copy may have been put in the log's place.
        since = min((seq for seq in (self.since, loss.read_at) if seq is not None), default=None)
        return Resends(
            since, self.losses + 1, loss.now, lost_time, pause if lost_time < window else None
        )

    def error(self, what: str, cause: str = "") -> Unanswered:
        error = Unanswered(f"{what} got no answer in {self.losses} attempts{cause}")
        error.maybe_applied = self.since is not None
        return error


def keeps_dying(deaths: Sequence[float], timeout: float) -> bool:
    """Whether a server gives up a call that it reruns by itself.

    It takes longer than a caller would, since this may leave the call's work half done.
    """
    resends = Resends()
    for now in deaths:
        resends = resends.after(Loss(max(now, resends.last_loss), timeout, read_at=0))
    return resends.pause is None and len(deaths) >= _FEWEST_DEATHS


def cut_off(method: str, path: str) -> Unanswered:
    error = Unanswered(
        f"{method}() on {path!r} was first sent before its log was cut, so it is not known whether "
        "it has run, and it is not run again"
    )
    error.maybe_applied = True
    return error


def overran(method: str, path: str) -> Unanswered:
    error = Unanswered(
        f"{method}() on {path!r} made no progress within its time limit, and is not run again: "
        "give the child a longer timeout, or have the method call progress()"
    )
    error.maybe_applied = True
    return error
