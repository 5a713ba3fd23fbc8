"""What a newly forked child does: serve, run a function, or supervise."""

import signal
import sys
import threading
from functools import partial
from typing import Any

from setproctitle import setproctitle

from supervisor._core import codec, context
from supervisor._core.spec import Settings, Spec
from supervisor._os import system
from supervisor._os.heartbeat import Pulse
from supervisor._os.mailbox import STOP, Mailbox
from supervisor._serving.loop import Worker
from supervisor._supervising.child import Entry
from supervisor._supervising.process import Body, Nursery, report_ready
from supervisor._supervising.requests import Desk
from supervisor._supervising.supervisor import Monitor


class Roles:
    def __init__(self, root: Spec, settings: Settings, nursery: Nursery) -> None:
        self._root, self._settings, self._nursery = root, settings, nursery
        self._worker_class = Worker
        if settings.testing:
            from supervisor.testing.seam import FaultyWorker

            self._worker_class = FaultyWorker
        context.tree = root, settings

    def monitor(self, path: str, spec: Spec, fresh: bool) -> Monitor:
        return Monitor(path, spec, self._settings, self._nursery, self._body_of, fresh)

    def _body_of(self, child: Entry) -> Body:
        return partial(self._play, child)

    def _play(self, child: Entry, door: Mailbox, pulse: Pulse) -> None:
        setproctitle(f"{self._root.name}: {child.path}")
        if child.spec.kind == "supervisor":
            return self._supervise(child, door, pulse)
        system.set_descriptor_limit(self._nursery.descriptor_limit)
        sys.path += [folder for folder in child.spec.sys_path if folder not in sys.path]
        target, args = codec.loads(child.spec.code)
        if child.spec.kind == "function":
            _run_function(target, args, door, pulse)
        else:
            self._serve(child, target, args, door, pulse)

    def _serve(self, child: Entry, cls: Any, args: Any, door: Mailbox, pulse: Pulse) -> None:
        worker = self._worker_class(child.path, child.spec, self._settings, door, pulse)
        worker.start(cls, args, child.log, child.create, child.verified)
        report_ready(door)
        worker.serve()

    def _supervise(self, child: Entry, door: Mailbox, pulse: Pulse) -> None:
        self._nursery.forget_pulses()
        monitor = self.monitor(child.path, child.spec, fresh=child.create)
        desk = Desk(monitor, partial(report_ready, door))

        def answer_door() -> None:
            what, pipe = door.collect()
            if pipe is not None:
                desk.welcome(pipe)
            elif what == STOP:
                monitor.end()

        monitor.loop.watch(door.fd, answer_door)
        while not monitor.has_ended:
            pulse.beat()  # It never rests: its loop turns with every tick.
            desk.turn()
        if monitor.failure:
            raise monitor.failure


class _Terminated(SystemExit):
    """SIGTERM in a function, so that its `finally` and `with` blocks run."""


def _run_function(target: Any, args: Any, door: Mailbox, pulse: Pulse) -> None:
    def terminate(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        raise _Terminated(128 + signal.SIGTERM)

    try:
        signal.signal(signal.SIGTERM, terminate)
        pulse.rest()
        report_ready(door)
        target(*args)
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()
    except _Terminated:
        signal.raise_signal(signal.SIGTERM)
