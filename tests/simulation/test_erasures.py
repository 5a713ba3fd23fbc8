import sys
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from tests.simulation.erasures import erase
from tests.simulation.programs import stop_for
from tests.simulation.stories import NeverCame, play

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and /dev/shm")

GUEST = "bank/guest"


@pytest.mark.parametrize(
    "fault", ["power_cut", "kill_supervisor", "failed_sync", "backup", "deploy"]
)
def test_an_erasure_survives_a_fault_at_each_step(fault):
    """The guest has a timer, and casts that must wait. A timer and a cast are aimed at it."""
    stop = partial(stop_for, path="teller", seconds=0.1)
    calls = [
        ("ann", "remind", "a", GUEST, 0.4),
        (GUEST, "remind", "b", "ann", 0.4),
        (GUEST, "send", "c", "teller", 2),
        partial(erase, path=GUEST),
        ("ann", "send", "d", GUEST, 1),
    ]
    with suppress(NeverCame):
        for steps in count():
            earlier = [(f"{GUEST} sends",), *[("bank",)] * steps]
            play(calls, *earlier, ("bank", fault), seeds=[steps], meanwhile=[[stop]])
    assert steps > 12
