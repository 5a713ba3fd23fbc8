"""A scan's process. It begins as the gate's does, and so can tell which snapshots are valid."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from supervisor._core import codec
from supervisor._core.messages import Scan
from supervisor._os.mailbox import LOST
from supervisor._replaying import scan


def serve(order: Scan, fd: int, report: Callable[[object], None]) -> None:
    """It sends None in each tick, each reply, and at last True; or why it cannot start."""
    with suppress(*LOST):  # The caller has had enough.
        try:
            apart = scan.prepare(order, partial(report, None))
        except BaseException as error:
            return report(codec.describe(error))
        # Room in a channel that was full would count as news on it, and kill this process.
        # From here on it sends in each tick, and so sees by itself that its caller has gone.
        fcntl.fcntl(fd, fcntl.F_SETFL, fcntl.fcntl(fd, fcntl.F_GETFL) & ~os.O_ASYNC)
        scan.run(order, apart, report)
        report(True)
