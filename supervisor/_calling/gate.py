"""Putting a launch through the gate, before any running process makes way for it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from supervisor._calling import interpreter, launch
from supervisor._calling.connection import first_message
from supervisor._calling.waiting import note_wait
from supervisor._core import codec, policy
from supervisor._core.misfits import Order, Progress, Verdict
from supervisor._core.spec import Launch, Settings, Spec
from supervisor._os import files, ids, system
from supervisor._os.channel import Channel
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import LOST
from supervisor._os.stall import Stall
from supervisor._store import operator_log, paths, refused_code
from supervisor._store.directory import inode_of
from supervisor.errors import StartError
from supervisor.terminal import harmless

_QUIET = 0.5  # A gate that is over by then shows no progress.


def check(spec: Spec, directory: Path) -> Verdict:
    """The gate alone. It writes nothing in the directory."""
    limits = policy.TIMEOUT, policy.CALL_TIMEOUT
    settings = Settings(directory, *limits, (), None, False, inode_of(directory))
    return _run(launch.from_here(spec, settings))


def admit(new: Launch, unlisted: list[Spec]) -> Launch:
    """The launch with what the gate has prepared for it, or else `StartError`."""
    new = new._replace(gate_id=ids.random_hex(8))
    # Of the unlisted it only loads the code, as it does a function's.
    taken = {child.name for child in new.spec.children}
    others = tuple(
        spec._replace(kind="function") for spec in unlisted if spec.code and spec.name not in taken
    )
    try:
        verdict = _run(new._replace(spec=new.spec._replace(children=new.spec.children + others)))
        if lines := verdict.lines():
            _note(new, "\n".join(["the gate has found:", *map(harmless, lines)]))
        if error := verdict.error():
            refused_code.note(new.settings.directory)
            raise error
    except BaseException:
        _remove([Path(paths.gate_folder(new.settings.directory, new.gate_id))])
        raise
    return new._replace(long_logs=verdict.long_logs)


def clear_earlier(new: Launch) -> None:
    """Remove the snapshots that were saved for other launches, once this one runs."""
    own = Path(paths.gate_folder(new.settings.directory, new.gate_id))
    _remove([other for other in own.parent.glob(paths.GATE_PREFIX + "*") if other != own])


def _remove(folders: list[Path]) -> None:
    import shutil  # Slow to import, and most programs never deploy.

    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _note(new: Launch, text: str) -> None:
    log = paths.operator_log_file(new.settings.directory)
    with suppress(OSError), open(log, "ab", 0, opener=files.private) as file:
        file.write(operator_log.line_of(text))


def _run(new: Launch) -> Verdict:
    settings = new.settings
    limits = {
        path: max(
            spec.timeout or settings.call_timeout,
            policy.start_limit(spec.timeout or settings.timeout),
        )
        for path, spec in new.spec.workers().items()
    }
    process, channel = interpreter.spawn(new, "gate", read_only=not new.gate_id)
    try:
        with suppress(*LOST), _progress_line() as show:
            channel.send(codec.dumps(Order(new, limits)))
            for news in _follow(channel, process.pid, policy.start_limit(settings.timeout)):
                if isinstance(news, Verdict):
                    return news
                show(news)
    finally:
        system.kill(process.pid, group=True)
        process.wait()
        channel.close()
    tail = f":\n{operator_log.tail(settings.directory)}" if new.gate_id else ""
    raise StartError(f"the gate's process died{tail}")


def _follow(channel: Channel, pid: int, limit: float) -> Iterator[Progress | Verdict]:
    while (message := first_message(channel, Stall(pid), limit)) is not None:
        yield codec.loads(message)
        note_wait()
    raise StartError(f"the supervisor cannot start: it made no progress for {limit:g} s")


@contextmanager
def _progress_line() -> Iterator[Callable[[Progress], None]]:
    """One line on a terminal, which is written over and at last erased."""
    quiet, shown = Deadline(_QUIET), ""

    def write(text: str) -> None:
        nonlocal shown
        with suppress(OSError, ValueError, AttributeError):  # The stream may be closed, or None.
            if text != shown and sys.stderr.isatty():
                width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                print(f"\r{text[: width - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
                shown = text

    def show(progress: Progress) -> None:
        if quiet.passed():
            write(harmless(str(progress)))

    try:
        yield show
    finally:
        write("")
