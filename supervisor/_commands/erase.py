"""`erase`."""

from contextlib import suppress
from pathlib import Path

import click

from supervisor import repair
from supervisor._calling.child_paths import member_path
from supervisor._calling.joining import connect
from supervisor._commands.options import directory_argument
from supervisor._commands.output import say
from supervisor._commands.servers import log_of
from supervisor._store import layout, tombstones
from supervisor._store.directory import check_owner


@click.command()
@directory_argument
@click.argument("path")
@click.option("--yes", "-y", is_flag=True, help="Erase without asking.")
@click.option("--free", is_flag=True, help="Let an erased member's name be used again instead.")
def erase(directory: Path, path: str, yes: bool, free: bool) -> None:
    """Remove a family's member for good, with its log and its timers.

    Other servers' logs, supervisor.log and earlier backups keep what they hold of it.
    """
    if free:
        return _free(directory, path)
    with connect(directory) as tree:
        member_path(tree._session.client.spec, path)  # Nobody is asked about what cannot be done.
        if not (yes or _agrees(path)):
            raise click.ClickException(f"{path!r} is left as it is")
        tree.erase(path)
    say(f"Erased {path!r}.")


def _free(directory: Path, path: str) -> None:
    check_owner(directory)
    log = log_of(directory, layout.read_if_sound(directory).present_path(path))
    if not tombstones.is_erased(log):
        raise click.ClickException(f"{path!r} is not erased, so there is no name to free")
    repair.clear(log)
    say(f"The name {path!r} is free. Its next call makes a new, empty member.")


def _agrees(path: str) -> bool:
    with suppress(click.Abort):
        return click.confirm(f"Erase {path!r} for good? This cannot be undone.")
    say("")
    raise click.ClickException("no answer, so nothing is erased; --yes erases unasked")
