"""The Python stack of a running child."""

from contextlib import suppress
from io import FileIO

from supervisor._commands.observer import NoAnswer, Observer, is_frozen
from supervisor._core import messages
from supervisor._core.messages import Observed
from supervisor._os import files, stacks, system
from supervisor._os.deadline import Deadline
from supervisor._os.stacks import Frame
from supervisor._os.stall import Stall

_PATIENCE = 3.0
_IN_C_CODE = 0.2  # Python that has run or waited for this long would have answered.
_GLANCE = 0.005


def stack_of(observer: Observer, seen: Observed) -> tuple[list[Frame], str]:
    """Outermost frame first. Or else no frames, and why."""
    pid = seen.info.pid or 0
    if is_frozen(pid):
        return [], "the process is frozen, as by SIGSTOP"
    if (file := stacks.open_file(pid, seen.stack_fd)) is None:
        return [], "the process offers none"
    with file:
        if not any(files.try_flock(file.fileno()) for _ in Deadline(_PATIENCE).tries(_GLANCE)):
            return [], "another program is reading it"
        file.truncate(0)
        with suppress(NoAnswer):
            if frames := _await_frames(observer, seen.info.path, pid, file):
                return frames, ""
    return [], "the process did not answer"


def _await_frames(observer: Observer, path: str, pid: int, file: FileIO) -> list[Frame]:
    under, _, name = path.rpartition("/")
    frames: list[Frame] = []
    if not observer.ask(messages.AskForStack(name), under):
        return frames
    silence, is_forced = Stall(pid), False
    for _ in Deadline(_PATIENCE).tries(_GLANCE):
        frames, is_whole = stacks.read(file)
        if is_whole or system.has_ended(pid):
            break
        if not (frames or is_forced) and silence.look().busy >= _IN_C_CODE:
            is_forced = True
            observer.ask(messages.ForceStack(name), under)
    return frames
