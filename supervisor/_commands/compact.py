"""`compact`."""

from pathlib import Path

import click

from supervisor._calling.joining import connect
from supervisor._commands.options import directory_argument
from supervisor._commands.output import say


@click.command()
@directory_argument
@click.argument("path", default="")
def compact(directory: Path, path: str) -> None:
    """Cut all that keep= allows from a running tree's logs, at or under PATH."""
    with connect(directory) as tree:
        say(f"Logs cut: {len(tree.compact(path))}.")
