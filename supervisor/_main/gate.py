"""Where the gate's process begins, and a scan's."""

import os

# First and alone, as in a root: the snapshots that the gate saves must bear a root's stamp.
from supervisor._main import root  # noqa: F401


def main(fd: int) -> None:
    """It is sent an `Order`, and sends `Progress` in each tick and at last a `Verdict`."""
    from supervisor._core import codec
    from supervisor._core.messages import Scan
    from supervisor._os import system
    from supervisor._os.channel import Channel
    from supervisor._store import operator_log

    def report(news: object) -> None:
        channel.send_whole(codec.dumps(news))

    system.reset_signals()
    channel = Channel(fd)
    order = codec.loads(channel.await_first_message())
    system.tie_to_parent(fd, fd)  # Nothing more comes, so any news on it is its closing.
    # A root sets its title too, with a module that the snapshots must then name.
    operator_log.speaker = "a scan" if isinstance(order, Scan) else "the gate"
    system.set_title(f"{order.launch.spec.name}: {operator_log.speaker}")
    operator_log.label_output()
    if isinstance(order, Scan):
        from supervisor._main.scan import serve

        serve(order, fd, report)
    else:
        from supervisor._gate.inspection import Inspection

        report(Inspection(order, report).run())
    os._exit(0)
