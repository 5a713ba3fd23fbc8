"""A server's log file, as its one writer sees it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor._core import records
from supervisor._core.records import Record
from supervisor._os import files
from supervisor._store import losses, opening, paths
from supervisor._store.losses import Loss
from supervisor._store.reader import Cursor, LogReader
from supervisor._store.witnesses import Witnesses
from supervisor.errors import DiskError

if TYPE_CHECKING:
    from supervisor._store.cutting import NewLog

_MARGIN = 1 << 13  # `has_room` asks for this much more than it is told.
_TAIL = 1 << 13  # How much of its end a log is checked by, before each write.


class LogUnsafe(BaseException):
    """The file was changed from outside, or a sync failed. The writer must crash, not answer.

    It is no `Exception`, so that a server's own `except Exception` lets it through.
    """


class Log:
    """An open and locked log. Call `replay` to its end before the first `append`."""

    def __init__(
        self,
        path: str,
        create: bool,
        directory: str | Path | None = None,
        member: str | None = None,
    ) -> None:
        """`directory` is the tree's, which keeps the witness that this log has existed.

        The log of a family's `member` is not created here, but by `make`.
        """
        self.path, self._name, self._member = path, os.fsencode(path), member
        self._name_is_synced = False
        self._tail: bytearray | None = None  # The file's last bytes, once it has been replayed.
        self._size = 0  # The file's size, with any torn line.
        self._witnesses = witnesses = None if directory is None else Witnesses(directory)
        self.synced_seq = self.synced_size = 0
        self.is_made = (
            member is None or os.path.lexists(path) or not witnesses or witnesses.has_existed(path)
        )
        if self.is_made:
            self._attach(create and member is None)
        else:
            self.fd = files.keep_open(os.devnull, os.O_RDONLY)  # It reads as an empty log.
            self.reader = LogReader(path, self.fd)
            self.cursor = self.beginning()

    def make(self) -> None:
        """Create a member's log, before its first record."""
        stand_in, self._tail = self.fd, None
        try:
            self._attach(create=True)
        except OSError as error:
            raise disk_error(f"cannot create {self.path}", error, maybe_applied=False) from None
        files.close(stand_in)
        self.is_made = True
        if list(self.replay(self.beginning())):
            raise self._unsafe("put there by another")

    def _attach(self, create: bool) -> None:
        path = self.path
        self.fd = opening.open_locked(path, create, self._member, self._witnesses)
        self.inode = os.fstat(self.fd).st_ino
        self.reader = LogReader(path, self.fd)
        self.reader.read_header()
        self.cursor, self.format = self.beginning(), self.reader.header.format
        if loss := losses.under_snapshot(self.reader):
            losses.report(path, loss)
            with suppress(OSError):
                paths.beside(path, "snapshot").unlink()

    def close(self) -> None:
        files.close(self.fd)

    def beginning(self) -> Cursor:
        return self.reader.beginning()

    def read(self, cursor: Cursor) -> Iterator[Record]:
        return self.reader.read(cursor)

    def replay(self, cursor: Cursor) -> Iterator[Record]:
        """Every record past the cursor, which then becomes the place to write."""
        if not self.is_made:
            return
        self._check_content()
        yield from self.read(cursor)
        self.cursor = cursor
        with suppress(OSError):  # A full disk must not stop reads; `append` tries again.
            self._mend_tail()
        self._note_tail()
        # The last writer may have died between its write and its sync.
        self.flush_to_disk()
        self.synced_seq, self.synced_size = cursor.seq, cursor.size

    def append(self, line: bytes) -> None:
        """Write a record, or raise `DiskError` and leave none of it."""
        cursor = self.cursor
        self._check_content()
        try:
            if not self._name_is_synced:  # The file may be new, or put here by an editor.
                files.sync_folder(os.path.dirname(self.path))
                self._name_is_synced = True
            if cursor.torn or cursor.unterminated:
                self._mend_tail()
                self._note_tail()
            self.write(line)
        except OSError as error:
            os.ftruncate(self.fd, cursor.size + len(cursor.torn))
            self._check_name()
            self._note_tail()
            raise disk_error(f"cannot write {self.path}", error, maybe_applied=False) from None
        cursor.seq += 1
        cursor.advance(line)
        assert self._tail is not None
        self._tail += line
        del self._tail[:-_TAIL]
        self._size = cursor.size

    def has_room(self, size: int) -> bool:
        """Whether the disk would take a record of about this size. The log is not touched."""
        probe = paths.beside(self.path, "probe")
        try:
            files.make_folder(probe.parent)
            with open(probe, "wb", 0, opener=files.private) as file:
                file.seek(self.cursor.size)  # There may be a limit on a file's size.
                files.write(file.fileno(), bytes(size + _MARGIN))
        except OSError:
            return False
        finally:
            probe.unlink(missing_ok=True)
        return True

    def upgrade(self, version: int) -> None:
        """Move to a later format, before a record that an older version would misread."""
        if self.format >= version:
            return
        self._check_content()
        *before, header = os.pread(self.fd, self.beginning().size, 0).splitlines(keepends=True)
        # In place: it is a few bytes of one sector, and the file must keep its lock.
        try:
            with open(self.path, "r+b", buffering=0) as file:
                if os.fstat(file.fileno()).st_ino != self.inode:
                    raise LogUnsafe(f"{self.path} was replaced or removed")
                upgraded = records.upgrade_header(header, version)
                files.write(file.fileno(), upgraded, sum(map(len, before)))
                files.sync_or_write_again(file.fileno())
        except OSError as error:
            self._check_name()
            raise disk_error(f"cannot write {self.path}", error, maybe_applied=False) from None
        finally:
            if self._tail is not None:  # In a short log, the tail includes the header.
                self._note_tail()
        self.format = version

    def sync(self) -> None:
        """Make every appended record durable. After any exception the writer must crash."""
        try:
            self.flush_to_disk()
        except OSError as error:
            with suppress(OSError):
                os.ftruncate(self.fd, self.synced_size)
            raise disk_error(f"cannot sync {self.path}", error, maybe_applied=True) from None
        self._check_name()
        self.synced_seq, self.synced_size = self.cursor.seq, self.cursor.size

    def replace_by(self, new: "NewLog") -> None:
        """Put a cut's draft in the log's place. All records must be synced.

        After an `Exception` the log is as it was, and its writer may go on.
        """
        from supervisor._store.cutting import finish_draft  # Few servers are ever cut.

        draft = paths.companion(self.path, "cut")
        fd = files.keep_open(draft, os.O_RDWR | os.O_APPEND | getattr(os, "O_NOATIME", 0))
        try:
            end = finish_draft(fd, new, self.reader, self.cursor)
            (reader := LogReader(self.path, fd)).read_header()
            if not files.try_flock(fd):
                raise ValueError(f"{draft} is locked by another program")
            self.check_path()
            files.rename(draft, self.path)
        except Exception:
            files.close(fd)
            raise
        old, self.fd, self.inode, self.reader = self.fd, fd, new.inode, reader
        self.cursor, self.synced_size, self.format = end, end.size, reader.header.format
        try:
            files.close(old)
            self._note_tail()
            # Or a power cut could bring the old file back, without the records that follow.
            files.sync_folder(os.path.dirname(self.path))
        except OSError as error:
            raise LogUnsafe(f"cannot sync the folder of {self.path}: {error.strerror}") from None

    @property
    def last_cut(self) -> int:
        """A call first sent when the log ended before this number may have had its record cut."""
        header = self.reader.header
        return header.first_seq + header.renumbered if header.is_cut else 0

    def check_path(self) -> None:
        """Raise `LogUnsafe` unless the path names this file, and it is as this writer left it."""
        if self.is_made:
            self._check_name()
            self._check_content()
        elif os.path.lexists(self.path):
            raise self._unsafe("put there by another")

    def write(self, data: bytes) -> None:
        files.write(self.fd, data)

    def flush_to_disk(self) -> None:
        files.sync_or_write_again(self.fd)

    def newest_first(self) -> Iterator[bytes]:
        """The line of each record, unchecked, from the last back to the first."""
        self._check_content()
        return self.reader.newest_first(self.cursor)

    def newer_than(self, seq: int) -> Iterator[bytes]:
        """Newest first, every line that may have been written since the log reached this number."""
        count = self.cursor.seq - seq + self.reader.header.renumbered
        return islice(self.newest_first(), count) if count > 0 else iter(())

    def record(self, seq: int) -> Record:
        self._check_content()
        return self.reader.record(seq, self.cursor)

    def decode(self, line: bytes) -> Record:
        """The record on a line from `newest_first`."""
        return self.reader.decode(line)

    def _check_name(self) -> None:
        """Raise `LogUnsafe` unless the path names the open file, and that has the right size."""
        size = self._size
        try:
            status = os.stat(self._name)
        except (FileNotFoundError, NotADirectoryError):
            status = None
        if status is None or status.st_ino != self.inode:
            # Unsynced records will never be answered, so take them out of the moved file.
            with suppress(OSError):
                if self.synced_seq < self.cursor.seq and os.fstat(self.fd).st_size == size:
                    os.ftruncate(self.fd, self.synced_size)
                    files.sync(self.fd)
            raise self._unsafe("replaced or removed")
        if status.st_size != size and self._tail is not None:
            raise self._unsafe("edited")

    def _check_content(self) -> None:
        """Raise `LogUnsafe` unless the file ends where and how this writer left it.

        One read checks both, as it asks for a byte more than there should be. The file's
        times would not do: on most kernels they stand still for milliseconds.
        """
        tail = self._tail
        if tail is not None and tail != os.pread(self.fd, _TAIL + 1, self._size - len(tail)):
            raise self._unsafe("cut short" if os.fstat(self.fd).st_size < self._size else "edited")

    def _note_tail(self) -> None:
        self._size = self.cursor.size + len(self.cursor.torn)
        wanted = min(self._size, _TAIL)
        self._tail = bytearray(os.pread(self.fd, wanted, self._size - wanted))
        if len(self._tail) < wanted:
            raise self._unsafe("cut short")

    def _unsafe(self, how: str) -> LogUnsafe:
        return LogUnsafe(f"{self.path} was {how}; it had reached record {self.synced_seq}")

    def _mend_tail(self) -> None:
        cursor = self.cursor
        if cursor.torn:
            with open(paths.beside(self.path, "torn"), "ab", 0, opener=files.private) as aside:
                files.write(aside.fileno(), cursor.torn + b"\n")
            text, serious = losses.in_torn_line(self.reader, cursor.torn)
            losses.report(self.path, Loss(f"{text}, set aside in the .torn file", serious))
            os.ftruncate(self.fd, cursor.size)
            cursor.torn = b""
        if cursor.unterminated:
            self.write(b"\n")
            cursor.advance(b"\n")
            cursor.lines -= 1
            cursor.unterminated = False
            if cursor.seq < self.reader.header.first_seq:  # The newline was the header's.
                cursor.crc = 0
                self.reader.read_header()


def disk_error(what: str, cause: OSError, maybe_applied: bool) -> DiskError:
    error = DiskError(f"{what}: {cause.strerror}")
    error.maybe_applied = maybe_applied
    return error
