"""The arguments and options that several commands take."""

import os
from contextlib import suppress
from pathlib import Path

import click

from supervisor import logs
from supervisor._store import folders, paths


def _tree_directory(_: click.Context, __: click.Parameter, name: str) -> Path:
    if not (directory := to_path(name)).is_dir():
        raise click.ClickException(f"no tree is running in {directory}: there is no such directory")
    if not _is_a_tree(directory):  # It may yet be a copy, which has only logs.
        # Also as it was typed, which may lead through a link out of a tree.
        typed = Path(os.path.abspath(Path(name).expanduser()))
        if other := _tree_above(directory) or _tree_above(typed) or _tree_below(directory):
            raise click.ClickException(f"{directory} is not a tree's directory, but {other} is")
    return directory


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


def to_path(name: str) -> Path:
    if not name:  # As from a shell variable that is not set.
        raise click.UsageError("a directory's name is empty")
    return Path(name).expanduser().resolve()


def check_holds_a_tree(directory: Path) -> None:
    """Or a mistyped directory would pass for one with nothing wrong. A backup has only logs."""
    if not (paths.run_folder(directory).is_dir() or logs.find(directory)):
        raise click.ClickException(f"{directory} holds no tree and no logs")


directory_argument = click.argument("directory", metavar="DIR", callback=_tree_directory)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
