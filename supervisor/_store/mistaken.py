"""Tells a tree's directory from a folder above or inside one, which would pass every check."""

import os
from contextlib import suppress
from pathlib import Path

from supervisor._store import folders, paths


def why_another(directory: Path, name: str | os.PathLike[str]) -> str | None:
    """`name` is the directory as it was typed, which may lead through a link out of a tree."""
    if not _is_a_tree(directory):  # It may yet be a copy, which has only logs.
        typed = Path(os.path.abspath(Path(name).expanduser()))
        if other := _tree_above(directory) or _tree_above(typed) or _tree_below(directory):
            return f"{directory} is not a tree's directory, but {other} is"
    return None


def _is_a_tree(directory: Path) -> bool:
    with suppress(PermissionError):
        return (folder := paths.run_folder(directory)).is_dir() and any(folder.iterdir())
    return os.path.isdir(paths.run_folder(directory))  # Another user's.


def _tree_above(directory: Path) -> Path | None:
    for inner in directory, *directory.parents:
        if inner.name.startswith("."):  # No tree looks into a hidden folder.
            break
        if _is_a_tree(inner.parent):
            return inner.parent
    return None


def _tree_below(directory: Path) -> Path | None:
    with suppress(PermissionError):
        return next(filter(_is_a_tree, map(directory.joinpath, folders.walk(directory))), None)
    return None
