"""Questions to a tree's supervisors that change nothing.

A `Session` would wait for a root, kill a frozen one and start a failed supervisor on its way.
"""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from supervisor._calling import connection
from supervisor._core import codec, messages, policy
from supervisor._core.messages import Observation, Observed, Request
from supervisor._core.spec import Launch, join
from supervisor._os import mailbox, system
from supervisor._os.channel import Channel, NoDescriptor, Signal
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import Mailbox
from supervisor._store import armed_faults, root_lock
from supervisor._store.directory import check_owner
from supervisor.errors import SupervisorError


class NoAnswer(Exception):
    """Its text says which supervisor gave none, and why."""


def is_frozen(pid: int | None) -> bool:
    return pid is not None and system.scheduling(pid)[0] == "stopped"


class Observer:
    def __init__(self, directory: Path) -> None:
        check_owner(directory)
        self.directory = directory
        self.launch: Launch | None = None  # None unless the root has answered,
        self.why_not = ""  # and then this says why.
        self.root = root_lock.holder(directory)
        self._patience = policy.patience(root_lock.timeout(directory) or policy.TIMEOUT)
        self._pids = {"": self.root or 0}  # Of the supervisors that have been seen, by path.
        self._channel: Channel | None = None
        try:
            self._greet_root()
        except NoAnswer as error:
            self.why_not = str(error)

    def close(self) -> None:
        if self._channel:
            self._channel.close()

    def now(self) -> float:
        """By the clock of the tree's timers."""
        may_skip = self.launch is None or self.launch.settings.testing
        return time.time() + (armed_faults.skipped_time(self.directory) if may_skip else 0)

    def observe(self, under: str, name: str = "") -> Observation:
        """`under` is the root's path, or that of a supervisor which has been seen with a PID."""
        found: Observation = self.ask(messages.Observe(name), under)
        for info, *_ in found.children:
            if info.pid is not None:
                self._pids[info.path] = info.pid
        return found

    def find(self, path: str) -> Observed | None:
        """The child, or else the supervisor above it that has no process."""
        under, seen = "", None
        for name in path.split("/"):
            if seen and seen.info.kind not in ("supervisor", "family"):
                return None
            if seen and seen.info.pid is None:
                break
            if (seen := next(iter(self.observe(under, name).children), None)) is None:
                break
            under = join(under, name)
        return seen

    def ask(self, request: Request, under: str) -> Any:
        assert self._channel is not None
        here, (pipe, far) = "", mailbox.pair()
        with closing(pipe), closing(far), _blaming(under):
            self._channel.post(Signal.MAILBOX, far)
            far.close()
            self._receive(pipe, here)  # Each supervisor greets the pipe.
            for name in under.split("/") if under else ():
                pipe.send(codec.dumps(messages.Descend(name)))
                self._receive(pipe, here := join(here, name))
            pipe.send(codec.dumps(request))
            return self._receive(pipe, here)

    def _greet_root(self) -> None:
        if self.root is None:
            raise NoAnswer("the tree is not running")
        with _blaming(""):
            self._channel = connection.open_channel(self.directory)
            welcome = connection.read_welcome(self._await_message(self._channel, ""))
        if welcome.ending:
            raise NoAnswer("the tree is stopping, or is being replaced by a deploy")
        self.launch = welcome.launch

    def _receive(self, pipe: Mailbox, path: str) -> Any:
        answer = codec.loads(self._await_message(pipe, path))
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _await_message(self, pipe: Mailbox, path: str) -> bytes:
        pid, limit = self._pids[path], Deadline(self._patience)
        while (message := pipe.wait(policy.TICK)) is None:
            if is_frozen(pid):
                raise NoAnswer(f"{_name(path)} (pid {pid}) is frozen, as by SIGSTOP")
            if limit.passed():
                raise NoAnswer(f"{_name(path)} (pid {pid}) gave no answer in {limit.seconds:g} s")
        return message


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, SupervisorError, NoDescriptor) as error:
        why = str(error) or "it has just ended"
        raise NoAnswer(f"{_name(path)} cannot be asked: {why}") from None


def _name(path: str) -> str:
    return f"the supervisor {path!r}" if path else "the root"
