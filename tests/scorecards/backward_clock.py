"""A keeper in whose processes the clock goes back. They import this module as they start."""

import os
import time

from scorecards.testing.keeper import KeeperForTests, ScriptedCardServer
from supervisor._os import clock


def going_back():
    return 1_700_000_000 - 100 * time.monotonic() % 10**9


if os.environ.get("CLOCK_GOES_BACK"):
    clock.now = time.time = going_back


class BackwardCard(ScriptedCardServer):
    pass


class BackwardKeeper(KeeperForTests):
    _server_class = BackwardCard
