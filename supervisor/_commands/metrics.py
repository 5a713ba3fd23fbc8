"""A checkup's counts, and their text in Prometheus's exposition format. No I/O."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from supervisor._commands.checkup import CAUSES, Checkup
from supervisor._core.spec import is_within


class Gauge(NamedTuple):
    name: str
    help: str
    label: str  # Empty if it has one value, under the key "".
    values: dict[str, int]


def gauges(checkup: Checkup) -> list[Gauge]:
    """A member counts under its family, so the spec alone decides which series there are."""
    known, problems = checkup.layout, checkup.problems
    listed = [place.path for place in known.places if place.path not in known.retired]

    def by_path(found: list[tuple[str, int]]) -> dict[str, int]:
        counts = dict.fromkeys([*listed, ""], 0)
        for path, number in found:
            counts[next((own for own in listed if is_within(path, own)), "")] += number
        return counts

    def of_cause(cause: str) -> dict[str, int]:
        return by_path([(one.path, one.number) for one in problems if one.cause == cause])

    causes = Counter(problem.cause for problem in problems)
    by_cause = {cause: causes[cause] for cause in CAUSES}
    servers = [seen.info for seen in checkup.children if seen.info.kind == "server"]
    awake = by_path([(info.path, 1) for info in servers if info.pid])
    stopped = by_path([(info.path, 1) for info in servers if info.status == "stopped"])
    return [
        Gauge("up", "Whether the root answers.", "", {"": int(checkup.is_running)}),
        Gauge("healthy", "Whether there is no problem.", "", {"": int(not problems)}),
        Gauge("problems", "Children and disks with a problem.", "cause", by_cause),
        Gauge("dead_letters", "Letters that wait for an operator.", "path", of_cause("letter")),
        Gauge("overdue_casts", "Casts and timers over a minute late.", "path", of_cause("overdue")),
        Gauge("servers_awake", "Servers that have a process.", "path", awake),
        Gauge("servers_stopped", "Servers that were stopped on purpose.", "path", stopped),
    ]


def exposition(found: list[Gauge]) -> Iterator[str]:
    for name, meaning, label, values in found:
        yield f"# HELP supervisor_{name} {meaning}"
        yield f"# TYPE supervisor_{name} gauge"
        for key, value in values.items():
            # A child's name is printable, so no line ends in it.
            quoted = key.replace("\\", "\\\\").replace('"', '\\"')
            labels = f'{{{label}="{quoted}"}}' if label else ""
            yield f"supervisor_{name}{labels} {value}"
