"""Every exception that the package raises."""

from collections.abc import Iterable


class Refusal(Exception):
    """Raised by a server to turn a call down. It changes nothing and restarts nothing."""


class NotYet(Refusal):
    """A refusal that waits: the call is run again after each change, for up to `seconds`."""

    def __init__(self, seconds: float = 30) -> None:
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds >= 0:
            raise ValueError(f"NotYet takes a number of seconds, 0 or more, not {seconds!r:.100}")
        super().__init__(seconds)
        self.seconds = seconds

    def __str__(self) -> str:
        return f"still not ready after {self.seconds:g} s"


class SupervisorError(Exception):
    """Something went wrong around a server, not in its own code.

    When the error ends a call, `maybe_applied` says whether that call may have taken effect
    (True) or certainly did not (False). Otherwise it is None.
    """

    maybe_applied: bool | None = None

    def __str__(self) -> str:
        if self.maybe_applied is None:
            return super().__str__()
        effect = "may have taken effect" if self.maybe_applied else "did not take effect"
        headline, newline, detail = super().__str__().partition("\n")
        return f"{headline} (the call {effect}){newline}{detail}"


class StartError(SupervisorError):
    """A child or a tree cannot start. The message holds the cause."""


class NotRunning(SupervisorError):
    """The child or the tree was stopped on purpose, or this program has closed the tree."""


class GaveUp(NotRunning):
    """The root supervisor used up its restart budget."""


class UnknownChild(SupervisorError, LookupError):
    """No child has this path."""


class ChildExists(SupervisorError, ValueError):
    """The name is taken, or the child is still running."""


class Unanswered(SupervisorError):
    """The server died or hung each time that the call was sent."""


class Deadlock(SupervisorError):
    """Servers call each other in a cycle."""


class Diverged(SupervisorError):
    """A call that was run again made another inner call than the one that had taken effect."""

    maybe_applied = True


class KeyReused(SupervisorError, Refusal):
    """The key has been used for this method with other arguments."""

    maybe_applied = False


class TooLarge(SupervisorError, Refusal):
    """A request, a reply or a record is past the size limit, or casts are too many."""

    maybe_applied = False


class DiskError(SupervisorError):
    """A log could not be written or synced."""


class LogGone(SupervisorError):
    """The server's log was deleted, or swapped for another server's."""


class Erased(LogGone):
    """The member was erased. Its name stays taken until `repair.clear` frees it."""


class EraseRefused(SupervisorError, Refusal):
    """The member has work that must end first, so nothing of it was erased."""


class LogDamaged(SupervisorError):
    """A log has a bad, missing or repeated line. The message names the file and the line."""


class LogTooNew(LogDamaged):
    """A log is in a format from a later version."""


class StartOnDamagedLog(StartError, LogDamaged):
    """A server cannot start because its log is damaged."""


class RemoteError(Exception):
    """Stands for an exception that could not be carried back from the server."""


class RemoteTraceback(Exception):
    """The server's side of a traceback, attached to the exception as its `__cause__`."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known word, if any is near."""
    from difflib import get_close_matches

    spellings = {other.casefold(): other for other in known}
    nearest = get_close_matches(word[:200].casefold(), spellings, n=1)
    return f"; did you mean {spellings[nearest[0]]!r}?" if nearest else ""
