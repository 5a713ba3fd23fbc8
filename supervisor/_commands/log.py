"""`log`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from supervisor import logs
from supervisor._calling.joining import connect, running_pid
from supervisor._commands import backlog, servers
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
@click.option(
    "--all/--events",
    "shows_all",
    default=None,
    help="With or without casts, timers and letters. By default, only JSON is without.",
)
@json_option
def log(directory: Path, path: str, follow: bool, shows_all: bool | None, as_json: bool) -> None:
    """Show a server's events, casts, timers and letters, with their times.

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
    rows = _rows(_telling_of_cuts(records), not as_json if shows_all is None else shows_all)
    if as_json and not follow:
        return say(to_json([row for row, _ in rows]))
    for row, text in rows:
        say(to_json(row) if as_json else f"{local(row['time'])}  {text or to_json(row['event'])}")


def _rows(records: Iterable[Record], shows_all: bool) -> Iterator[tuple[dict[str, Any], str]]:
    """Each as JSON, and unless it is an event, in words."""
    changes = backlog.Changes()
    for record in records:
        stamp = {"seq": record.seq, "time": record.time}
        for event in record.events:
            yield stamp | {"event": event}, ""
        for kind, row in changes.of(record) if shows_all else ():
            yield stamp | {kind: row}, backlog.spell(kind, row)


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
