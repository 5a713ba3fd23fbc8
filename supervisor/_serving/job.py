"""One call on its way through a server, however it came, and what it has done so far."""

from collections.abc import Callable, Collection

from supervisor._core import codec
from supervisor._core.context import ANY_SERVER
from supervisor._core.draft import Draft
from supervisor._core.messages import Call, Mode
from supervisor._core.records import Fields
from supervisor._core.retries import Retries
from supervisor._os import clock, ids
from supervisor._os.mailbox import Mailbox
from supervisor._serving.batches import Batch
from supervisor._store.log import LogUnsafe
from supervisor._store.pending import Pending
from supervisor.errors import Diverged


class Job:
    def __init__(self, request: bytes, caller: Mailbox | None = None) -> None:
        # No defaults on the class: Python 3.11 is several times slower to read those.
        self.request, self.caller = request, caller
        self.pending: Pending | None = None  # Its inner calls, once it has made one.
        self.letter: Fields | None = None  # The dead letter or refused inner call that it resumes.
        self.draft: Draft | None = None  # Its record, once it has something for one.
        self.doom: BaseException | None = None  # Ends it, even if its method catches this.
        self.held_up_by: NoRoom | None = None  # An earlier call waits for room: it may only read.
        self.is_interrupted = False  # It is that very call, come again.
        self.batch: Batch | None = None
        self.cast_prefix = ""  # Of its casts' ids. A rerun has the same, and so the same ids.
        self.casts_made = 0
        self.time = 0.0  # What `now()` gives, once it is fixed.
        self.retries: Retries | None = None  # Its `@retried`, once it has raised what that covers.
        self.has_arguments = True  # A rerun that lacks them can only be given up.
        self.is_rerun = False  # An earlier run may have made inner calls.
        self.is_retry = False  # Its caller is told only that it has ended.
        self.is_by_hand = False  # An operator has asked for it, by `retry`.
        self.was_parked = self.is_slow = False
        self.reply: bytes | None = None  # Once it has been answered.
        try:
            self.call = Call.decode(request)
        except Exception as error:
            self.call = Call("", "", (), {})
            problem = f"the server cannot unpickle the arguments: {codec.describe(error)}"
            self.doom = Declined(TypeError(problem))

    @property
    def reached_others(self) -> bool:
        return self.pending is not None and self.pending.steps.took_effect()

    @property
    def only_reads(self) -> bool:
        return self.held_up_by is not None or self.call.mode == Mode.READ

    def check_doom(self) -> None:
        if self.doom is not None:
            raise self.doom.error if isinstance(self.doom, Declined) else self.doom

    def draft_for_effect(self) -> Draft:
        if self.draft is None:
            if self.only_reads:
                self.doom = WouldTakeEffect()
                raise self.doom
            self.draft = Draft()
        return self.draft

    def fix_cast_prefix(self) -> str:
        # Random, and no counter: a server restored from an older copy must use no id again.
        self.cast_prefix = self.cast_prefix or ids.random_hex(10)
        return self.cast_prefix

    def fix_time(self) -> float:
        self.time = self.time or clock.now()
        return self.time

    def as_given(self) -> Call:
        """The method may have changed its arguments."""
        return Call.decode(self.request)

    def become(self, call: Call) -> None:
        self.request = call.encode()
        self.call = self.as_given()


class Dooming:
    """Notes the errors of its block that end the job, even if its method catches them."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Diverged):
            self._job.doom = Declined(error)
        elif isinstance(error, (Interruption, LogUnsafe)):
            self._job.doom = error


class Declined(Exception):
    """Wraps an exception that is no `Refusal`, and yet no reason to restart."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Interruption(BaseException):
    """Ends a run early. It is no `Exception`, so that a method's own handlers let it through."""


class WouldTakeEffect(Interruption):
    """The call was let in only to read."""


class GiveWay(Interruption):
    """A server that this call waits for cannot start until its own call here is answered."""

    def __init__(self, starting: Collection[str]) -> None:
        self._starting = starting

    def is_for(self, call: Call) -> bool:
        return call.startup and (
            ANY_SERVER in self._starting or call.waiting[0][1] in self._starting
        )


class NoRoom(Interruption):
    """The call cannot go on until these servers have room. `look` gives those that have none."""

    def __init__(self, paths: tuple[str, ...], look: Callable[[], tuple[str, ...]]) -> None:
        self.paths, self._look = paths, look

    @classmethod
    def here(cls, path: str, has_room: Callable[[], bool]) -> "NoRoom":
        return cls((path,), lambda: () if has_room() else (path,))

    def is_over(self) -> bool:
        paths = self._look()
        self.paths = paths or self.paths
        return not paths

    def is_for(self, call: Call) -> bool:
        """Whether it comes from a server that this call waits for. Or both might wait for ever."""
        return bool(call.waiting) and call.sender in self.paths
