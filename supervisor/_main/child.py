"""What a newly forked child does with its assignment: serve, run a function, or supervise."""

import os
import sys
from functools import cache

from supervisor._core import codec, context, policy
from supervisor._core.messages import Assignment, Ready
from supervisor._core.spec import Launch, Spec
from supervisor._main import ending
from supervisor._os import system
from supervisor._os.channel import Channel, Signal
from supervisor._os.heartbeat import Heartbeat
from supervisor._serving.loop import ServerLoop
from supervisor._store import operator_log, refused_code
from supervisor._store.directory import check_in_place
from supervisor._store.statuses import Statuses
from supervisor._supervising.fork import Forker
from supervisor._supervising.requests import Requests
from supervisor._supervising.supervisor import Supervisor
from supervisor.errors import LogGone, NotRunning


class Children:
    """Made once, in the root. Every process of the tree inherits it."""

    def __init__(self, launch: Launch, statuses: Statuses, inherited: set[int]) -> None:
        self._launch, self._statuses, self._inherited = launch, statuses, inherited
        self._descriptor_limit = system.descriptor_limit()  # Before a supervisor raises it.
        self._preloaded = frozenset(sys.modules)
        self._server_loop: type[ServerLoop] = ServerLoop
        if launch.settings.testing:  # No other tree loads the code that crashes.
            from supervisor._serving.faulty import FaultyLoop, use_test_clock

            self._server_loop = FaultyLoop
            use_test_clock(launch.settings.directory)
        context.launch, context.open_tree, context.link_to = launch, _open_tree, _link_to

    def supervisor(self, path: str, spec: Spec, fresh: bool) -> Supervisor:
        forker = Forker(self._prepare, self._main, self._inherited)
        cls: type[Supervisor] = Supervisor
        if spec.kind == "family":
            from supervisor._supervising import family  # Not in the root: it would slow its forks.

            cls = family.FamilySupervisor
        return cls(path, spec, self._launch.settings, forker, self._statuses, fresh)

    def _prepare(self) -> None:
        system.set_title(f"{self._launch.spec.name}: a spare process")
        ending.forget_inherited()

    def _main(self, assignment: Assignment, channel: Channel, heartbeat: Heartbeat) -> None:
        spec = assignment.spec
        system.set_title(f"{self._launch.spec.name}: {assignment.path}")
        operator_log.speaker = assignment.path
        if spec.supervises:
            return self._supervise(assignment, channel, heartbeat)
        system.set_descriptor_limit(self._descriptor_limit)
        sys.path += [folder for folder in spec.sys_path if folder not in sys.path]
        target, args = codec.loads(spec.code)
        refused_code.check(self._launch, target, self._preloaded)
        if spec.kind == "function":

            def run() -> None:
                heartbeat.rest()
                _report_ready(channel)
                target(*args)

            return ending.run_function(run, policy.stop_limit(spec))
        lost = NotRunning if assignment.create else LogGone
        check_in_place(self._launch.settings, lost)  # Or it would open another directory's log.
        args = (spec.name, *args) if spec.is_member else args
        loop = self._server_loop(
            assignment, self._launch.settings, channel, heartbeat, target, args
        )
        check_in_place(self._launch.settings, lost)
        ending.run_server(loop.inbox.stop, lambda: _report_ready(channel), loop.serve)

    def _supervise(self, assignment: Assignment, channel: Channel, heartbeat: Heartbeat) -> None:
        supervisor = self.supervisor(assignment.path, assignment.spec, fresh=assignment.create)
        requests = Requests(supervisor, on_boot=lambda: _report_ready(channel))

        def read_channel() -> None:
            for what, pipe in channel.collect_all():
                if pipe is not None:
                    requests.accept(pipe)
                elif what == Signal.STOP:
                    supervisor.end()

        supervisor.loop.watch(channel.fd, read_channel)
        while not supervisor.has_ended:
            heartbeat.beat()  # It never rests: its loop turns with every tick.
            requests.turn()
        if supervisor.failure:
            raise supervisor.failure


@cache
def _open_tree() -> context.Tree:
    from supervisor._calling.tree import this_tree  # Not in the root: it would slow every fork.

    return this_tree()


def _link_to(path: str) -> context.Link:
    from supervisor._calling.tree import link_inside

    return link_inside(path)


def _report_ready(channel: Channel) -> None:
    channel.send(codec.dumps(Ready(os.getpid())))
