"""The root supervisor's process: it owns the directory, and lives as long as the lease."""

import os
import socket
import sys
from contextlib import closing, suppress
from importlib import import_module

from supervisor._core import codec, policy
from supervisor._core.messages import PROTOCOL, Boot, Request, RestartTree, Welcome
from supervisor._core.spec import PYTHON, Launch, check_python, mismatch
from supervisor._main.child import Children
from supervisor._os import system
from supervisor._os.channel import Channel, NoDescriptor, Signal
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._store import layout, locks, operator_log, paths, root_lock
from supervisor._store.directory import is_in_place, why_lost
from supervisor._store.lease import Lease
from supervisor._store.root_lock import RootLock
from supervisor._store.statuses import Statuses
from supervisor._supervising.requests import Requests
from supervisor._supervising.supervisor import Supervisor
from supervisor.errors import NotRunning, StartError


class Root:
    """A supervisor with a socket, on which each program gets its channel."""

    def __init__(
        self, launch: Launch, supervisor: Supervisor, lease: Lease, lock: RootLock
    ) -> None:
        self._launch, self._supervisor, self._lease, self._lock = launch, supervisor, lease, lock
        self._loop = supervisor.loop
        self._requests = Requests(supervisor, lambda: lease.record_outline(launch.spec.outline()))
        self._requests.handlers[RestartTree] = self._restart
        self._cause = ""  # Why this root chose to end.
        self._channels: set[Channel] = set()
        self._folder = paths.run_folder(launch.settings.directory)
        self._listener = socket.socket(socket.AF_UNIX)
        (self._folder / "socket").unlink(missing_ok=True)
        with system.socket_address(self._folder) as address:
            self._listener.bind(address)
            os.chmod(address, 0o600)
        self._listener.listen(socket.SOMAXCONN)
        self._listener.setblocking(False)
        self._spare = os.dup(0)  # Given up when descriptors run out, to tell a program so.
        self._loop.watch(self._listener.fileno(), self._accept)

    def run(self) -> None:
        supervisor = self._supervisor
        while not supervisor.has_ended:
            ticked = self._requests.turn()
            if supervisor.failure:
                self._lease.end(supervisor.failure)
            if ticked:
                self._follow_lease()
                operator_log.trim(supervisor.settings.directory)
        for channel in self._channels:  # A new launch may still be on its way to them.
            with suppress(*LOST):
                channel.drain(policy.TICK)
        if self._lease.is_over():
            self._lease.remove_beside()
        why = self._lease.why_ended() or self._cause or "its root got SIGTERM or SIGINT"
        operator_log.note(f"the tree ends: {why}")
        self._lock.sign_off()
        if self._lock.is_in_place():  # If the folder was deleted, a socket there is another tree's.
            with suppress(OSError):
                (self._folder / "socket").unlink()

    def admit(self, channel: Channel) -> None:
        def listen() -> None:
            self._channels.add(channel)
            self._loop.watch(channel.fd, lambda: self._read(channel))

        if not is_in_place(settings := self._launch.settings):
            # The directory was moved, and this program came by its new name. End this tree, so
            # that the program can start one under that name.
            self._lease.end(NotRunning(why_lost(settings)))
        self._follow_lease()
        self._loop.send(channel, self._welcome(), then=listen)

    def _welcome(self) -> bytes:
        welcome = Welcome(os.getpid(), self._lease.id, self._supervisor.ending, self._launch)
        # Plain types on the outside, which a program of any version can read.
        return codec.dumps((PROTOCOL, (PYTHON, codec.dumps(welcome))))

    def _follow_lease(self) -> None:
        if self._lease.is_over():
            self._end("no program has it open")

    def _end(self, cause: str) -> None:
        if not self._supervisor.ending:
            self._cause = cause
            self._supervisor.end()

    def _accept(self) -> None:
        try:
            self.admit(Channel(self._listener.accept()[0].detach()))
        except OSError:
            self._turn_away()

    def _turn_away(self) -> None:
        """No descriptor is free. A program that got no word would take this root for frozen."""
        self._supervisor.make_room()
        os.close(self._spare)
        with suppress(OSError), closing(Channel(self._listener.accept()[0].detach())) as channel:
            channel.send(codec.dumps(NoDescriptor("the supervisor has no descriptor free")))
        self._spare = os.dup(0)

    def _read(self, channel: Channel) -> None:
        what, pipe = b"", None
        try:
            what, pipe = channel.collect()
        except LOST:
            self._loop.unwatch(channel.fd)
            self._channels.remove(channel)
        if pipe is not None:
            self._requests.accept(pipe)
        elif what == Signal.MAILBOX:  # No descriptor was free for it.
            self._supervisor.make_room()
        else:  # A program has gone, or has let go and waits for the end.
            self._follow_lease()

    def _restart(self, pipe: Mailbox, request: Request) -> None:
        """Every program is sent the new launch, so that any of them can start the next root."""
        assert request.launch is not None
        self._launch = request.launch
        self._lease.allow_only(self._launch.code_id)
        self._end("it is restarted, to load new code")
        welcome = self._welcome()
        for channel in self._channels:
            with suppress(*LOST):
                channel.send(welcome)
        self._requests.answer(pipe, None)


