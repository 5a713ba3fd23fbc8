"""`tree` and `stop`."""

from collections import Counter
from pathlib import Path

import click

from supervisor._calling.joining import connect, stop_tree
from supervisor._commands.options import directory_argument, json_option
from supervisor._commands.output import print_table, say, to_json
from supervisor._os.system import memory_of
from supervisor._store.directory import check_owner
from supervisor._store.lease import Lease
from supervisor.errors import NotRunning


@click.command()
@directory_argument
@json_option
def tree(directory: Path, as_json: bool) -> None:
    """Show each process, with its restarts, memory and last exit."""
    with connect(directory) as running:
        children, pid = running.which_children(), running.pid()
    live = Counter(child.path.rpartition("/")[0] for child in children if child.pid is not None)
    awake = {child.path: live[child.path] for child in children if child.kind == "family"}
    if as_json:
        found = [
            child._asdict() | {"memory": memory_of(child.pid), "awake": awake.get(child.path)}
            for child in children
        ]
        return say(
            to_json({"supervisor": {"pid": pid, "memory": memory_of(pid)}, "children": found})
        )
    rows: list[list[object]] = [["(root)", "supervisor", pid, "running", None, _size(pid), None]]
    for path, kind, own_pid, status, restarts, last_exit, _ in children:
        what = f"family, {awake[path]} awake" if path in awake else kind
        rows.append([path, what, own_pid, status, restarts, _size(own_pid), last_exit])
    print_table(["Process", "Kind", "PID", "Status", "Restarts", "Memory", "Last exit"], rows)


@click.command()
@directory_argument
def stop(directory: Path) -> None:
    """End the tree for every program, and wait until it has ended."""
    check_owner(directory)
    if (lease := Lease.find(directory)) is None:
        raise NotRunning(f"no tree is running in {directory}")
    lease.close()
    stop_tree(directory)


def _size(pid: int | None) -> str:
    return f"{size / 2**20:.1f} MiB" if (size := memory_of(pid)) else ""
