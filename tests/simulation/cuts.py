"""Cuts in the simulation: a process in place of the fork, and a memory of what was cut.

A key that is older than `keep` is no longer known, and the oracle would take that for a fault. So
the seeds that cut use no key twice.
"""

import errno
import json
from contextlib import suppress
from pathlib import Path

from supervisor._calling import link
from supervisor._calling import tree as trees
from supervisor._core import codec
from supervisor._os import clock
from supervisor._serving import cutter, folding
from supervisor._store.reader import reading
from supervisor.errors import SupervisorError
from tests.simulation.bank import LISTED, MEMBERS
from tests.simulation.oracle import Violation

KEEP, LEAST = 0.005, 1500  # Seconds and bytes.


def with_keep(spec):
    return spec._replace(keep=KEEP, children=tuple(map(with_keep, spec.children)))


def compact_often(world):
    while world.faults.are_on:
        clock.sleep(world.kernel.random.uniform(0, 2 * KEEP))
        with suppress(SupervisorError):
            trees.this_tree().compact(world.kernel.random.choice(["", *LISTED, *MEMBERS]))


class Archive(dict):
    """By the line of each base: the lines of the records that it stands for."""

    def whole(self, log):
        """A log's bytes, as if it had never been cut."""
        header, _, rest = log.partition(b"\n")
        if b'"first_seq"' not in header:
            return log
        base, _, young = rest.partition(b"\n")
        if base not in self:
            raise Violation(f"logs_are_sound: this is no base that was made: {base}")
        return b"\n".join([header, *self[base], young])

    def add(self, old, draft):
        base = draft.split(b"\n")[1]
        fields = json.loads(base)
        self[base] = lines = self.whole(old).split(b"\n")[1 : fields["seq"] + 1]
        if sum(len(json.loads(line)["events"]) for line in lines) != fields["base"]["state"][0]:
            raise Violation(f"a_base_is_the_state_as_of_its_record: {base}")


def seams(world, kernel):
    write_draft = folding.cutting.write_draft

    def remembering(reader, *args):
        new = write_draft(reader, *args)
        old, draft = Path(f"/proc/self/fd/{reader.fd}"), Path(reader.path).with_suffix(".cut")
        try:
            world.archive.add(old.read_bytes(), draft.read_bytes())
        except Violation as violation:
            kernel.fail(violation)
        world.work["cuts_drafted"] += 1
        return new

    class Background:
        def __init__(self, log, work, limit):
            self._result = None
            self._process = kernel.spawn("cut", "cut", lambda: self._run(log, work), kernel.current)

        def _run(self, log, work):
            try:
                with reading(log) as reader:
                    self._result = work(reader, kernel.check_alive)
            except OSError as error:  # Any other fails the run.
                if error.errno not in (errno.EIO, errno.ENOSPC):
                    raise
                self._result = codec.describe(error)

        def result(self):
            return self._result or ("its process died" if self.has_ended() else None)

        def end(self):
            kernel.kill(self._process)

        def has_ended(self):
            return self._process.is_doomed

    return {
        cutter: {"Background": Background, "_LEAST": LEAST, "_FIRST_PAUSE": KEEP},
        link: {"_STALE": KEEP / 6},
        folding.cutting: {"write_draft": remembering},
    }
