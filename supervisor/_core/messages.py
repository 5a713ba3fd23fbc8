"""All that the processes of a tree say to each other."""

from typing import Any, NamedTuple

from supervisor._core import codec
from supervisor._core.spec import ChildInfo, Launch, Spec
from supervisor.errors import SupervisorError

PROTOCOL = 4

_from_fields = tuple.__new__

# Between a caller and a server. These two travel as plain tuples, which pickle much faster.


class Mode:
    RUN = 0
    READ = 1  # Run it, unless it would take effect.
    LOOK_UP = 2  # Only give its outcome, if it has taken effect.
    DELIVER = 3  # It is a cast. Whatever comes of it is recorded, under its id as the key.
    BATCH = 4  # Its arguments are encoded casts. They run in order, until one fails.


class Call(NamedTuple):
    id: str
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    since: int | None = None  # Only in a resend: where the log ended when it was first sent.
    waiting: tuple[tuple[str, str], ...] = ()  # The servers that wait for it, outermost first.
    startup: bool = False  # The outermost is starting.
    mode: int = Mode.RUN
    key: str | None = None
    # When it was first sent, by the monotonic clock. Of a cast: when it was due, by the wall clock.
    sent_at: float = 0.0
    sender: str | None = None  # The path of the server that made it, if one did.
    attempt: str = ""  # Names a new attempt at a call that may have become a dead letter.
    unheard: bool = False  # It is part of a retry or a delivery, so no caller hears a refusal.
    # Of a cast that an earlier process may have sent: its sender's last record as this one began.
    found_at: int | None = None
    reached: int = 0  # Of a thread's call, whose `since` is 0: as `Step.reached`.

    @staticmethod
    def first(
        call_id: str,
        method: str,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        key: str | None,
        now: float,
    ) -> "Call":
        """As a proxy makes it. The constructor, with its defaults, takes twice as long."""
        # fmt: off
        fields = (call_id, method, args, kwargs, None, (), False, Mode.RUN, key, now,
                  None, "", False, None, 0)
        # fmt: on
        return _from_fields(Call, fields)

    @property
    def task(self) -> str:
        """What time limits and resends are about: one attempt at one call."""
        return self.attempt or self.id

    def encode(self) -> bytes:
        try:
            message = codec.dump_shaped(self[:])
        except Exception as error:
            problem = f"the arguments of {self.method}() cannot be pickled: {error}"
            raise TypeError(problem) from None
        if len(message) > codec.MAX_MESSAGE:
            raise codec.too_large("the call", message)
        return message

    @staticmethod
    def decode(message: bytes) -> "Call":
        return _from_fields(Call, codec.load_shaped(message))


class Reply(NamedTuple):
    seq: int  # The log reaches at least this far.
    value: Any = None
    failure: codec.Failure | None = None
    took_effect: bool | None = False  # None if that is not known.
    needs_to_write: bool = False  # It was sent only to read, and was not carried out.
    # Its failure is a full disk, and not its own outcome. It waits for room in these servers' logs.
    lacks_room: tuple[str, ...] = ()
    letter: str = ""  # It is unfinished, and its server keeps it as the dead letter with this id.

    @classmethod
    def of_error(cls, error: Exception) -> "Reply":
        """For an error on the way to the server or back."""
        may_have = error.maybe_applied if isinstance(error, SupervisorError) else True
        return cls(0, None, codec.Failure.of(error), None if may_have else False)

    def encode(self) -> bytes:
        return codec.dump_shaped(self[:])

    @staticmethod
    def decode(message: bytes) -> "Reply":
        return _from_fields(Reply, codec.load_shaped(message, True))

    def exception(self) -> Exception:
        assert self.failure is not None
        error = self.failure.exception()
        if self.letter:
            error.add_note(f"The call is unfinished, and is kept as the dead letter {self.letter}.")
        return error

    def result(self) -> Any:
        if self.failure is not None:
            raise self.exception()
        return self.value


PARKED = b""  # Comes before the reply of a call that has raised `NotYet`.


class Greeting(NamedTuple):
    """A server's first message on a new mailbox."""

    pid: int
    log_id: str  # Empty for a family's member that has no log yet.
    seq: int
    timeout: float
    cut: tuple[int, float] = (0, 0.0)  # A call first sent after that moment lies after that record.


# From a program to a supervisor, each on a new pipe.


