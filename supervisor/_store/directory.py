"""Whether a directory is still the tree's, and belongs to this user.

A tree knows its directory by its inode, as another directory may come to have the same name.
"""

import os
from contextlib import suppress
from pathlib import Path

from supervisor._core.spec import Settings
from supervisor._store import paths
from supervisor.errors import NotRunning, StartError, SupervisorError


def check_owner(directory: Path) -> None:
    """Before anything is sent to a tree, or written in its directory.

    Whoever can reach the socket can run code as its owner, and the other way round. And the tree's
    processes could not open a file that root had made.
    """
    with suppress(FileNotFoundError, NotADirectoryError):
        if (folder := paths.run_folder(directory)).lstat().st_uid != os.geteuid():
            raise StartError(f"{folder} belongs to another user")


def inode_of(directory: Path) -> tuple[int, int] | None:
    """No new directory can get the same inode while the tree has a file open in this one."""
    try:
        status = os.stat(directory)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def is_in_place(settings: Settings) -> bool:
    return inode_of(settings.directory) == settings.inode


def check_in_place(settings: Settings, error: type[SupervisorError] = NotRunning) -> None:
    if not is_in_place(settings):
        raise error(why_lost(settings))


def why_lost(settings: Settings) -> str:
    return f"the directory {settings.directory} is gone: it was moved, replaced or deleted"
