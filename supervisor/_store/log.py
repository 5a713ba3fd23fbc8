"""A server's log file, as its one writer sees it."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from supervisor._core import records
from supervisor._core.records import Cursor, Record
from supervisor._os import system
from supervisor._os.deadline import Deadline
from supervisor._store import paths
from supervisor.errors import DiskError, LogDamaged, LogGone, SupervisorError

_BLOCK = 1 << 13
_LOCK_WAIT = 2.0  # A predecessor killed with its supervisor may take a moment to die.


class LogUnsafe(BaseException):
    """The file was changed from outside, or a sync failed. The writer must crash unanswering.

    It is no `Exception`, so that a server's own `except Exception` lets it through.
    """


class Log:
    """An open and locked log. Call `replay` to its end before the first `append`."""

    def __init__(self, path: str, create: bool) -> None:
        self.path = path
        if create and not os.path.exists(path):
            _create(path)
        try:
            self.fd = os.open(path, os.O_RDWR | os.O_APPEND)
        except FileNotFoundError:
            raise LogGone(f"the log {path} is gone") from None
        _lock(self.fd, path)
        self.inode = os.fstat(self.fd).st_ino
        self.cursor = Cursor(path)
        self.cursor.read_header(self._lines(0))
        self._header = vars(self.cursor).copy()
        self.format = self.cursor.format
        self.synced_seq = self.synced_size = 0
        self._name_is_synced = False

    def close(self) -> None:
        os.close(self.fd)

    def beginning(self) -> Cursor:
        """A cursor just past the header."""
        cursor = Cursor(self.path)
        vars(cursor).update(self._header)
        return cursor

    def read(self, cursor: Cursor) -> Iterator[Record]:
        return cursor.read(self._lines(cursor.size))

    def replay(self, cursor: Cursor) -> Iterator[Record]:
        """Every record past the cursor, which then becomes the place to write."""
        yield from self.read(cursor)
        self.cursor = cursor
        with suppress(OSError):  # A full disk must not stop reads; `append` tries again.
            self._mend_tail()
        # The last writer may have died between its write and its sync.
        self.flush_to_disk()
        self.synced_seq, self.synced_size = cursor.seq, cursor.size

    def append(self, line: bytes) -> None:
        """Write a record, or raise `DiskError` and leave none of it."""
        cursor = self.cursor
        if os.lseek(self.fd, 0, os.SEEK_END) != cursor.size + len(cursor.torn):
            raise LogUnsafe(f"{self.path} was edited")
        try:
            if not self._name_is_synced:  # The file may be new, or put here by an editor.
                system.sync_folder(os.path.dirname(self.path))
                self._name_is_synced = True
            if cursor.torn or cursor.unterminated:
                self._mend_tail()
            self.write(line)
        except OSError as error:
            self.check_path()
            os.ftruncate(self.fd, cursor.size + len(cursor.torn))
            raise _disk_error(f"cannot write {self.path}", error, maybe_applied=False) from None
        cursor.seq += 1
        cursor.advance(line)

    def upgrade(self) -> None:
        """Move to the newest format, before a record that an older version would misread."""
        if self.format == records.FORMAT:
            return
        *before, header = os.pread(self.fd, self._header["size"], 0).splitlines(keepends=True)
        # In place: it is a few bytes of one sector, and the file must keep its lock.
        try:
            with open(self.path, "r+b", buffering=0) as file:
                if os.fstat(file.fileno()).st_ino != self.inode:
                    raise LogUnsafe(f"{self.path} was replaced or removed")
                os.pwrite(file.fileno(), records.upgrade_header(header), sum(map(len, before)))
                system.sync(file.fileno())
        except OSError as error:
            self.check_path()
            raise _disk_error(f"cannot write {self.path}", error, maybe_applied=False) from None
        self.format = records.FORMAT

    def sync(self) -> None:
        """Make every appended record durable. After any exception the writer must crash."""
        try:
            self.flush_to_disk()
        except OSError as error:
            # The kernel may have dropped the pages, and yet a second sync would succeed.
            with suppress(OSError):
                os.ftruncate(self.fd, self.synced_size)
            raise _disk_error(f"cannot sync {self.path}", error, maybe_applied=True) from None
        self.check_path()
        self.synced_seq, self.synced_size = self.cursor.seq, self.cursor.size

    def check_path(self) -> None:
        try:
            if os.stat(self.path).st_ino == self.inode:
                return
        except FileNotFoundError:
            pass
        raise LogUnsafe(f"{self.path} was replaced or removed")

    def write(self, data: bytes) -> None:
        _write_all(self.fd, data)

    def flush_to_disk(self) -> None:
        system.sync(self.fd)

    def newest_first(self) -> Iterator[bytes]:
        """The line of each record, unchecked, from the last back to the first."""
        end, rest, left = self.cursor.size, b"", self.cursor.seq
        if os.lseek(self.fd, 0, os.SEEK_END) != end + len(self.cursor.torn):
            raise LogUnsafe(f"{self.path} was edited")
        while left and end:
            start = max(0, end - max(_BLOCK, len(rest)))
            rest, *lines = (os.pread(self.fd, end - start, start) + rest).split(b"\n")
            end = start
            for line in reversed(lines):
                if left and line.strip():
                    left -= 1
                    yield line

    def decode(self, line: bytes) -> Record:
        """The record on a line from `newest_first`."""
        fields = records.unseal(line)
        if fields is None:
            for _ in self.read(self.beginning()):  # Raises with the line's number.
                pass
            raise LogDamaged(f"{self.path}: a checksum is wrong")
        return records.to_record(fields)

    def _lines(self, offset: int) -> Iterator[bytes]:
        rest = b""
        while block := os.pread(self.fd, max(_BLOCK, len(rest)), offset):
            offset += len(block)
            *lines, rest = (rest + block).split(b"\n")
            for line in lines:
                yield line + b"\n"
        if rest:
            yield rest

    def _mend_tail(self) -> None:
        cursor = self.cursor
        if cursor.torn:
            with open(paths.beside(self.path, "torn"), "ab", opener=system.private) as aside:
                aside.write(cursor.torn + b"\n")
            os.ftruncate(self.fd, cursor.size)
            cursor.torn = b""
        if cursor.unterminated:
            self.write(b"\n")
            cursor.advance(b"\n")
            cursor.lines -= 1
            cursor.unterminated = False
            if cursor.seq == 0:
                cursor.crc = 0
                self._header = vars(cursor).copy()


def _create(path: str) -> None:
    """Make a log appear with its header or not at all, so that an empty one is always damage."""
    log_id = os.urandom(16).hex()
    folder, draft = os.path.dirname(path), f"{path}.{log_id}"
    system.make_folder(folder)
    fd = system.private(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        _write_all(fd, records.encode_header(log_id, time.time()))
        system.sync(fd)
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        os.close(fd)
        os.unlink(draft)
    # Whoever made the folder may have died before syncing it.
    system.sync_folder(os.path.dirname(folder))


def _write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


def _lock(fd: int, path: str) -> None:
    # `flock`, because a server that merely read its own log would drop a `lockf`.
    for _ in Deadline(_LOCK_WAIT).tries(0.002):
        if system.try_flock(fd):
            return
    raise SupervisorError(f"{path} is locked by another writer")


def _disk_error(what: str, cause: OSError, maybe_applied: bool) -> DiskError:
    error = DiskError(f"{what}: {cause.strerror}")
    error.maybe_applied = maybe_applied
    return error
