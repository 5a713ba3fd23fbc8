"""Tells a tree's directory from another that has taken its name."""

import os
from pathlib import Path

from supervisor._core.spec import Settings
from supervisor.errors import NotRunning, SupervisorError


def inode_of(directory: Path) -> tuple[int, int] | None:
    """A number cannot pass to a new directory while a file in the old one is open."""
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
