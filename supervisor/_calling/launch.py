"""A program's hold on one root supervisor: find it or launch it, reach it, let it go."""

import multiprocessing.connection  # noqa: F401  Now, so that no import runs under the lock below.
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from supervisor._core import codec, context, policy
from supervisor._core.policy import TICK
from supervisor._core.spec import PROTOCOL, Settings, Spec, mismatch
from supervisor._os import mailbox, system
from supervisor._os.mailbox import ENDING, LOST, PIPE, Mailbox
from supervisor._store import operator_log, paths
from supervisor.errors import NotRunning, StartError, SupervisorError

_BOOT = (
    "import sys; fd, *sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    "import supervisor._main.root; supervisor._main.root.main(int(fd))"
)
T = TypeVar("T", Mailbox, FileIO)

_GLANCE = 0.005
_MAX_LAUNCHES = 50

# A fork of this program must keep none of its pipes: it would hold the tree open, and keep
# callers from seeing a server die. The lock keeps a fork from missing a pipe that is being made.
_pipes: WeakSet[Mailbox | FileIO] = WeakSet()
_making_pipes = threading.RLock()


def _after_fork() -> None:
    for pipe in _pipes:
        pipe.close()
    _making_pipes.release()


os.register_at_fork(
    before=_making_pipes.acquire, after_in_parent=_making_pipes.release, after_in_child=_after_fork
)


def not_inherited(make: Callable[[Path], T], directory: Path) -> T:
    """Open something that a fork of this program will close."""
    with _making_pipes:
        _pipes.add(opened := make(directory))
    return opened


def _pair() -> tuple[Mailbox, Mailbox]:
    with _making_pipes:
        ends = mailbox.pair()
        _pipes.update(ends)
    return ends


def keep_alive() -> None:
    """Waiting for another process is progress, for a server that is in a call."""
    host = context.host
    if host is not None and host.started and host.may_wait and host.thread == threading.get_ident():
        host.beat()


def pause(seconds: float) -> None:
    while seconds > 0:
        time.sleep(min(seconds, TICK))
        seconds -= TICK
        keep_alive()


class Hold:
    def __init__(self, door: Mailbox, about: bytes, launched: "subprocess.Popen[bytes] | None"):
        self.pid: int
        self.settings: Settings
        self.outline: dict[str, str]
        self.keeps_alive: bool  # False for a process of the tree itself.
        self.pid, self.settings, self.outline, self.keeps_alive = codec.loads(about)
        self.launched = launched
        self.farewell: object = None  # Why the root ends, if it said.
        self._door = door
        self._is_over = False
        self._patience = policy.patience(self.settings.timeout)

    def knock(self) -> Mailbox:
        """A pipe to the root, which has just shown that it lives. A frozen one is killed."""
        near, far = _pair()
        for _ in range(round(self._patience / TICK)):
            try:
                self._door.post(PIPE, far)
            except BlockingIOError:  # The door is full of other threads' pipes.
                pause(TICK)
                continue
            far.close()
            if _wait(near, self._patience) is not None:
                return near
            break
        self._kill()
        self._is_over = True
        raise EOFError

    def is_over(self) -> bool:
        """Whether the root has died or begun to end. Not for two threads at once."""
        try:
            while (message := self._door.receive()) is not None:
                self.farewell = self.farewell or codec.loads(message)
        except LOST:
            self._is_over = True
        return self._is_over or self.farewell is not None

    def release(self) -> None:
        """Let go. If the root then ends, or was ending, return once it has."""
        with suppress(EOFError, OSError):
            self._door.socket.shutdown(socket.SHUT_WR)
            while (message := _wait(self._door, self._patience)) is not None:
                self.farewell = self.farewell or codec.loads(message)
            self._kill()
        if self.farewell is not None or system.is_doomed(self.pid):
            for _ in range(2000):  # It has closed its files, so only the kernel's work is left.
                if system.has_ended(self.pid):
                    break
                time.sleep(0.0005)
        if self.launched is not None and self.launched.poll() is None:
            # It lives on for other programs, but only this one can reap it.
            with suppress(RuntimeError):  # No thread starts at exit, and then none is needed.
                threading.Thread(target=self.launched.wait, name="reaper", daemon=True).start()

    def disown(self) -> None:
        """In a fork of the launcher: the root is not this process's child."""
        if self.launched is not None:
            self.launched.returncode = 0

    def _kill(self) -> None:
        if not system.has_ended(self.pid) and not self._is_over:
            system.kill(self.pid)


