"""A child's Python stack: on a signal it writes that to a file in memory, which others read.

That needs no thread, no room on the disk and no descriptor in the supervisor. It needs Linux.
"""

import faulthandler
import os
import re
import signal
import sys
from contextlib import suppress
from io import FileIO
from typing import NamedTuple

from supervisor._os import system

# Real-time signals, from the middle of the range: runtimes take theirs from its ends.
# Between two bytecodes. This is always safe, and never answered from within C code.
ASK = int(getattr(signal, "SIGRTMIN", 0)) + 13
# At once. Only for C code: amid running Python, it may meet a half-made frame and crash.
FORCE = ASK + 1
# At once, and then the process dies of it, so that an interrupted call cannot go on.
LAST = ASK + 2

_NAME = "supervisor-stack"
_HEADING = "Stack (most recent call first):\n"
_FORK = "/_supervising/fork.py"  # The frames from here on are those of the supervisor that forked.


class Frame(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f'File "{self.file}", line {self.line}, in {self.function}'


def offer() -> int:
    """In a new child. Returns the descriptor that it will write to, or 0 if it cannot."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError, AttributeError):  # Some builds of Python lack `memfd_create`.
            fd = os.memfd_create(_NAME)
            fcntl.fcntl(fd, fcntl.F_SETFL, os.O_APPEND)  # So that a reader can empty it.
            system.set_handler(ASK, lambda *_: faulthandler.dump_traceback(fd, False))
            signal.siginterrupt(ASK, False)
            faulthandler.register(FORCE, fd, False)
            faulthandler.unregister(LAST)  # A nested supervisor's would be the one chained to.
            faulthandler.register(LAST, fd, False, chain=True)
            return fd
    return 0


def is_offered(pid: int, fd: int) -> bool:
    """The child may have closed the file since, or have become another program."""
    with suppress(OSError):
        return fd > 0 and os.readlink(f"/proc/{pid}/fd/{fd}").startswith(f"/memfd:{_NAME}")
    return False


def open_file(pid: int, fd: int) -> FileIO | None:
    """It stays readable after the child's death."""
    with suppress(OSError):
        return FileIO(f"/proc/{pid}/fd/{fd}", "r+") if is_offered(pid, fd) else None
    return None


def read(file: FileIO) -> tuple[list[Frame], bool]:
    """The newest stack in the file, outermost frame first, and whether all of it is there."""
    text = os.pread(file.fileno(), 1 << 20, 0).decode("ascii", "replace")
    text, frames = text.rpartition(_HEADING)[2], list[Frame]()
    for path, line, function in re.findall(r'  File "(.*)", line (\d+|\?+) in (.*)\n', text):
        if path.endswith(_FORK):
            return frames, True
        if path != __file__:
            frames.insert(0, Frame(_unescape(path), int(line.strip("?") or 0), _unescape(function)))
    return frames, text.endswith("  ...\n")  # `faulthandler` stops after a hundred frames.


def _unescape(text: str) -> str:
    """`faulthandler` writes ASCII."""
    escape = r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U(00(?:0[0-9a-f]|10)[0-9a-f]{4}))"
    return re.sub(escape, lambda found: chr(int(found[1] or found[2] or found[3], 16)), text)
