"""A run with a script in place of chance. What a seed does changes with the code; this does not."""

from contextlib import suppress
from functools import partial

from supervisor._calling import tree as trees
from supervisor._os import clock
from supervisor._store import layout
from supervisor.errors import StartError
from tests.simulation.bank import LISTED
from tests.simulation.faults import Faults
from tests.simulation.oracle import Violation
from tests.simulation.programs import Work, stop_for
from tests.simulation.world import RELEASES, TREE, World

ANY = object()


class NeverCame(AssertionError):
    pass


def play(calls, *cues, seeds=range(8), meanwhile=(), full=None):
    """Make the calls, and then cut the power. Each seed has the cuts lose other things.

    A cue is a step, worded as in a trace, and the fault that strikes just before it, if any. They
    are awaited in order. The step `ANY` is whichever comes next, and a name alone is that
    process's next. One that begins with "a new" is not taken by the process that took the last cue.

    `meanwhile` has the calls of each further caller. A number among calls is a pause. `full` names
    files that have no room for the first second. Returns how many calls each seed had answered.
    """
    answers = []
    for seed in seeds:
        world = World(seed, partial(_Script, calls, cues, meanwhile, full))
        try:
            world.run()
        except Exception:
            print(world.trace())
            raise
        answers.append(world.work["answers"])
    return answers


def _make(world, calls):
    for call in calls:
        if isinstance(call, tuple):
            work = call if isinstance(call, Work) else Work(call[2], *call[:2], call[2:])
            world.callers.call(trees.this_tree().proxy(work.path), work)
        else:
            clock.sleep(call)


class _Script(Faults):
    programs = ()

    def __init__(self, calls, cues, meanwhile, full, world):
        super().__init__(world)
        self._calls, self._cues, self._budget = calls, list(cues), float("inf")
        self._meanwhile, self._full, self._last_cued = meanwhile, full, None
        self._kernel.steps_to_interrupt = float("inf")
        self._kernel.spawn("caller", "caller", self._call)

    def end(self):
        self._budget, self.are_on = 0, False
        if self._cues:
            raise NeverCame(self._cues[0])
        if not self.counts["power_cut"]:
            self._world.reboot()

    def _call(self):
        tree = trees.this_tree()
        for path in LISTED:
            tree.pid(path)
        clock.sleep(0.1)  # The family has built its index.
        self._kernel.steps_to_interrupt = 0
        if self._full:
            self._fill(self._full, 1)
        for calls in self._meanwhile:
            self._order(_make, calls)
        _make(self._world, self._calls)
        while self._kernel.living("backup") or self._kernel.living("helper"):
            clock.sleep(0.01)
        self.are_on = False

    def _duration(self):
        return 0.2

    def _deploy(self, process):
        self._world.deploy(is_orderly=False)

    def _roll_back(self, process):
        """First to a spec that knows nothing of the move, which must not find its places empty."""
        unaware = RELEASES[0].children
        unaware = RELEASES[0]._replace(children=tuple(own._replace(formerly=()) for own in unaware))
        with suppress(StartError):
            if not all(place.exists() for place in layout.locate(TREE, unaware).values()):
                raise Violation("no_start_finds_its_data_gone")
        self._deploy(process)

    def _stop(self, process):
        self._order(stop_for, process.name, 1)

    def _power_cut(self, process):
        self._budget = 0  # The story ends with its caller.
        super()._power_cut(process)

    def _strike(self, process, act):
        step = " ".join((process.name, *act))
        wordings = ANY, process.name, step, process is not self._last_cued and f"a new {step}"
        if self.are_on and self._cues and self._cues[0][0] in wordings:
            self._last_cued = process
            for fault in self._cues.pop(0)[1:]:
                getattr(self, f"_{fault}")(process)

    def _victim(self, process, *roles):
        return process