def take(spec: Spec, settings: Settings, fresh: bool, launch_after: float) -> Hold:
    """Join the directory's tree, or launch it. `launch_after` gives another launcher time."""
    _prepare(settings.directory, fresh)
    launches = 0
    while True:
        hold = join(settings)
        if hold is None and launch_after > 0:
            launch_after -= _GLANCE
            pause(_GLANCE)
        elif hold is None:
            if (launches := launches + 1) > _MAX_LAUNCHES:
                raise StartError(f"each supervisor launched for {settings.directory} was killed")
            hold = _launch(spec, settings, fresh)
        if hold is None:
            continue
        if error := mismatch(settings.directory, hold.outline, spec.outline()):
            hold.release()
            raise error
        return hold


def _prepare(directory: Path, fresh: bool) -> None:
    if not fresh and not directory.is_dir():
        raise NotRunning(f"the directory {directory} is gone")
    folder = paths.run_folder(directory)
    try:
        system.make_folder(folder)
        status = folder.lstat()
    except OSError as error:
        raise StartError(f"cannot use {directory} as a directory: {error.strerror}") from None
    # Whoever can reach the socket can run code as its owner, and the other way round.
    if status.st_uid != os.geteuid():
        raise StartError(f"{folder} belongs to another user")
    if status.st_mode & 0o077:
        folder.chmod(0o700)


def join(settings: Settings) -> Hold | None:
    """A hold on the running root, or None once there is none. A frozen one is killed."""
    lock = paths.lock_file(settings.directory)
    holder, silent = None, 0.0
    while (found := system.lock_holder(lock)) is not None:
        if found != holder:
            holder, silent = found, 0.0
        patience = policy.patience(_timeout_in(lock) or settings.timeout)
        with suppress(*LOST, FileNotFoundError, BlockingIOError):  # It may not listen just now.
            door = _connect(settings.directory)
            if (message := _wait(door, patience)) is None:
                silent += patience
            elif (news := codec.loads(message)) == ENDING:
                silent = 0.0
            else:
                return _accept(news, door, None)
        if silent > 3 * patience:
            raise StartError(f"process {holder} holds {lock}, is silent and cannot be killed")
        if silent >= patience and system.lock_holder(lock) == holder:
            system.kill(holder)
        pause(_GLANCE)
        silent += _GLANCE
    return None


def _timeout_in(lock: Path) -> float | None:
    """The root's own timeout, so that an impatient program kills nothing."""
    with suppress(OSError, ValueError):
        return float(lock.read_text())
    return None


def _connect(directory: Path) -> Mailbox:
    door = not_inherited(lambda _: Mailbox(socket.socket(socket.AF_UNIX).detach()), directory)
    with system.socket_address(paths.run_folder(directory)) as address:
        door.socket.connect(address)
    return door


def _launch(spec: Spec, settings: Settings, fresh: bool) -> Hold | None:
    """A hold on a new root, or None if it lost the lock to another or was killed."""
    door, far = _pair()
    with open(paths.operator_log_file(settings.directory), "ab+", opener=system.private) as output:
        root = subprocess.Popen(
            [sys.executable, "-u", "-c", _BOOT, str(far.fd), *map(os.path.abspath, sys.path)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[far.fd],
            start_new_session=True,
        )
    far.close()
    try:
        limit = policy.start_limit(settings.timeout)
        with suppress(*LOST):
            door.send(codec.dumps((spec, settings, fresh)))
            if (message := _wait(door, limit)) is None:
                raise StartError(f"the supervisor did not start within {limit:g} s")
            return _accept(codec.loads(message), door, root)
    except BaseException:
        root.kill()
        root.wait()
        raise
    if root.wait() > 0:
        raise StartError(f"the supervisor cannot start:\n{operator_log.tail(settings.directory)}")
    return None


def _accept(news: Any, door: Mailbox, launched: "subprocess.Popen[bytes] | None") -> Hold:
    if isinstance(news, SupervisorError):
        raise news
    protocol, about = news
    if protocol != PROTOCOL:
        raise StartError(
            f"the running tree speaks protocol {protocol}, and this program {PROTOCOL}"
        )
    return Hold(door, about, launched)


def _wait(door: Mailbox, seconds: float) -> bytes | None:
    for _ in range(round(seconds / TICK)):
        if (message := door.wait(TICK)) is not None:
            return message
        keep_alive()
    return None
