"""Runs seeds until so many faults have struck, or one seed for its trace."""

import argparse
import os
import sys
import time
import traceback
from collections import Counter
from itertools import count, islice
from multiprocessing import Pool

from tests.simulation.world import World


def run(seed):
    """The faults and the work that were counted, and a report if the run failed."""
    world, began, report = World(seed), time.process_time(), None
    try:
        world.run()
    except Exception:
        again = f"Seed {seed} failed. To see it again: python -m tests.simulation --seed {seed}"
        report = f"{world.trace()}\n{traceback.format_exc()}{again}"
    world.work.update(runs=1, seconds=time.process_time() - began)
    return world.faults.counts, world.work, report


def run_many(wanted, first_seed, jobs):
    faults, work, seeds = Counter(), Counter(), count(first_seed)
    with Pool(jobs) as pool:
        while (left := wanted - faults.total()) > 0:
            batch = islice(seeds, min(100 * jobs, 1 + left // 200))  # A run has about so many.
            for struck, done, report in pool.imap(run, batch):
                if report:  # The others go on, as each may find something else.
                    print(report, flush=True)
                    done["failed_runs"] = 1
                faults, work = faults + struck, work + done
            print(f"{faults.total():,} faults", end="\r", file=sys.stderr)
    seconds = work.pop("seconds")
    for name, number in *faults.most_common(), ("faults in all", faults.total()), *work.items():
        print(f"{number:12,} {name.replace('_', ' ')}")
    print(f"{1000 * seconds / faults.total():12.2f} ms of CPU for each fault")
    sys.exit(bool(work["failed_runs"]))


def run_one(seed):
    world = World(seed)
    try:
        world.run()
    finally:
        print(world.trace(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seed", type=int, help="run this one, and print its trace")
    parser.add_argument("--faults", type=int, default=1_000_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if options.seed is None:
        run_many(options.faults, options.first_seed, options.jobs)
    else:
        run_one(options.seed)
