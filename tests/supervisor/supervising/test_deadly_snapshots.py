"""A snapshot is only a cache, so a server that dies of one goes on without."""

import os
import signal
import sys

import pytest

from supervisor.tree import Child, Supervisor
from tests.helpers import child, wait_until
from tests.servers import Saver, note, notes

ENDS = {
    "exit": lambda: sys.exit(1),
    "clean exit": lambda: os._exit(0),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
}


@pytest.mark.parametrize("end", ENDS)
def test_a_server_whose_snapshot_ends_its_process_goes_on_without(supervised, diary, end):
    class Deadly(Saver):
        def snapshot(self):
            note(diary, "snapshot")
            ENDS[end]()

    tree = supervised(Supervisor([Child("a", Deadly)]))
    a = tree.proxy("a")
    for _ in range(5):
        a.store("x" * 20_000)
    assert (a.value(), child(tree, "a").restarts, len(notes(diary))) == (5, 2, 2)


def test_kills_from_outside_that_meet_a_snapshot_now_and_then_leave_snapshots_on(
    supervised, diary, faults
):
    class Unlucky(Saver):
        def snapshot(self):
            note(diary, "snapshot")
            if len(notes(diary)) in (1, 3):
                ENDS["kill"]()
            return super().snapshot()

    a = supervised(Supervisor([Child("a", Unlucky)])).proxy("a")
    for count in 2, 4:
        a.store("x" * 20_000)
        wait_until(lambda count=count: len(notes(diary)) == count)
        a.value()  # The snapshot is over once this is answered.
        faults.kill(a)
