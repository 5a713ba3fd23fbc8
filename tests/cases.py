"""Ways to run a test's cases on fewer trees. The simulation is where faults are combined."""

import inspect
from functools import wraps
from itertools import cycle

import pytest

from supervisor.testing import CRASH_POINTS

# A death that loses the record, so that the call runs again, and one that loses only the reply.
around_the_commit = pytest.mark.parametrize("crash_point", ["mid_append", "after_sync"])


def at_each_crash_point(name, values):
    """One case for each crash point, in which the values take turns."""
    return pytest.mark.parametrize(("crash_point", name), list(zip(CRASH_POINTS, cycle(values))))


def in_one_test(names, rows):
    """As `parametrize`, but the cases share their fixtures. A failure names its case."""

    if isinstance(names, str):
        names, rows = [names], [[value] for value in rows]

    def decorate(test):
        @wraps(test)
        def run_all(**fixtures):
            for number, row in enumerate(rows):
                case = dict(zip(names, row, strict=True))
                try:
                    test(**fixtures, **case)
                except BaseException as error:
                    error.add_note(f"in case {number}: {case}")
                    raise

        wanted = [p for p in inspect.signature(test).parameters.values() if p.name not in names]
        run_all.__signature__ = inspect.Signature(wanted)
        return run_all

    return decorate