def main(fd: int) -> None:
    """Run by a fresh interpreter, whose launcher holds the other end of this channel."""
    system.reset_signals()
    os.set_inheritable(fd, False)
    channel = Channel(fd)
    try:
        root = _take_over(codec.loads(channel.await_first_message()), channel)
    except Exception as error:
        if not isinstance(error, StartError):
            story = codec.describe_in_full(error)
            error = StartError(f"the supervisor cannot start: {story}")
        with suppress(*LOST):
            channel.send(codec.dumps(error))
        return
    if root is not None:
        root.admit(channel)
        del channel  # Or it would stay open after its program has gone.
        root.run()
        sys.stdout.flush()
        os._exit(0)  # Preloaded modules may have threads, and the last program is waiting.


def _take_over(boot: Boot, channel: Channel) -> Root | None:
    """None if another launcher has won or has newer code, or the directory has moved."""
    launch, fresh = boot.launch, boot.fresh
    spec, directory = launch.spec, launch.settings.directory
    title = f"{spec.name}: supervisor of {directory}"
    system.set_title(title.encode(errors="replace").decode())  # A file's name need not be UTF-8.
    operator_log.label_output()
    # Before taking the lock: a root that holds it and does not answer is killed as frozen.
    with root_lock.preloading(directory):
        for module in launch.settings.preload:
            import_module(module)
    inherited = system.open_descriptors() - {channel.fd}
    if not is_in_place(launch.settings):
        return None
    if not (lock := RootLock(directory)).take():
        return None
    lease = Lease(directory, boot.lease_id)
    if not lease.allows(launch.code_id):
        return None
    check_python(lease.python() or PYTHON)
    lease.remove_earlier_leases()
    statuses, outline = Statuses(lease.beside("statuses"), launch.settings), spec.outline()
    recorded = lease.outline()
    difference = None if recorded is None else mismatch(directory, recorded, outline)
    if difference and not lease.was_restarted():
        raise difference
    inherited.add(processes := locks.join_processes(directory))
    if is_new_code := not lease.is_settled_for(launch.code_id):
        from supervisor._store import moving  # A root that replaces a dead one does without.

        lease.note_settled(None)
        moving.settle(directory, spec, processes, is_deploy=bool(launch.gate_id))
    if recorded is not None:
        fresh = False  # The tree is open, and has only lost its root.
        if difference:
            statuses.clear(path for path in outline if outline[path] != recorded.get(path))
            lease.record_outline(outline)
    if is_new_code:
        statuses.follow(spec)
        lease.note_settled(launch.code_id)
    if pid := lock.dead_root():
        operator_log.note(f"the root (pid {pid}) died, and its children with it; replacing it")
    lock.sign(launch.settings.timeout)
    operator_log.note(f"supervisor {spec.name!r} started (pid {os.getpid()})")
    launch = launch._replace(spec=spec._replace(moved=layout.read_if_sound(directory).moved()))
    children = Children(launch, statuses, inherited)
    return Root(launch, children.supervisor("", spec, fresh), lease, lock)