class Request(NamedTuple):
    name: str = ""  # Of the child that it is about, if any.
    spec: Spec | None = None  # Lets a supervisor bring back a child that it does not know.
    create: bool = False  # Whether that child's log may be created.
    token: str = ""  # The same each time that one request is sent again.
    resent: bool = False
    launch: Launch | None = None  # Only in a `RestartTree`.


class AwaitBoot(Request):
    """Answer once the listed children are ready."""


class ListChildren(Request):
    """Answer with a `ChildInfo` for each."""


class Describe(Request):
    """Answer with the child's `Description`."""


class BringBack(Request):
    """Enter an added child again, if a new supervisor lacks it. Answer as to `Describe`."""


class Connect(Request):
    """Pass this pipe to the server, which sends its `Greeting`."""


class Descend(Request):
    """Pass this pipe to the nested supervisor, which answers with its PID."""


class GetPid(Request):
    """Answer once the child is ready."""


class Nudge(Request):
    """A caller waits for this child. Answer with its `Activity`."""


class Observe(Request):
    """Answer with an `Observation` of the named child, or of all. No child is woken or told."""


class AskForStack(Request):
    """Have the child write its stack between two bytecodes. Answer whether it was asked."""


class ForceStack(Request):
    """The same, but at once: for a child that is stuck in C code."""


class Order(Request):
    """A request that changes the tree."""


class StartChild(Order):
    """Add the child. Answer with its PID once it is ready."""


class RestartChild(Order):
    """Start a stopped or failed child. Answer with its PID once it is ready."""


class TerminateChild(Order):
    """Answer once it has stopped."""


class DeleteChild(Order):
    """Free a stopped child's name."""


class EraseChild(Order):
    """To a family: answer once the member is erased."""


class SleepChild(Request):
    """Answer once the on-demand child has given up its process."""


class RestartTree(Request):
    """To the root: end, and have the next root launched as this request says."""


class Description(NamedTuple):
    spec: Spec
    listed: bool


class Waiting(NamedTuple):
    """From a server to its supervisor: an inner call drags on, or with no path, has ended."""

    path: str | None
    number: int = 0  # Tells this wait from the server's others.
    looks: int = 0  # How often the server has looked for the answer in vain.
    is_stuck: bool = False  # Its target has no process, or waits in turn for one that has none.
    has_put_off: bool = False  # It has begun other calls too, and will go on with them.


class Activity(NamedTuple):
    pid: int | None = None
    waiting: Waiting = Waiting(None)
    is_up: bool = False  # It has started, and takes calls.
    task: str = ""  # What it last began.


class Observed(NamedTuple):
    """One child, as its supervisor sees it."""

    info: ChildInfo
    log: str
    failure: str = ""  # Why it cannot start or keeps dying, whatever its status just now.
    busy_for: float | None = None  # None if it is idle, or has no process.
    method: str = ""  # Of its running call.
    waits_for: str | None = None
    stack_fd: int = 0


class Observation(NamedTuple):
    children: list[Observed]
    sleepers: list[str] | None = None  # See `Supervisor.sleepers_to_check`.


# Between a program and the root, on their channel.


class Boot(NamedTuple):
    """To a root that was just launched."""

    launch: Launch
    lease_id: str
    fresh: bool  # The program is opening the tree, and not replacing a root that died.


class Welcome(NamedTuple):
    """To each program that connects, and again if the launch changes."""

    pid: int
    lease_id: str
    ending: bool
    launch: Launch


class Scan(NamedTuple):
    """From a program to the process that it has launched for a scan."""

    launch: Launch
    family: str
    folder: str  # Of its members' logs.
    request: bytes  # An encoded `Call`.
    limit: float  # How long a member's code may make no progress.
    had_folder: bool  # If that goes, the members were moved, and are not merely none.


# Between a supervisor and a child, on their channel.


class Assignment(NamedTuple):
    """What a newly forked process is to be."""

    path: str
    spec: Spec
    log: str
    create: bool  # Its log, or its listed children's, may be created.
    verified: bool  # The process before it read the log and found it sound.


class Ready(NamedTuple):
    pid: int


class Exit(NamedTuple):
    """How a process ended. One that crashes sends this itself."""

    reason: str  # One line, and then any traceback.
    clean: bool = False
    killed: bool = False  # From outside, which is never a failure to start.
    hung: bool = False
    error: type[SupervisorError] | None = None  # If one of the package's own ended it.
