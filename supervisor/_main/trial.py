"""The trial's process: it loads a launch's code and replays the logs, and changes nothing."""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from threading import get_ident
from typing import Any, NoReturn

from supervisor import logs
from supervisor._calling.tree import this_tree
from supervisor._core import codec, context, policy
from supervisor._core.draft import events_of
from supervisor._core.spec import Launch, Spec
from supervisor._core.values import Values
from supervisor._os import system
from supervisor._os.channel import Channel
from supervisor._os.deadline import Deadline
from supervisor._store import operator_log, paths
from supervisor.errors import LogDamaged, StartError, StartOnDamagedLog
from supervisor.server import Server


def main(fd: int) -> None:
    """It sends the path of each child that makes progress, and at last an error or None."""
    system.reset_signals()
    channel = Channel(fd)
    launch: Launch = codec.loads(channel.await_first_message())
    system.tie_to_parent(fd, fd)  # Nothing more comes, so any news on it is its closing.
    operator_log.speaker = "the trial"
    operator_log.label_output()
    context.launch, context.open_tree = launch, this_tree
    try:
        for module in launch.settings.preload:
            import_module(module)
        for path, spec in launch.spec.workers().items():
            _try_apart(launch, path, spec, channel)
    except BaseException as error:
        _fail(channel, "the supervisor", error)
    _report(channel, None)
    os._exit(0)


def replay(server: Server, log: Path, beat: Callable[[], None]) -> None:
    values = Values(type(server))
    for record in logs.Reader(log):
        beat()
        for event in events_of(record, values):
            server.apply(event)


def _try_apart(launch: Launch, path: str, spec: Spec, channel: Channel) -> None:
    """In a fork, as in a tree, so that no child sees what another has imported or changed."""
    _report(channel, path)
    if (pid := os.fork()) == 0:
        operator_log.speaker = f"the trial of {path}"
        try:
            _try(launch, path, spec, channel)
        except BaseException as error:
            _fail(channel, repr(path), error)
        os._exit(0)
    if code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
        how = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
        _report(channel, StartError(f"{path!r} cannot start: it {how}"))
        os._exit(1)


def _try(launch: Launch, path: str, spec: Spec, channel: Channel) -> None:
    directory = launch.settings.directory
    sys.path += [folder for folder in spec.sys_path if folder not in sys.path]
    target, args = codec.loads(spec.code)
    if spec.kind == "server":
        runtime = context.runtime = _Runtime(context.Address(str(directory), path), channel)
        server = target(*args)
        if (log := directory / paths.log_of(path, spec.log)).exists():
            replay(server, log, runtime.beat)


class _Runtime:
    """Refuses what a real runtime refuses in a replay, so that a trial reaches no live server."""

    def __init__(self, address: context.Address, channel: Channel) -> None:
        self.address, self.thread = address, get_ident()
        self._channel, self._next_beat = channel, Deadline(0)

    def beat(self) -> None:
        if self._next_beat.passed():
            self._next_beat = Deadline(policy.TICK)
            _report(self._channel, self.address.path)

    def runs(self, server: Any) -> bool:
        return False

    def is_in_call(self) -> bool:
        return False

    def note_wait(self, target: str | None = None, starting: object = ()) -> None:
        pass

    def progress(self) -> None:
        self.beat()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError("__init__ and apply() must not call servers: replay would repeat it")

    emit = cast = cancel = logged_events = call_out = thread_call = end_wait = _refuse


def _fail(channel: Channel, who: str, error: BaseException) -> NoReturn:
    kind = StartOnDamagedLog if type(error) is LogDamaged else StartError
    story = codec.describe_in_full(error)
    try:
        _report(channel, kind(f"{who} cannot start: {story}"))
    finally:
        os._exit(1)


def _report(channel: Channel, news: str | StartError | None) -> None:
    channel.send(codec.dumps(news))
    channel.drain(1.0)
