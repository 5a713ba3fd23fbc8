"""Where the gate's process begins."""

import os

# First and alone, as in a root: the snapshots that the gate saves must bear a root's stamp.
from supervisor._main import root  # noqa: F401


def main(fd: int) -> None:
    """It is sent an `Order`, and sends `Progress` in each tick and at last a `Verdict`."""
    from supervisor._core import codec
    from supervisor._gate.inspection import Inspection
    from supervisor._os import system
    from supervisor._os.channel import Channel
    from supervisor._store import operator_log

    def report(news: object) -> None:
        channel.send(codec.dumps(news))
        while channel.unsent:
            channel.drain(1.0)

    system.reset_signals()
    channel = Channel(fd)
    order = codec.loads(channel.await_first_message())
    system.tie_to_parent(fd, fd)  # Nothing more comes, so any news on it is its closing.
    # A root sets its title too, with a module that the snapshots must then name.
    system.set_title(f"{order.launch.spec.name}: the gate")
    operator_log.speaker = "the gate"
    operator_log.label_output()
    report(Inspection(order, report).run())
    os._exit(0)
