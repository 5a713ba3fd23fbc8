"""Opening a log for its one writer: creating it, locking it, and leaving a witness of it."""

import os
from contextlib import suppress

from supervisor._core import records
from supervisor._os import clock, files, ids
from supervisor._store import locks, losses, paths
from supervisor._store.losses import Loss
from supervisor._store.witnesses import Witnesses
from supervisor.errors import Erased, LogGone

_NO_ATIME = getattr(os, "O_NOATIME", 0)  # Or the read before each write would dirty the inode.


def open_locked(path: str, create: bool, member: str | None, witnesses: Witnesses | None) -> int:
    """A descriptor to read and append by."""
    while True:
        try:
            return _open(path, create, member, witnesses)
        except FileNotFoundError:  # With `create`, its folder was moved just now: try again.
            if not create or os.path.islink(path):
                raise LogGone(f"the log {path} is gone") from None


def _open(path: str, create: bool, member: str | None, witnesses: Witnesses | None) -> int:
    folder = os.path.dirname(path)
    if create:
        files.prepare_folder_of(path)
    with locks.lock_folder(folder, shared=True):
        has_existed = witnesses is not None and witnesses.has_existed(path)
        if create and not os.path.exists(path):
            if member is not None:
                _check_not_erased(path)
            if has_existed or os.path.exists(paths.companion(path, "snapshot")):
                losses.report(path, Loss("it was missing, and is made anew, empty", True))
            _create(path, member)
        try:
            fd = files.keep_open(path, os.O_RDWR | os.O_APPEND | _NO_ATIME)
        except PermissionError:  # Only a file's owner may ask for O_NOATIME.
            fd = files.keep_open(path, os.O_RDWR | os.O_APPEND)
        locks.lock_log(fd, path)
        if witnesses is not None and not has_existed:
            with suppress(OSError):  # On a full disk, the next start tries again.
                files.sync_folder(folder)  # Or a power cut could leave the witness and no log.
                witnesses.record(path)
    return fd


def _check_not_erased(path: str) -> None:
    """Its family starts no erased member, but one may outlive a killed family for a moment."""
    from supervisor._store.tombstones import is_erased  # A family has it, and a root needs none.

    if is_erased(path):
        raise Erased("this log's member was erased")


def _create(path: str, member: str | None) -> None:
    """Make a log appear with its header or not at all, so that an empty one is always damage."""
    log_id = ids.random_hex(16)
    draft = f"{path}.{log_id}"
    fd = files.private(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        files.write(fd, records.encode_header(log_id, clock.now(), member))
        files.sync(fd)
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        os.close(fd)
        os.unlink(draft)
