"""`inspect`."""

import linecache
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import click

from supervisor._calling.child_paths import check_path
from supervisor._commands import backlog
from supervisor._commands.checkup import OVERDUE
from supervisor._commands.observer import NoAnswer, Observer, is_frozen
from supervisor._commands.options import check_holds_a_tree, directory_argument, json_option
from supervisor._commands.output import local, say, to_json
from supervisor._commands.stack import stack_of
from supervisor._core.messages import Observed
from supervisor._core.records import Fields
from supervisor._core.spec import is_within
from supervisor._store import cutting, layout, paths, scanning, tombstones
from supervisor._store.layout import Layout
from supervisor._store.witnesses import Witnesses
from supervisor.errors import Erased, UnknownChild, suggestion

_LISTS = {"cast": "casts", "timer": "timers", "retry": "retries", "letter": "letters"}
_SHOWN = 20  # Of each list, in words.


@click.command()
@directory_argument
@click.argument("path")
@click.option("--no-stack", is_flag=True, help="Send the server no signal, and show no stack.")
@json_option
def inspect(directory: Path, path: str, no_stack: bool, as_json: bool) -> None:
    """Show what a server is doing, and its casts, timers and letters.

    This wakes no member, and does not wait for a busy server.
    """
    check_holds_a_tree(directory)
    if not check_path(path):
        raise click.UsageError("PATH is empty")
    known = layout.read_if_sound(directory)
    with closing(Observer(directory)) as observer:
        tree = observer.launch and observer.launch.spec
        path = tree.present_path(path) if tree else known.present_path(path)
        report, log = _process(observer, known, path, with_stack=not no_stack)
        report |= {"now": observer.now()} | _files(directory, known, log)
    for line in [to_json(report)] if as_json else _lines(report):
        say(line)


def _process(observer: Observer, known: Layout, path: str, with_stack: bool) -> tuple[Fields, str]:
    """What the supervisors know of it, and its log, if it is a server."""
    report: Fields = dict.fromkeys(
        ("path", "kind", "status", "note", "pid", "restarts", "last_exit", "call", "stack")
    )
    report |= {"path": path, "kind": "server"}
    seen, silence = None, observer.why_not
    try:
        seen = None if silence else observer.find(path)
    except NoAnswer as error:
        silence = str(error)
    if seen and seen.info.path == path:
        log = seen.log if seen.info.kind == "server" else ""
        return report | _observed(observer, seen, with_stack), log
    log = _log_of(observer, known, path)
    if silence:
        status, note = "unknown" if observer.root else "not running", silence
    elif seen:
        status, note = "not running", f"its supervisor {seen.info.path!r} is {seen.info.status}"
    elif any(is_within(path, old) for old in known.retired):
        status, note = "retired", None
    elif any(place.path == path for place in known.places):
        status, note = "deleted", None
    else:
        status, note = "asleep", None
    return report | {"status": status, "note": note}, log


def _observed(observer: Observer, seen: Observed, with_stack: bool) -> Fields:
    info = seen.info
    report: Fields = {
        "kind": info.kind,
        "status": "frozen" if is_frozen(info.pid) else info.status,
        "pid": info.pid,
        "restarts": info.restarts,
        "last_exit": info.last_exit,
    }
    if info.kind == "server" and seen.busy_for is not None:
        call = {"method": seen.method or None, "seconds": round(seen.busy_for, 3)}
        report["call"] = call | {"waits_for": seen.waits_for}
    if with_stack and info.pid and "call" in report:  # A function in `signal.pause()` would end.
        frames, why_not = stack_of(observer, seen)
        report["stack"] = [frame._asdict() for frame in frames] or None
        report["note"] = f"no stack: {why_not}" if why_not else None
    return report


def _log_of(observer: Observer, known: Layout, path: str) -> str:
    """For a path that no supervisor has vouched for. Raises unless it is or was a server's."""
    directory, places = observer.directory, {place.path: place for place in known.places}
    if (place := places.get(path)) and place.kind == "family":
        raise UnknownChild(f"{path!r} is a family that is not running; name one of its members")
    log = f"{directory}/{place.at if place else paths.log_of(path, '')}"
    if tombstones.is_erased(log):
        raise Erased(f"{path!r} was erased")
    has_files = os.path.exists(log) or os.path.exists(paths.companion(log, "pending"))
    if place or has_files or Witnesses(directory).has_existed(log):
        return log
    if (family := places.get(path.rpartition("/")[0])) and family.kind == "family":
        raise UnknownChild(f"{path!r} is unknown: no member of that name is awake or has a log")
    raise UnknownChild(f"there is no server {path!r}{suggestion(path, list(places))}")


def _files(directory: Path, known: Layout, log: str) -> Fields:
    report: Fields = {"log": None} | {name: [] for name in _LISTS.values()}
    if not log:
        return report
    books, problem = scanning.latest_bookkeeping(log)
    size = None
    with suppress(OSError):
        size = os.path.getsize(log)
    if size is None and Witnesses(directory).has_existed(log):
        problem = f"{log} is missing"
    name = os.path.relpath(log, directory)
    uncut = cutting.why_uncut(log)
    report["log"] = {"file": name, "bytes": size, "damage": problem or None, "uncut": uncut}
    rows = [backlog.outgoing(cast, books.letters) for cast in books.undelivered()]
    rows.sort(key=lambda each: each[1]["due"])
    rows += [("letter", backlog.letter(letter)) for letter in books.dead_letters()]
    for kind, row in rows:
        report[_LISTS[kind]].append(row | {"to": known.present_path(row["to"])})
    return report


def _lines(report: Fields) -> Iterator[str]:
    process = f", pid {report['pid']}" if report["pid"] else ""
    restarts = f", restarts: {report['restarts']}" if report["restarts"] else ""
    yield f"{report['path']}: {report['kind']}, {report['status']}{process}{restarts}"
    if report["note"]:
        yield f"Note: {report['note']}"
    if report["last_exit"]:
        yield f"Last exit: {report['last_exit']}"
    if call := report["call"]:
        what = f"Running {call['method']}()" if call["method"] else "Busy outside any call"
        waits = f", waiting for {call['waits_for']!r}" if call["waits_for"] else ""
        yield f"{what} for {call['seconds']:.1f} s{waits}"
    elif report["pid"] and report["kind"] == "server":
        yield "No call is running."
    for frame in report["stack"] or ():
        yield '  File "{file}", line {line}, in {function}'.format_map(frame)
        if source := linecache.getline(frame["file"], frame["line"]).strip():
            yield f"    {source}"
    if log := report["log"]:
        size = "no file" if log["bytes"] is None else f"{log['bytes']:,} bytes"
        yield f"Log: {log['file']}, {size}"
        if log["damage"]:
            yield f"  It is damaged, so the lists below may lack something: {log['damage']}"
        if log["uncut"]:
            yield f"  It could not be cut: {log['uncut']}"
        for kind, name in _LISTS.items():
            yield from _list(kind, name, report[name], report["now"])


def _list(kind: str, name: str, rows: list[Fields], now: float) -> Iterator[str]:
    yield f"{name.capitalize()}: {len(rows):,}"
    for row in rows[:_SHOWN]:
        late = now - row.get("due", now)
        overdue = f"({late:,.0f} s overdue) " if late >= OVERDUE else ""
        yield f"  {local(row.get('made') or row['time'])}  {overdue}{backlog.spell(kind, row)}"
    if len(rows) > _SHOWN:
        yield f"  and {len(rows) - _SHOWN:,} more, which --json lists"
