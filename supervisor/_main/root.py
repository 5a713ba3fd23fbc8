"""The root supervisor's process: it owns the directory, and lives while a program holds it."""

import fcntl
import os
import socket
import sys
from contextlib import suppress
from importlib import import_module

from setproctitle import setproctitle

from supervisor._core import codec
from supervisor._core.spec import PROTOCOL, Request, Settings, Spec, mismatch
from supervisor._main.child import Roles
from supervisor._os import system
from supervisor._os.mailbox import ENDING, LOST, RESTARTING, Mailbox
from supervisor._store import lease as members
from supervisor._store import operator_log, paths
from supervisor._store.statuses import Marks
from supervisor._supervising.process import Nursery
from supervisor._supervising.requests import Desk
from supervisor._supervising.supervisor import Monitor
from supervisor.errors import NotRunning, StartError

_REASONS: dict[object, str] = {ENDING: "it was closed or terminated", RESTARTING: "it restarts"}


class Root(Desk):
    """A desk with a socket. Each connection to it is a program's door, and its hold on the tree."""

    def __init__(self, monitor: Monitor, lock: int) -> None:
        directory, outline = monitor.settings.directory, monitor.spec.outline()
        super().__init__(monitor, lambda: members.record_outline(directory, outline))
        self._folder, self._lock = paths.run_folder(directory), lock
        self._about = os.getpid(), monitor.settings, outline
        self._holders: set[Mailbox] = set()
        self._leavers: list[Mailbox] = []
        self._farewell: object = None
        self._listener = socket.socket(socket.AF_UNIX)
        (self._folder / "socket").unlink(missing_ok=True)
        with system.socket_address(self._folder) as address:
            self._listener.bind(address)
            os.chmod(address, 0o600)
        self._listener.listen(socket.SOMAXCONN)
        monitor.loop.watch(self._listener.fileno(), self._accept)

    def run(self) -> None:
        monitor, directory = self.monitor, self.monitor.settings.directory
        while not monitor.has_ended:
            ticked = self.turn()
            if monitor.ending or not (self._holders or members.any_left(directory)):
                self._end(monitor.failure or ENDING)
            while self._leavers and not monitor.ending:
                self._leavers.pop().close()
            if ticked:
                operator_log.trim(directory)
                for door in self._leavers:  # They wait for the end, and need a sign of life.
                    self._tell(door, ENDING)
        # If the folder was deleted, a socket in its place belongs to another tree.
        with suppress(OSError):
            if os.path.samestat(os.fstat(self._lock), os.stat(self._folder / "lock")):
                (self._folder / "socket").unlink()

    def admit(self, door: Mailbox, holds: bool) -> None:
        if holds and self._farewell is not None:
            return self._tell(door, ENDING)
        self._tell(door, (PROTOCOL, codec.dumps((*self._about, holds))))
        self.monitor.loop.watch(door.fd, lambda: self._answer_door(door))
        if holds:
            self._holders.add(door)

    def do_stop(self, pipe: Mailbox, request: Request) -> None:
        self._end(NotRunning("the tree was stopped"))
        self._answer(pipe, None)

    def do_replace(self, pipe: Mailbox, request: Request) -> None:
        self._end(RESTARTING)
        self._answer(pipe, None)

    def _accept(self) -> None:
        with suppress(OSError):
            peer, _ = self._listener.accept()
            # A process of the tree must not keep the tree alive.
            holds = not system.is_descendant(peer)
            self.admit(Mailbox(peer.detach()), holds)

    def _answer_door(self, door: Mailbox) -> None:
        try:
            _, pipe = door.collect()
        except LOST:
            self.monitor.loop.unwatch(door.fd)
            if door in self._holders:
                self._holders.remove(door)
                self._leavers.append(door)
        else:
            if pipe is not None:
                self.welcome(pipe)

    def _end(self, farewell: object) -> None:
        if isinstance(farewell, NotRunning) and not isinstance(self._farewell, NotRunning):
            members.dismiss(self.monitor.settings.directory, farewell)
            self._farewell = None  # It overrules a restart.
        if self._farewell is None:
            self._farewell = farewell
            operator_log.note(f"the tree ends: {_REASONS.get(farewell, farewell)}")
            for door in *self._holders, *self._leavers:
                self._tell(door, farewell)
            self.monitor.end()

    def _tell(self, door: Mailbox, news: object) -> None:
        with suppress(*LOST):
            if door.send(codec.dumps(news)):
                return
            door.drain(0.1)


def main(fd: int) -> None:
    """Run by a fresh interpreter, whose launcher holds the other end of this door."""
    system.reset_signals()
    os.set_inheritable(fd, False)
    door = Mailbox(fd)
    try:
        while (message := door.wait(60)) is None:
            pass
    except LOST:
        return
    spec, settings, fresh = codec.loads(message)
    try:
        root = _take_over(spec, settings, fresh, door)
    except StartError as error:
        door.send(codec.dumps(error))
        return
    except Exception as error:
        story = f"{codec.describe(error)}\n{codec.format_traceback(error)}"
        door.send(codec.dumps(StartError(f"the supervisor cannot start: {story}")))
        return
    if root is not None:
        operator_log.note(f"supervisor {spec.name!r} started (pid {os.getpid()})")
        root.admit(door, holds=True)
        del door
        root.run()
        sys.stdout.flush()
        os._exit(0)  # Preloaded modules may have threads, and the last holder is waiting.


def _take_over(spec: Spec, settings: Settings, fresh: bool, door: Mailbox) -> Root | None:
    directory = settings.directory
    setproctitle(f"{spec.name}: supervisor of {directory}")
    for module in settings.preload:  # Before locking: a silent lock holder is taken for frozen.
        import_module(module)
    roles = Roles(spec, settings, Nursery(own={door.fd}))
    lock = system.private(paths.lock_file(directory), os.O_RDWR | os.O_CREAT)
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return None  # Another launcher won, and ours will join that tree.
    with suppress(OSError):
        os.pwrite(lock, f"{settings.timeout:<30}\n".encode(), 0)
    if not members.any_left(directory):  # What is on record was another tree's.
        Marks(directory).clear()
        members.forget_outline(directory)
    elif fresh and (outline := members.recorded_outline(directory)) is not None:
        # The tree is open and has only lost its root, so this newcomer joins it.
        if error := mismatch(directory, outline, spec.outline()):
            raise error
        fresh = False
    return Root(roles.monitor("", spec, fresh), lock)
