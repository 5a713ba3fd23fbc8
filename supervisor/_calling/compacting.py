"""`Tree.compact`: has each server that has `keep` cut its own log."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Protocol

from supervisor._calling.link import Link
from supervisor._calling.session import Session
from supervisor._core import policy
from supervisor._core.bookkeeping import Bookkeeping
from supervisor._core.messages import Description
from supervisor._core.methods import COMPACT
from supervisor._core.records import Header
from supervisor._core.spec import ChildInfo, Spec, is_within, join
from supervisor._os import clock
from supervisor._store import armed_faults, paths, tombstones
from supervisor._store.reader import reading
from supervisor.errors import SupervisorError, UnknownChild


class _Tree(Protocol):
    _session: Session

    def which_children(self, under: str = "") -> list[ChildInfo]: ...
    def members(self, family: str) -> list[str]: ...
    def sleep_child(self, path: str) -> None: ...
    def _describe(self, path: str) -> Description: ...


def compact(tree: _Tree, path: str) -> list[str]:
    session, cut, problems = tree._session, [], []
    children = tree.which_children()
    awake = {child.path for child in children if child.pid is not None}
    for link, spec in _servers(tree, session.client.spec.present_path(path), children):
        log = session.settings.directory / paths.log_of(link.path, spec.log)
        try:
            if (before := _header_if_due(session, log, spec)) is None:
                continue
            if problem := _cut(link):
                problems.append(f"{link.path!r}: {problem}")
            elif (after := _header(log)) and after.cut_at != before.cut_at:
                cut.append(link.path)
            if spec.on_demand and link.path not in awake:
                tree.sleep_child(link.path)
        except SupervisorError as error:  # The other logs may yet be cut.
            problems.append(f"{link.path!r}: {error}")
    if problems:
        more = f" (and {len(problems) - 1} more)" * (len(problems) > 1)
        raise SupervisorError(f"nothing was cut from {problems[0]}{more}")
    return cut


def _servers(tree: _Tree, under: str, children: list[ChildInfo]) -> Iterator[tuple[Link, Spec]]:
    session = tree._session
    root, on_demand = session.client.spec, dict(session.links_on_demand)
    specs = root.workers() | {path: link.spec for path, link in on_demand.items() if link.spec}
    for child in children:
        if child.kind == "server" and root.find(child.path) is None:
            with suppress(UnknownChild):  # It has gone just now.
                specs[child.path] = tree._describe(child.path).spec
    if under and under not in specs:
        specs[under] = root.find(under) or tree._describe(under).spec
    for path, spec in specs.items():
        if spec.keep is None or (under and not is_within(path, under)):
            continue
        if spec.kind == "family":
            for name in tree.members(path):
                yield Link(session, join(path, name)), spec.member(name)
        else:
            yield on_demand.get(path) or Link(session, path), spec


def _header_if_due(session: Session, log: Path, spec: Spec) -> Header | None:
    """None if there is nothing to cut, so that no member is woken in vain."""
    settings = session.settings
    with suppress(FileNotFoundError), reading(log) as reader:
        for oldest in reader.read():
            if "base" not in oldest.fields:
                is_old = oldest.time < armed_faults.tree_time(settings) - (spec.keep or 0)
                return reader.header if is_old else None
            senders = Bookkeeping(oldest.fields["base"]["bookkeeping"]).receipts.senders()
            if tombstones.erased_among(senders, session.client.spec, settings.directory):
                return reader.header
    return None


def _header(log: Path) -> Header | None:
    """None if it has been moved or erased meanwhile."""
    with suppress(FileNotFoundError), reading(log) as reader:
        return reader.header
    return None


def _cut(link: Link) -> str:
    """The server answers at once, as it has other calls to serve. So it is asked until it knows."""
    asked, tries = clock.monotonic(), count(1)
    while (problem := link.call(COMPACT, asked)) is None:
        clock.sleep(min(0.002 * next(tries), policy.TICK))
    return str(problem)
