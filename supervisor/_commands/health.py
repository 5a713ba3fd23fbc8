"""`health`."""

import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import click

from supervisor._commands import metrics
from supervisor._commands.checkup import Checkup, Problem
from supervisor._commands.observer import Observer
from supervisor._commands.options import check_holds_a_tree, directory_argument, json_option
from supervisor._commands.output import say, to_json

_SHOWN = 10  # For each cause.
_LONGEST = 500  # Characters of a problem's text, which may quote an exception's.


@click.command()
@directory_argument
@click.option("--prometheus", is_flag=True, help="Print the counts in Prometheus's text format.")
@json_option
def health(directory: Path, prometheus: bool, as_json: bool) -> int:
    """Exit 1, with a line for each cause, if the tree needs an operator.

    This wakes no member, and does not wait for a busy server.
    """
    if prometheus and as_json:
        raise click.UsageError("give --prometheus or --json, not both")
    check_holds_a_tree(directory)
    with closing(Observer(directory)) as observer:
        checkup = Checkup(observer)
    shown, gauges = list(_abridged(checkup.problems)), metrics.gauges(checkup)
    if prometheus:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # In any locale.
        lines = list(metrics.exposition(gauges))
    elif as_json:
        problems = [{"cause": one.cause, "path": one.path, "text": one.text} for one in shown]
        counts = {one.name: one.values if one.label else one.values[""] for one in gauges}
        lines = [to_json({"healthy": not shown, "problems": problems, "counts": counts})]
    else:
        lines = [f"{problem.cause}: {problem.text}" for problem in shown] or ["healthy"]
    for line in lines:
        say(line)
    return 1 if shown else 0


def _abridged(problems: list[Problem]) -> Iterator[Problem]:
    for cause, group in groupby(problems, attrgetter("cause")):
        alike = list(group)
        yield from (problem._replace(text=problem.text[:_LONGEST]) for problem in alike[:_SHOWN])
        if len(alike) > _SHOWN:
            yield Problem(cause, "", f"and {len(alike) - _SHOWN:,} more")
