"""A tree belongs to one user."""

import os
from contextlib import suppress
from pathlib import Path

from supervisor._store import paths
from supervisor.errors import StartError


def check_owner(directory: Path) -> None:
    """Before anything is sent to a tree, or written in its directory.

    Whoever can reach the socket can run code as its owner, and the other way round. And the tree's
    processes could not open a file that root had made.
    """
    with suppress(FileNotFoundError, NotADirectoryError):
        if (folder := paths.run_folder(directory)).lstat().st_uid != os.geteuid():
            raise StartError(f"{folder} belongs to another user")
