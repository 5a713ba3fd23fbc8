import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.simulation.__main__ import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and /dev/shm")


@pytest.mark.parametrize("first", range(0, 18, 6))
def test_every_promise_is_kept_through_a_storm_of_faults(first):
    for seed in range(first, first + 6):
        _, _, report = run(seed)
        if report:
            pytest.fail(report, pytrace=False)


def test_a_seed_gives_the_same_trace_in_any_interpreter():
    one, other = (
        subprocess.check_output(
            [sys.executable, "-m", "tests.simulation", "--seed", "4"],
            cwd=ROOT,
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
        ).splitlines()
        for hash_seed in ("1", "2")
    )
    assert len(one) > 100
    assert one == other
