"""Writing, syncing and locking files. Like `clock`'s, these functions are replaced in tests.

What has to outlive a power cut is written by `write`, and is on disk after `sync`. Its name is
there after `sync_folder`.
"""

import os
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from supervisor._core.codec import MAX_MESSAGE
from supervisor._os import ids
from supervisor._os.deadline import Deadline

if sys.platform != "win32":  # There the package only has to load, to say what it needs.
    import fcntl

if sys.platform == "linux":
    _FLOCK, _FLOCK_FIELDS = struct.Struct("hhqqi4x"), ("type", "whence", "start", "len", "pid")

    sync = os.fdatasync

else:
    _FLOCK, _FLOCK_FIELDS = struct.Struct("qqihh"), ("start", "len", "pid", "type", "whence")

    def sync(fd: int) -> None:
        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)


_MOST_UNSYNCED = 2 * MAX_MESSAGE

# For a descriptor that its process keeps, and that only its death may close.
keep_open: Callable[[str, int], int] = os.open
close: Callable[[int], None] = os.close
# A power cut leaves the old name or the new, even if they are in two folders.
rename: Callable[[str, str], None] = os.rename


def write(fd: int, data: bytes, offset: int | None = None) -> None:
    """All of it: at this offset, or else where the descriptor stands."""
    while data:
        written = os.write(fd, data) if offset is None else os.pwrite(fd, data, offset)
        data, offset = data[written:], None if offset is None else offset + written


def sync_or_write_again(fd: int) -> None:
    """`sync` for a file that is used again if that fails. The descriptor must be readable.

    After a failure Linux takes the pages for written, so that the next sync, in any process, would
    succeed without them. Of a long file, only the header and the end can have been unsynced.
    """
    try:
        sync(fd)
    except OSError:
        flags, size = fcntl.fcntl(fd, fcntl.F_GETFL), os.fstat(fd).st_size
        fcntl.fcntl(fd, fcntl.F_SETFL, flags & ~os.O_APPEND)  # Or the offset would be ignored.
        with suppress(OSError):
            for start in {0, max(0, size - _MOST_UNSYNCED)}:
                write(fd, os.pread(fd, _MOST_UNSYNCED, start), start)
            sync(fd)  # Or a power cut before the next start would still find them missing.
        fcntl.fcntl(fd, fcntl.F_SETFL, flags)
        raise


def replace(path: str | Path, data: bytes) -> None:
    """For a file with one writer. A reader finds the old content or the new. It is not synced."""
    with open(f"{path}.new", "wb", buffering=0, opener=private) as draft:
        write(draft.fileno(), data)
    os.replace(f"{path}.new", path)


def sync_folder(folder: str | Path) -> None:
    try:
        fd = os.open(folder, os.O_RDONLY)
    except PermissionError:
        # Only a folder that can be read can be synced alone. If it cannot be written either, as
        # with another user's of mode 711, nothing in it is ours to sync.
        if os.access(folder, os.W_OK):
            os.sync()
        return
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(folder: str | Path) -> None:
    """Create an absolute folder and its missing parents, each private and on disk."""
    if not os.path.isdir(folder):
        make_folder(parent := os.path.dirname(folder))
        os.makedirs(folder, mode=0o700, exist_ok=True)
        sync_folder(parent)


def prepare_folder_of(path: str) -> None:
    """Before making a file that must last. Whoever made its folder may have died before a sync."""
    if not os.path.exists(path):
        make_folder(folder := os.path.dirname(path))
        sync_folder(os.path.dirname(folder))


def private(path: str | Path, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def try_flock(fd: int, *, shared: bool = False) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        return True
    return False


def drop_flock(fd: int) -> None:
    """At once, whereas closing leaves the lock to any fork that has a copy of the descriptor."""
    fcntl.flock(fd, fcntl.LOCK_UN)


def try_lockf(fd: int) -> bool:
    with suppress(BlockingIOError, PermissionError):
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def lockf(fd: int, *, wait: bool = True) -> Iterator[None]:
    """Keeps other processes out, even those that share the descriptor."""
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        if not wait:
            raise
        for _ in Deadline(0.1).tries(0.001):  # No longer: its holder may be frozen.
            if try_lockf(fd):
                break
    try:
        yield
    finally:
        with suppress(OSError):
            fcntl.lockf(fd, fcntl.LOCK_UN)


def write_link(link: Path, text: str) -> None:
    """Store short text as a symbolic link: whole or not at all, and even on a full disk."""
    draft = link.with_name(f"{link.name}~{ids.random_hex(4)}")
    draft.symlink_to(text)
    draft.replace(link)


def read_link(link: str | Path) -> str | None:
    with suppress(OSError):
        return os.readlink(link)
    return None


def lock_holder(path: Path) -> int | None:
    """The process that has `lockf` on a file. It must not ask itself: closing would unlock."""
    query = [fcntl.F_WRLCK if field == "type" else 0 for field in _FLOCK_FIELDS]
    try:
        with open(path, "rb", buffering=0) as file:
            reply = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(*query))
    except FileNotFoundError:
        return None
    lock = dict(zip(_FLOCK_FIELDS, _FLOCK.unpack(reply), strict=True))
    return None if lock["type"] == fcntl.F_UNLCK else int(lock["pid"])
