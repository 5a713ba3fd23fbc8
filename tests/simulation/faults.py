"""What goes wrong, and when. Each seed has its own mix, as some races need a quiet background."""

from collections import Counter
from contextlib import suppress
from functools import partial
from math import inf

from tests.simulation import programs
from tests.simulation.bank import LISTED, MEMBERS
from tests.simulation.oracle import first_path

WEIGHTS = {
    "kill_server": 30,
    "kill_caller": 5,
    "kill_supervisor": 1,
    "freeze": 12,
    "power_cut": 2,
    "full_disk": 10,
    "failed_sync": 12,
    "stop": 3,
    "bug": 10,
    "clock_step": 5,
    "sleep": 5,
    "backup": 1,
    "deploy": 2,
}


class Faults:
    """A fault is counted when it bites: a full disk, say, with the first write that it refuses."""

    programs = ("caller",) * 4 + ("operator",)

    def __init__(self, world):
        self._world, self._kernel, self._random = world, world.kernel, world.kernel.random
        self.counts, self.are_on = Counter(), True
        # Short runs are for races in a tree's first moments, and for those that only its end shows.
        self._budget = self._random.choice([10, 30, 100, 600])
        self._weights = [
            weight * self._random.choice([0.02, 1, 1, 4]) for weight in WEIGHTS.values()
        ]
        (self._calm,) = self._random.choices([2, 5, 10, 30], [5, 3, 1.5, 0.5])  # In steps.
        self._armed = set()  # Those that wait for their chance.
        self._full_for, self._full_until = "", 0.0
        world.disk.is_full_for, world.disk.fails_sync = self._is_full_for, self._fails_sync
        self._kernel.on_interrupt = self._strike
        self._kernel.steps_to_interrupt = self._random.randint(1, 100)

    def count(self, kind, *details):
        self.counts[kind] += 1
        self._kernel.note(kind.upper(), *details)
        self.are_on = self.counts.total() < self._budget

    def end(self):
        self._budget, self.are_on = 0, False
        if self._random.random() < 0.7:  # Then only the disk knows what is left to do.
            self._power_cut(None)

    def has_bug(self):
        return self._bites("bug")

    def _strike(self, process, act):
        """`process` is about to take a step. Half of all faults come hard on the heels of one."""
        if not self.are_on:
            self._kernel.steps_to_interrupt = inf
            return
        mean = self._random.choice([2, self._calm])
        self._kernel.steps_to_interrupt = 1 + self._random.expovariate(1 / mean)
        (kind,) = self._random.choices(list(WEIGHTS), self._weights)
        getattr(self, f"_{kind}")(process)

    def _kill_server(self, process):
        self._kill("kill_server", process, "server")

    def _kill_caller(self, process):
        if victim := self._kill("kill_caller", process, "caller", "operator", "backup"):
            self._world.start_program(victim.role)

    def _kill_supervisor(self, process):
        self._kill("kill_supervisor", process, "root", "supervisor", "family")

    def _freeze(self, process):
        if victim := self._victim(process, "server", "caller", "backup", "root", "family"):
            victim.frozen_until = self._kernel.time + (seconds := self._duration())
            self.count("freeze", victim.name, seconds)

    def _power_cut(self, process):
        self.count("power_cut")
        self._world.reboot()

    def _full_disk(self, process):
        name = self._random.choice(LISTED + MEMBERS).rpartition("/")[2]
        files = self._random.choice(["", f"{name}.", f"{name}.jsonl", ".pending", ".due"])
        self._fill(files, self._duration())

    def _fill(self, files, seconds):
        self._full_for, self._full_until = files, self._kernel.time + seconds
        self._armed.add("full_disk")

    def _failed_sync(self, process):
        self._armed.add("failed_sync")

    def _bug(self, process):
        self._armed.add("bug")

    def _stop(self, process):
        path, seconds = self._random.choice(LISTED + MEMBERS), self._duration()
        self._order(programs.stop_for, path, seconds)

    def _clock_step(self, process):
        self._kernel.step_clock(seconds := self._random.choice([-1, 1]) * self._duration())
        self.count("clock_step", seconds)

    def _sleep(self, process):
        servers = (first_path(own.name) for own in self._kernel.living("server"))
        if awake := [path for path in servers if path in MEMBERS]:
            self._order(programs.put_to_sleep, self._random.choice(awake))

    def _backup(self, process):
        self._world.start_program("backup")

    def _deploy(self, process):
        self.count("deploy")
        self._world.deploy(is_orderly=self._random.random() < 0.5)

    def _order(self, program, *args):
        self._kernel.spawn("helper", "helper", partial(program, self._world, *args))

    def _kill(self, kind, process, *roles):
        if victim := self._victim(process, *roles):
            self.count(kind, victim.name)
            self._kernel.kill(victim)
        return victim

    def _victim(self, process, *roles):
        """As a rule the one that is in the middle of something."""
        able = [own for own in self._kernel.processes.values() if own.role in roles]
        if process in able and self._random.random() < 0.7:
            return process
        with suppress(IndexError):
            return self._random.choice(able)

    def _duration(self):
        return self._random.choices([0.002, 0.02, 0.2, 1.2], [20, 20, 4, 1])[0]

    def _is_full_for(self, name):
        is_full = self.are_on and self._kernel.time < self._full_until and self._full_for in name
        if is_full:
            self._bites("full_disk")
        return is_full

    def _fails_sync(self):
        return self._bites("failed_sync")

    def _bites(self, kind):
        if kind not in self._armed or not self.are_on:
            return False
        self._armed.remove(kind)
        self.count(kind)
        return True
