"""Trying a launch out, before any running process makes way for it."""

from contextlib import suppress

from supervisor._calling import interpreter
from supervisor._calling.connection import first_message
from supervisor._calling.waiting import note_wait
from supervisor._core import codec, policy
from supervisor._core.spec import Launch, Spec
from supervisor._os import system
from supervisor._os.channel import Channel
from supervisor._os.mailbox import LOST
from supervisor._os.stall import Stall
from supervisor._store import operator_log
from supervisor.errors import StartError


def run(launch: Launch, unlisted: list[Spec]) -> None:
    """Raise `StartError` unless its code loads, and replays its listed children's logs."""
    # Of the others it only loads the code, as it does a function's.
    taken = {child.name for child in launch.spec.children}
    others = tuple(
        spec._replace(kind="function") for spec in unlisted if spec.code and spec.name not in taken
    )
    launch = launch._replace(spec=launch.spec._replace(children=launch.spec.children + others))
    process, channel = interpreter.spawn(launch, "trial")
    try:
        with suppress(*LOST):
            channel.send(codec.dumps(launch))
            return _follow(launch, channel, process.pid)
    finally:
        system.kill(process.pid, group=True)
        process.wait()
        channel.close()
    raise StartError(f"the trial of the code died:\n{operator_log.tail(launch.settings.directory)}")


def _follow(launch: Launch, channel: Channel, pid: int) -> None:
    workers, settings = launch.spec.workers(), launch.settings
    who, limit = "the supervisor", policy.start_limit(settings.timeout)
    while (message := first_message(channel, Stall(pid), limit)) is not None:
        if (news := codec.loads(message)) is None:
            return
        if isinstance(news, StartError):
            raise news
        own = workers[news].timeout
        who = repr(news)
        limit = max(own or settings.call_timeout, policy.start_limit(own or settings.timeout))
        note_wait()
    raise StartError(f"{who} cannot start: it made no progress for {limit:g} s")
