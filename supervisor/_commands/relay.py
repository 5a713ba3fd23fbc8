"""Copies the operator's log to stderr, from a thread that nothing else waits for."""

import os
import re
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from supervisor._core.policy import TICK
from supervisor._os import files
from supervisor._os.deadline import Deadline
from supervisor._store import operator_log, paths
from supervisor.terminal import harmless

_END = 256
_TIME = re.compile(rb"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}")
_LAST_WORDS = 2.0  # How long an exit waits for a stderr that may be blocked.


class Tail:
    """The lines that are added to the operator's log from now on, through any trimming."""

    def __init__(self, log: Path) -> None:
        self._log, self._older = log, Path(f"{log}.1")
        self._older_stamp = self._stamp()
        self._offset, self._end = 0, b""  # How far it has been read, and the last bytes given.
        self._time = operator_log.line_of("")[:23]  # That of the last line given.
        with suppress(OSError), open(log, "rb") as file:
            file.seek(max(0, log.stat().st_size - _END))
            self._end, self._offset = file.read(), file.tell()

    def read(self) -> bytes:
        with suppress(OSError), open(self._log, "rb") as file:
            if os.path.samestat(os.fstat(file.fileno()), os.fstat(2)):
                return b""  # It would be copied to itself without end.
            missed = self._catch_up() if self._was_trimmed(file.fileno()) else b""
            text = os.pread(file.fileno(), operator_log.LIMIT, self._offset)
            if len(text) < operator_log.LIMIT:
                text = text[: text.rfind(b"\n") + 1]
            self._offset += len(text)
            if text := missed + text:
                self._end = (self._end + text)[-_END:]
                self._time = max(_TIME.findall(text), default=self._time)
            return text
        return b""

    def _was_trimmed(self, fd: int) -> bool:
        """Its size would not tell: it may have grown again."""
        if not (size := min(self._offset, len(self._end))):
            return self._stamp() != self._older_stamp
        return os.pread(fd, size, self._offset - size) != self._end[-size:]

    def _catch_up(self) -> bytes:
        self._offset = 0
        for _ in Deadline(1).tries(TICK / 5):
            is_new = (stamp := self._stamp()) != self._older_stamp and stamp[0]
            if is_new and files.lock_holder(self._log) is None:  # Or the cut may be yet to come.
                self._older_stamp = stamp
                return unseen(self._older.read_bytes(), self._end, self._time)
        self._older_stamp = stamp
        return b""

    def _stamp(self) -> tuple[int, int]:
        with suppress(OSError):
            return (status := self._older.stat()).st_size, status.st_mtime_ns
        return 0, 0


def unseen(older: bytes, end: bytes, time: bytes) -> bytes:
    """What follows the last bytes given. If trimming has dropped those, what is newer."""
    # Output that has no time may repeat, and then does not show the place.
    if end and (at := older.find(end)) >= 0 and (_TIME.search(end) or at == older.rfind(end)):
        return older[at + len(end) :]
    return next((older[found.start() :] for found in _TIME.finditer(older) if found[0] > time), b"")


class Relay:
    def __init__(self, directory: Path) -> None:
        self._tail = Tail(paths.operator_log_file(directory))
        self._own: deque[bytes] = deque(maxlen=100)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="relay", daemon=True)
        self._thread.start()

    def say(self, text: str) -> None:
        """A line of `run`'s own. It never blocks."""
        self._own.append(f"supervisor: {harmless(text)}\n".encode(errors="backslashreplace"))

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_LAST_WORDS)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.wait(TICK)
            own = [self._own.popleft() for _ in range(len(self._own))]  # After what led to them.
            lines = (line.decode(errors="replace") for line in self._tail.read().splitlines())
            _write("".join(f"{harmless(line)}\n" for line in lines).encode() + b"".join(own))


def _write(data: bytes) -> None:
    """Not through `sys.stderr`, whose lock a blocked write would keep from other threads."""
    with suppress(OSError):
        while data:
            try:
                data = data[os.write(2, data) :]
            except BlockingIOError:
                time.sleep(TICK)
