"""A flaky provider outside the tree, which checks the steps that reach it."""

from collections import defaultdict

from supervisor._os import ids
from tests.simulation import watch
from tests.simulation.oracle import Violation


class Provider:
    """Each piece of work asks it for a key, and then charges under that."""

    def __init__(self, world):
        self._world = world
        self.forget()

    def forget(self):
        """A backup that is opened does again what came after it."""
        self._told, self._answered = defaultdict(dict), set()
        self._world.history.provided.clear()

    def serve(self, tag, what, details, error):
        kernel, told = self._world.kernel, self._told[tag]
        watch.log_is_synced(self._world, "a step runs")
        kernel.wait(0.0005)
        kernel.note("asks the provider for", tag, what, *details)
        self._world.work["steps"] += 1
        self._world.history.provided.add(tag)
        self._check(told.setdefault(what, details) == details, "a_step_is_told_the_same", tag)
        self._check(details[0] == told.get("key", details)[0], "now_is_the_same", tag)
        is_late = what == "key" and "charge" in told
        is_repeat = (tag, what, kernel.current.pid) in self._answered
        self._check(not (is_late or is_repeat), "a_step_runs_again_only_after_a_death", tag)
        kernel.wait(0.0005)
        if self._world.faults.are_on and kernel.random.random() < 0.25:
            self._world.history.failed.add(tag)
            raise error(tag)
        self._answered.add((tag, what, kernel.current.pid))
        return ids.random_hex(4)

    def _check(self, holds, rule, tag):
        if not holds:
            self._world.kernel.fail(Violation(f"{rule}: {tag}"))
