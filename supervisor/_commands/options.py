"""The arguments and options that several commands take."""

from pathlib import Path

import click

from supervisor import logs
from supervisor._store import mistaken, paths


def _tree_directory(_: click.Context, __: click.Parameter, name: str) -> Path:
    if not (directory := to_path(name)).is_dir():
        raise click.ClickException(f"no tree is running in {directory}: there is no such directory")
    if mistake := mistaken.why_another(directory, name):
        raise click.ClickException(mistake)
    return directory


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
