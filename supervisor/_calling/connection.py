"""A program's connection to one root. It does not keep the tree open: the lease does that."""

import errno
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from supervisor._calling.waiting import BLOCKING, Waiter, complete
from supervisor._core import codec, policy
from supervisor._core.messages import PROTOCOL, Welcome
from supervisor._core.policy import TICK
from supervisor._core.spec import check_python
from supervisor._os import forks, mailbox, polling, system
from supervisor._os.channel import Channel, NoDescriptor, Signal
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._os.stall import Stall
from supervisor._store import paths, root_lock
from supervisor.errors import StartError, SupervisorError

_GLANCE = 0.005


class Connection:
    def __init__(
        self, channel: Channel, message: bytes, launched: "subprocess.Popen[bytes] | None" = None
    ) -> None:
        self.welcome = read_welcome(message)
        self.pid = self.welcome.pid
        self._channel, self._launched = channel, launched
        self._is_lost = False
        self._patience = policy.patience(self.welcome.launch.settings.timeout)

    def is_open(self) -> bool:
        """Also takes in a newer welcome. Not for two threads at once."""
        try:
            while (message := self._channel.receive()) is not None:
                self.welcome = read_welcome(message)
        except LOST:
            self._is_lost = True
        return not self._is_lost

    async def new_pipe(self, waiter: Waiter) -> Mailbox:
        """A pipe to the root, which has just shown that it lives. A frozen one is killed."""
        near, far = forks.without_forks(_private_pipe)
        silence, is_posted = Stall(self.pid), False
        while silence.seconds < self._patience:
            if not is_posted and (is_posted := self._post(far)):
                far.close()
            try:
                if await waiter.receive(near, TICK) is not None:
                    return near
            except EOFError:
                if system.is_doomed(self.pid) or polling.is_readable(self._channel.fd):
                    raise
                raise NoDescriptor("the supervisor has no descriptor free") from None
            silence.look()
        if not self._is_lost and not system.has_ended(self.pid):
            system.kill(self.pid)
        self._is_lost = True
        raise EOFError

    def await_end(self) -> None:
        """Return once a root that is ending has ended. Not for two threads at once."""
        with suppress(*LOST, BlockingIOError):
            self._channel.post(Signal.NUDGE)  # So that it looks at the lease now.
        with suppress(*LOST):
            while self.is_open():
                if not polling.is_readable(self._channel.fd, round(1000 * TICK)):
                    with suppress(NoDescriptor):
                        complete(self.new_pipe(BLOCKING))
        for _ in Deadline(1).tries(0.0005):  # Only the kernel's work is left.
            if system.has_ended(self.pid):
                break

    def wait(self, seconds: float) -> None:
        """Return early if the root dies."""
        polling.is_readable(self._channel.fd, round(1000 * seconds))

    def close(self) -> None:
        if self._is_lost:
            self.await_end()
        if self._launched is not None and self._launched.poll() is None:
            # It lives on for other programs, but only this one can reap it.
            with suppress(RuntimeError):  # No thread starts at exit, and then none is needed.
                threading.Thread(target=self._launched.wait, name="reaper", daemon=True).start()

    def disown(self) -> None:
        """In a fork of the launcher: the root is not this process's child."""
        if self._launched is not None:
            self._launched.returncode = 0

    def _post(self, pipe: Mailbox) -> bool:
        try:
            self._channel.post(Signal.MAILBOX, pipe)
        except BlockingIOError:  # The channel is full of other threads' pipes.
            return False
        except OSError as error:
            if error.errno != errno.ETOOMANYREFS:
                raise
            # The descriptors in flight may be waiting for a stopped root, which is then killed.
            if system.scheduling(self.pid)[0] == "stopped":
                return False
            raise NoDescriptor(
                "this user has too many descriptors in flight (see ulimit -n)"
            ) from None
        return True


def join(directory: Path, timeout: float) -> Connection | None:
    """A connection to the running root, or None once there is none. A frozen one is killed."""
    holder, silence = None, Stall(0)
    while (found := root_lock.holder(directory)) is not None:
        if found != holder:
            holder, silence = found, Stall(found)
        patience = policy.patience(root_lock.timeout(directory) or timeout)
        with suppress(*LOST, FileNotFoundError, BlockingIOError):  # It may not listen just now.
            channel = open_channel(directory)
            if (message := first_message(channel, silence, patience)) is not None:
                return Connection(channel, message)
        if silence.look().seconds > 3 * patience:
            lock = paths.lock_file(directory)
            raise StartError(f"process {holder} holds {lock}, is silent and cannot be killed")
        if silence.seconds >= patience and root_lock.holder(directory) == holder:
            system.kill(holder)
        complete(BLOCKING.sleep(_GLANCE))
    return None


def first_message(channel: Channel, silence: Stall, seconds: float) -> bytes | None:
    """None if the other side has been silent for this long."""
    while (message := complete(BLOCKING.receive(channel, TICK))) is None:
        if silence.look().seconds >= seconds:
            break
    return message


def open_channel(directory: Path) -> Channel:
    channel = forks.without_forks(
        lambda: forks.close_in_forks(Channel(socket.socket(socket.AF_UNIX).detach()))
    )
    with system.socket_address(paths.run_folder(directory)) as address:
        channel.socket.connect(address)
    return channel


def _private_pipe() -> tuple[Mailbox, Mailbox]:
    near, far = mailbox.pair()
    return forks.close_in_forks(near), forks.close_in_forks(far)


def read_welcome(message: bytes) -> Welcome:
    news = codec.loads(message)
    if isinstance(news, SupervisorError | NoDescriptor):
        raise news
    protocol, welcome = news
    if protocol != PROTOCOL:
        raise StartError(
            f"the running tree speaks protocol {protocol}, and this program {PROTOCOL}"
        )
    python, pickled = welcome
    check_python(python)
    return codec.loads(pickled)  # type: ignore[no-any-return]
