"""One child's OS process: the fork, seen from both sides."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.context import ForkProcess
from typing import NamedTuple

from supervisor._core import codec
from supervisor._os import mailbox, system
from supervisor._os.heartbeat import IDLE, POSTED, Pulse, Pulses
from supervisor._os.mailbox import LOST, NUDGE, Mailbox
from supervisor._store.log import LogUnsafe
from supervisor._supervising import loop
from supervisor.errors import GaveUp, LogDamaged, LogGone, SupervisorError

Body = Callable[[Mailbox, Pulse], None]  # What a child runs, given its door and its pulse.


class Exit(NamedTuple):
    reason: str  # One line, and then any traceback.
    clean: bool = False
    killed: bool = False  # From outside, which is never a failure to start.
    gave_up: bool = False
    hung: bool = False
    log_gone: bool = False
    log_damaged: bool = False


class Nursery:
    """What every child inherits. Make it after preloading and before opening anything else."""

    def __init__(self, own: set[int]) -> None:
        self.descriptors = system.open_descriptors() - own
        self.descriptor_limit = system.descriptor_limit()
        self.pulses = Pulses()

    def forget_pulses(self) -> None:
        """In a new supervisor: its parent goes on handing out the pulses that were inherited."""
        self.pulses = Pulses()


class _Fork(ForkProcess):
    """All are equal, so that the set of children which `multiprocessing` keeps holds just one.

    Each `start` polls that whole set. Among a thousand children that takes milliseconds, and
    dirties megabytes that the supervisor would otherwise share with them.
    """

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Fork)

    def __hash__(self) -> int:
        return 0


class Process:
    """The supervisor's side. The child reports up through its door; `read_reports` listens."""

    def __init__(self, name: str, body: Body, nursery: Nursery) -> None:
        self.ready = False
        self.waiting_for: str | None = None
        self._exit: Exit | None = None
        self._nursery = nursery
        self._seen, self._stalled = POSTED, 0
        self._answered, self._rested = 0, 0
        self.door, door = mailbox.door()
        self._lifeline, lifeline = socket.socketpair()
        self._pulse = nursery.pulses.take()
        self._process = _Fork(target=self._main, args=(body, door, lifeline), name=name)
        stdin, sys.stdin = sys.stdin, None  # It is /dev/null, which need not be opened again.
        gc.freeze()  # Or the child's first full collection would copy every page.
        try:
            self._process.start()
        except OSError:
            nursery.pulses.give_back(self._pulse)
            raise
        finally:
            gc.unfreeze()
            sys.stdin = stdin
            door.close()
            lifeline.close()
        self.pid = self._pulse.pid = self._process.pid or 0
        # Here too: if it is frozen before its first line and orphaned, the kernel hangs it up.
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)

    @property
    def has_answered(self) -> bool:
        return self._pulse.words[1] > 0

    @property
    def is_idle(self) -> bool:
        return self._pulse.words[0] == IDLE

    def has_ended(self) -> bool:
        return self._process.exitcode is not None

    def post(self, what: bytes, pipe: Mailbox | None = None) -> bool:
        """Send something through the door, and from now on expect progress."""
        if self.is_idle:
            self._pulse.words[0], self._stalled = POSTED, 0
        elif what == NUDGE:
            return True
        try:
            self.door.post(what, pipe)
        except OSError:
            return False
        return True

    def read_reports(self) -> bool:
        """Take in what the child has said. False means that it will say no more."""
        try:
            while (message := self.door.receive()) is not None:
                match codec.loads(message):
                    case ("ready",):
                        self.ready = True
                    case ("waiting", path):
                        self.waiting_for = path
                    case ("crashed", exit):
                        self._exit = exit
        except LOST:
            return False
        return True

    def count_stall(self) -> int:
        """Called each tick that the child has work: for how many it has shown no progress."""
        state = self._pulse.words[0]
        self._stalled = self._stalled + 1 if state != IDLE and state == self._seen else 0
        self._seen = state
        return self._stalled

    def count_rest(self) -> int:
        """Called each tick that processes are too many: for how many this one has had no call."""
        state, answered = self._pulse.words
        self._rested = self._rested + 1 if state == IDLE and answered == self._answered else 0
        self._answered = answered
        return self._rested

    def signal(self, number: int) -> None:
        if not self.has_ended():
            system.kill(self.pid, number)

    def kill(self, why: str) -> None:
        self._exit = self._exit or Exit(f"killed by its supervisor: {why}", hung=True)
        self.signal(signal.SIGKILL)

    def bury(self) -> Exit:
        """Once the process has ended: end its own subprocesses, free it, and say how it went."""
        system.kill(self.pid, group=True)
        code = self._process.exitcode or 0
        self._process.close()
        self.door.close()
        self._lifeline.close()
        self._nursery.pulses.give_back(self._pulse)
        if self._exit:
            return self._exit
        if code >= 0:
            return Exit(f"exited with code {code}", clean=code == 0)
        from_outside = -code in (signal.SIGKILL, signal.SIGTERM)
        return Exit(f"killed by {_signal_name(-code)}", killed=from_outside)

    def _main(self, body: Body, door: Mailbox, lifeline: socket.socket) -> None:
        """The child's side."""
        code = 1
        try:
            sys.stdin = sys.__stdin__
            loop.leave_behind()
            os.setpgid(0, 0)
            system.tie_to_parent(lifeline.fileno(), self._lifeline.fileno())
            # A copy of a sibling's pipe would keep its peer from ever seeing it close.
            keep = {door.fd, lifeline.fileno(), *self._nursery.descriptors}
            if parent := multiprocessing.parent_process():
                keep.add(parent.sentinel)
            system.close_all_but(keep)
            body(door, self._pulse)
            code = 0
        except SystemExit as exit:
            code = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
            if code:
                _report_crash(door, exit)
        except BaseException as error:
            _report_crash(door, error)
        finally:
            with suppress(Exception):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(code)  # A normal exit would wait for the threads that the child started.


def report_ready(door: Mailbox) -> None:
    door.send(codec.dumps(("ready",)))


def _report_crash(door: Mailbox, error: BaseException) -> None:
    if isinstance(error, SupervisorError | LogUnsafe):
        reason = str(error)
    else:
        reason = f"{codec.describe(error)}\n{codec.format_traceback(error)}"
    exit = Exit(
        reason,
        gave_up=isinstance(error, GaveUp),
        log_gone=isinstance(error, LogGone),
        log_damaged=type(error) is LogDamaged,
    )
    with suppress(*LOST):
        door.send(codec.dumps(("crashed", exit)))


def _signal_name(number: int) -> str:
    with suppress(ValueError):
        return signal.Signals(number).name
    return f"signal {number}"
