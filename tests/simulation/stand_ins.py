"""What takes the place of forks, signals and the lease. All else of a tree is the product's own."""

import errno
import os
import select
import signal
from pathlib import Path

from supervisor._calling.connection import Connection
from supervisor._core import codec
from supervisor._core.messages import PROTOCOL, Welcome
from supervisor._core.spec import PYTHON, Launch, Settings
from supervisor._main.child import Children
from supervisor._os import channel, clock, files, ids, polling
from supervisor._os.heartbeat import Heartbeats
from supervisor._os.mailbox import LOST
from supervisor._store import locks, moving, paths
from supervisor._store.directory import inode_of
from supervisor._store.log import LogUnsafe
from supervisor._store.statuses import Statuses
from supervisor._supervising import fork, loop, process
from supervisor._supervising.requests import Requests
from supervisor.errors import SupervisorError
from tests.simulation.bank import Bug

TIMEOUT, CALL_TIMEOUT, MAX_LIVE = 0.5, 60.0, 2


class Loop(loop.Loop):
    def __init__(self, kernel):
        self._process, self._poll, self._callbacks = kernel.current, polling.new(), {}

    def turn(self, seconds):
        events = self._poll.poll(0 if self._process.signals else 1000 * seconds)
        for callback in [self._callbacks[fd] for fd, _ in events]:
            callback()
        caught, self._process.signals = self._process.signals, set()
        return caught

    def watch(self, fd, callback, *, writing=False):
        self._callbacks[fd] = callback
        self._poll.register(fd, select.POLLOUT if writing else select.POLLIN)

    def unwatch(self, fd):
        if self._callbacks.pop(fd, None):
            self._poll.unregister(fd)


class Fork:
    """As `multiprocessing` shows a process."""

    def __init__(self, child):
        self._child, self.pid = child, child.pid
        self.death_pipe = files.keep_open(os.devnull, os.O_RDONLY)

    def join(self):
        pass

    def close(self):
        self._child.parent.descriptors.remove(self.death_pipe)  # The product closes it next.

    @property
    def exitcode(self):
        return self._child.exitcode


class Forker:
    def __init__(self, kernel, prepare, main, inherited):
        self._kernel, self._main, self.heartbeats = kernel, main, Heartbeats()

    def fork(self):
        (ours, theirs), heartbeat = channel.pair(), self.heartbeats.take()
        parent = self._kernel.current
        child = self._kernel.spawn("fork", "fork", lambda: self._run(theirs, heartbeat), parent)
        child.take_over(theirs.socket, parent)
        made = Fork(child)
        return process.Process(made, ours, made.death_pipe, heartbeat, self.heartbeats)

    def _run(self, own_channel, heartbeat):
        assignment, me = codec.loads(own_channel.await_first_message()), self._kernel.current
        me.name, me.role = assignment.path, assignment.spec.kind
        try:
            return self._main(assignment, own_channel, heartbeat)
        except (Bug, LogUnsafe, SupervisorError, OSError) as error:  # Any other fails the run.
            if isinstance(error, OSError) and error.errno not in (errno.EIO, errno.ENOSPC):
                raise
            fork._report_crash(own_channel, error)
            return 1


class Spares:
    """There are none: each process is made when it is needed."""

    wants_refill_soon = False

    def __init__(self, forker):
        self._forker = forker
        self.refill = self.reap = self.close = lambda *_: None

    def take(self, siblings, is_restart):
        child = self._forker.fork()
        child.heartbeat.expect_work()
        return child


class Root:
    """A tree, from its opening to the next power cut. Whoever needs a root launches one."""

    def __init__(self, kernel, spec, directory):
        self._kernel, self._process, self._requests = kernel, None, None
        self._is_fresh, self._running, self._settled = True, None, None
        settings = Settings(directory, TIMEOUT, CALL_TIMEOUT, (), MAX_LIVE, False)
        self.launch = Launch(spec, settings._replace(inode=inode_of(directory)), (), (), {}, "", "")
        # They end with the lease, so they need not lie on the simulated disk.
        (leases := Path.cwd() / "leases").mkdir(exist_ok=True)
        self._statuses = Statuses(leases / ids.random_hex(8), self.launch.settings)

    def restart(self, spec, is_orderly):
        self.launch = self.launch._replace(spec=spec)
        if self._is_alive() and is_orderly:
            self._process.signals.add(signal.SIGTERM)
            self._process.wake_at = 0.0
        elif self._is_alive():
            self._kernel.kill(self._process)

    def connect(self):
        while not self._is_alive() or self._requests is None:
            if not self._is_alive():
                self._process, self._requests = self._kernel.spawn("root", "root", self._run), None
            clock.sleep(0.005)
        (ours, theirs), requests = channel.pair(), self._requests
        self._process.take_over(theirs.socket, self._kernel.current)

        def read():
            try:
                requests.accept(theirs.collect()[1])
            except LOST:
                requests.supervisor.loop.unwatch(theirs.fd)

        requests.supervisor.loop.watch(theirs.fd, read)
        welcome = Welcome(self._process.pid, "", self._running is not self.launch, self.launch)
        return Connection(ours, codec.dumps((PROTOCOL, (PYTHON, codec.dumps(welcome)))))

    def _is_alive(self):
        return self._process is not None and not self._process.is_doomed

    def _run(self):
        launch = self._running = self.launch
        try:
            files.make_folder(paths.run_folder(directory := launch.settings.directory))
            if self._settled is not launch:
                self._kernel.current.descriptors.add(processes := locks.join_processes(directory))
                moving.settle(directory, launch.spec, processes)
                self._statuses.follow(launch.spec)
                self._settled = launch
        except OSError:
            return 1
        children = Children(launch, self._statuses, set())
        supervisor = children.supervisor("", launch.spec, self._is_fresh)
        requests = self._requests = Requests(supervisor, on_boot=self._note_boot)
        while not supervisor.has_ended:
            requests.turn()

    def _note_boot(self):
        self._is_fresh = False


class Client:
    ended, is_guest = None, False

    def __init__(self, kernel, root):
        self.spec, self.settings = root.launch.spec, root.launch.settings
        self.is_in_child = kernel.current.role == "server"
        self._root, self._connection = root, None

    def root_at_hand(self):
        return self._connection if self._connection and self._connection.is_open() else None

    def root(self, fresh=False):
        self._connection = self._root.connect()
        self.spec = self._connection.welcome.launch.spec
        return self._connection

    def close(self):
        pass
