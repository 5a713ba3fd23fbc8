"""The operator's log: what the supervisors note, and the output of every process in a tree."""

import io
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from supervisor._os import files
from supervisor._store import paths

LIMIT = 1 << 20
_MARK = "[supervisor]"  # After the time, on each line of a note. A child's output has a bar there.
_LABEL = re.compile(rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} (\||%b) " % re.escape(_MARK).encode())

speaker = "the supervisor"  # Whose output this process's is. A child puts its path here.


def note(text: str) -> None:
    with suppress(OSError), files.lockf(2):  # A full disk must not take the supervisor down.
        os.write(2, b"\n" * _is_in_mid_line() + line_of(text))


def line_of(text: str) -> bytes:
    label = f"{_now()} {_MARK} "
    indented = text.replace("\n", f"\n{label}    ")
    return f"{label}{indented}\n".encode(errors="backslashreplace")


class _Output(io.RawIOBase):
    """Puts the time and the speaker before each line."""

    def __init__(self, fd: int, name: str) -> None:
        self._fd, self.name = fd, name
        self._ended_early = False  # The last line was ended here, ahead of its own newline.

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def write(self, buffer: Any) -> int:
        data = bytes(buffer)
        if not _is_the_log(self._fd):  # The child has pointed its output elsewhere.
            return os.write(self._fd, data)
        text = data.removeprefix(b"\n") if self._ended_early else data
        self._ended_early = not data.endswith(b"\n")
        prefix = f"{_now()} | {speaker}: ".encode(errors="backslashreplace")
        with suppress(OSError):  # On a full disk, a `print` must not be a crash.
            os.write(self._fd, b"".join(prefix + line + b"\n" for line in text.splitlines()))
        return len(data)


_log: os.stat_result | None = None


def label_output() -> None:
    """In the root, before any of the user's code. Every child inherits it."""
    global _log
    _log = os.fstat(2)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            io.BufferedWriter(_Output(fd, name)), "utf-8", "backslashreplace", line_buffering=True
        )
        for fd, name in ((1, "<stdout>"), (2, "<stderr>"))
    )


def trim(directory: Path) -> None:
    """Past the limit, move the end to `supervisor.log.1`. In place, as children hold it open.

    Of what does not fit there, the notes are kept, so no amount of output pushes them out.
    """
    if os.fstat(2).st_size <= LIMIT:
        return
    older = Path(f"{paths.operator_log_file(directory)}.1")
    with suppress(OSError):
        text = older.read_bytes() if older.exists() else b""
        with files.lockf(2, wait=False), open(older, "ab", 0, opener=files.private) as file:
            moved = b""
            for _ in range(2):  # Output takes no lock, so some may come during the first copy.
                moved += (more := os.pread(2, max(0, os.fstat(2).st_size - len(moved)), len(moved)))
                with suppress(OSError):  # On a full disk, only the cut makes room.
                    file.write(more)  # Before the cut: a kill may double lines, but loses none.
            os.ftruncate(2, 0)
        with open(draft := f"{older}~", "wb", opener=files.private) as shorter:
            shorter.write(_shortened(text + moved))
        os.replace(draft, older)


def _shortened(text: bytes) -> bytes:
    start = text.find(b"\n", len(text) - LIMIT // 2) + 1 or len(text)
    mark, notes = _MARK.encode(), bytearray()
    for line in text[:start].split(b"\n"):
        # Anywhere in the line: raw output with no newline may have come just before it.
        if mark in line and (label := _LABEL.search(line)) and label[1] == mark:
            notes += line[label.start() :] + b"\n"
    return bytes(notes[-LIMIT // 2 :]) + text[start:]


def tail(directory: Path, lines: int = 30) -> str:
    with suppress(OSError):
        text = paths.operator_log_file(directory).read_text(encoding="utf-8", errors="replace")
        return "\n".join(text.splitlines()[-lines:])
    return ""


def _is_in_mid_line() -> bool:
    with suppress(OSError):  # It is empty, or is no file.
        return os.pread(2, 1, os.fstat(2).st_size - 1) not in (b"\n", b"")
    return False


def _is_the_log(fd: int) -> bool:
    return _log is not None and os.path.samestat(os.fstat(fd), _log)


def _now() -> str:
    now = time.time()
    return f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(now))}.{int(now % 1 * 1000):03}"
