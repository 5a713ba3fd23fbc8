"""`log`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import click

from supervisor import logs
from supervisor._calling.joining import connect, running_pid
from supervisor._commands import servers
from supervisor._commands.follow import Follower
from supervisor._commands.options import directory_argument, json_option
from supervisor._commands.output import complain, local, say, to_json
from supervisor._core.records import Record
from supervisor._store import paths, tombstones
from supervisor.errors import Erased, LogGone, NotRunning, UnknownChild, suggestion


@click.command()
@directory_argument
@click.argument("path")
@click.option("--follow", "-f", is_flag=True, help="Go on with each event once it is on disk.")
@json_option
def log(directory: Path, path: str, follow: bool, as_json: bool) -> None:
    """Show a server's events, with their times.

    PATH is the server's, or that of its log's file within DIR.
    """
    file, is_known = _locate(directory, path)
    records: Iterable[Record] = []
    if tombstones.is_erased(file):
        raise Erased(f"{path!r} was erased")
    if follow:
        records = Follower(file, lambda: complain(f"{file} was replaced; starting it again"))
    elif file.exists():
        records = logs.Reader(file)
    elif logs.is_missing(file):
        raise LogGone(f"the log {file} is gone")
    elif not is_known:
        known = [name.removesuffix(paths.LOG_SUFFIX) for name in logs.find(directory)]
        raise UnknownChild(f"{directory} has no log for {path!r}{suggestion(path, known)}")
    events = (
        {"seq": record.seq, "time": record.time, "event": event}
        for record in _telling_of_cuts(records)
        for event in record.events
    )
    if as_json and not follow:
        return say(to_json(list(events)))
    for row in events:
        say(to_json(row) if as_json else f"{local(row['time'])}  {to_json(row['event'])}")


def _telling_of_cuts(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if "base" in record.fields:
            complain(f"the log was cut: its events up to record {record.seq} are no longer in it")
        yield record


def _locate(directory: Path, path: str) -> tuple[Path, bool]:
    """The log's file, and whether a running tree has vouched for it."""
    if not all(path.split("/")):
        raise UnknownChild(f"there is no child {path!r}: a path is names with one '/' between them")
    if path.endswith(paths.LOG_SUFFIX) and (directory / path).is_file():
        return directory / path, False
    default = servers.log_of(directory, path)
    if running_pid(directory) is not None:
        with suppress(NotRunning), connect(directory) as tree:
            try:
                spec = servers.describe(tree, path)
            except UnknownChild:
                if default.exists():  # It is asleep, or was deleted.
                    return default, False
                raise
            if spec.kind != "server":
                raise click.ClickException(f"{path!r} is a {spec.kind}; only a server has a log")
            return servers.log_of(directory, path, spec), True
    return default, False
