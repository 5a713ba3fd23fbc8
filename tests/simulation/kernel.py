"""Processes and time. Each process is a greenlet, and the seed decides which runs next."""

import os
import select
import signal
import weakref
from functools import partial
from itertools import count
from math import inf

from greenlet import greenlet

from supervisor._core import context

FIRST_PID = 2**22 + 1  # Linux has none so high, so a stray signal could hit no real process.
EPOCH = 1_800_000_000
STEP = 10e-6  # The seconds that each step takes.


class Killed(BaseException):
    """Unwinds a dead process. Each step that it still tries raises this again."""


class Process:
    def __init__(self, pid, name, role, parent):
        self.pid, self.name, self.role, self.parent = pid, name, role, parent
        self.greenlet = self.exitcode = None
        self.is_doomed = False
        self.thread = None  # Set while it plays a thread that a method has started and awaits.
        self.signals = set()
        self.wake_at, self.poll = 0.0, None  # It waits for whichever comes first.
        self.frozen_until = 0.0
        self.sockets, self.descriptors = [], set()  # Its death closes them.
        self.runtime, self.caches = None, {}  # What the product keeps in globals.

    def own(self, socket):
        self.sockets.append(weakref.ref(socket))

    def take_over(self, socket, owner):
        owner.sockets.remove(weakref.ref(socket))
        self.own(socket)


class Kernel:
    def __init__(self, random):
        self.random = random
        self.time = 0.0
        self.processes = {}  # The living, by PID.
        self.current = None
        self.trace = []
        self.steps_to_interrupt, self.on_interrupt = inf, None
        self._wall_offset = self._latest = EPOCH
        self._pids = count(FIRST_PID)
        self._doomed, self._interrupted = [], None
        self._scheduler = greenlet.getcurrent()
        self._preemption = random.choice([0.03, 0.1, 0.3])

    def note(self, *words):
        self.trace.append((self.time, self.current.name if self.current else "-", words))

    def now(self):
        return self.time + self._wall_offset

    def latest(self):
        """The most that the wall clock has ever shown."""
        return max(self._latest, self.now())

    def step_clock(self, seconds):
        self._latest = self.latest()
        self._wall_offset += seconds

    # What a process calls.

    def step(self, *act):
        """Before an act that others can see. A fault may strike here."""
        self.check_alive()
        self.steps_to_interrupt -= 1
        if self.steps_to_interrupt <= 0:
            self._interrupted = act
            self.wait(0)
        self.run_on()

    def run_on(self):
        """Time passes, and others may get a turn."""
        self.check_alive()
        self.time += STEP
        if self.random.random() < self._preemption:
            self.wait(self.random.expovariate(3000))

    def wait(self, seconds, poll=None):
        self.check_alive()
        self.current.wake_at, self.current.poll = self.time + seconds, poll
        self._scheduler.switch()

    def fail(self, error):
        """End the run. If it were raised here, a server would take it for its method's bug."""
        self._scheduler.throw(error)

    def check_alive(self):
        if self.current.is_doomed:
            raise Killed

    # The lives of processes.

    def spawn(self, name, role, main, parent=None):
        """`main` may return an exit code. An exception from it fails the run."""
        process = Process(next(self._pids), name, role, parent)
        process.greenlet = greenlet(main, self._scheduler)
        self.processes[process.pid] = process
        return process

    def kill(self, process):
        if not process.is_doomed:
            process.is_doomed = True
            self._doomed.append(process)
            for child in self.processes.values():
                if child.parent is process:
                    self.kill(child)

    def kill_all(self):
        for process in self.processes.values():
            self.kill(process)
        self._bury()

    def is_frozen(self, process):
        return process.frozen_until > self.time

    def living(self, role):
        return [process for process in self.processes.values() if process.role == role]

    # The scheduler.

    def run(self, until):
        while True:
            for process in self._runnable():
                if not process.is_doomed and not self.is_frozen(process):
                    self._give_turn(process)
                    if until():
                        return

    def _runnable(self):
        time, processes = self.time, self.processes.values()
        ready = [p for p in processes if p.wake_at <= time or (p.poll and p.poll.poll(0))]
        ready = [process for process in ready if process.frozen_until <= time]
        if not ready:
            self.time = min(
                p.frozen_until if p.frozen_until > time else p.wake_at for p in processes
            )
        self.random.shuffle(ready)
        return ready

    def _give_turn(self, process):
        code = self._enter(process, process.greenlet.switch)
        if process.greenlet.dead:
            process.exitcode = code or 0
            self.kill(process)
        elif act := self._interrupted:
            self._interrupted = None
            self._bury()
            self.on_interrupt(process, act)
        self._bury()

    def _enter(self, process, resume):
        self.current, context.runtime = process, process.runtime
        try:
            return resume()
        except Killed:
            return -signal.SIGKILL
        finally:
            self.current, process.runtime, context.runtime = None, context.runtime, None

    def _bury(self):
        while self._doomed:
            process = self._doomed.pop()
            if process.greenlet:
                self._enter(process, partial(process.greenlet.throw, Killed))
            if process.exitcode is None:
                process.exitcode = -signal.SIGKILL
            for reference in process.sockets:
                if socket := reference():
                    socket.close()
            for fd in process.descriptors:
                os.close(fd)
            del self.processes[process.pid]
            if parent := process.parent:
                parent.signals.add(signal.SIGCHLD)
                parent.wake_at = 0.0


class Poll:
    """A `select.poll` on real descriptors, which waits in simulated time."""

    def __init__(self, kernel):
        self._kernel, self._real = kernel, (real := select.poll())
        self.register, self.modify, self.unregister = real.register, real.modify, real.unregister

    def poll(self, milliseconds=None):
        self._kernel.run_on()
        if (events := self._real.poll(0)) or milliseconds == 0:
            return events
        self._kernel.wait(inf if milliseconds is None else milliseconds / 1000, self._real)
        return self._real.poll(0)
