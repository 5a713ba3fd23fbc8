"""A queue and three workers. Kill any of them: each job still gets exactly one result.

python examples/job_queue.py
"""

import os
import signal
import tempfile
import time
from contextlib import suppress
from typing import Any

from supervisor.server import NotYet, Server
from supervisor.tree import Child, Supervisor, this_tree


class Queue(Server):
    def __init__(self) -> None:
        self.waiting: list[int] = []
        self.claims: dict[str, int] = {}
        self.done: list[tuple[int, int]] = []

    def submit(self, jobs: list[int]) -> None:
        self.emit({"submitted": jobs})

    def claim(self, worker: str) -> int:
        """A worker that was killed in the middle of a job gets that job again."""
        if worker not in self.claims:
            if not self.waiting:
                raise NotYet  # The call is parked until there is a job, so no worker polls.
            self.emit({"claimed_by": worker})
        return self.claims[worker]

    def finish(self, worker: str, result: int) -> None:
        self.emit({"finished_by": worker, "result": result})

    def results(self, at_least: int) -> list[tuple[int, int]]:
        if len(self.done) < at_least:
            raise NotYet
        return self.done

    def apply(self, event: dict[str, Any]) -> None:
        match event:
            case {"submitted": jobs}:
                self.waiting += jobs
            case {"claimed_by": worker}:
                self.claims[worker] = self.waiting.pop(0)
            case {"finished_by": worker, "result": result}:
                self.done.append((self.claims.pop(worker), result))


def work(name: str) -> None:
    queue = this_tree().proxy("queue", Queue)
    while True:
        with suppress(NotYet):  # No job came in 30 s, so ask again.
            job = queue.claim(name)
            time.sleep(0.02)  # The work itself, which a kill may cause to be done twice.
            queue.finish(name, job * job)


# The workers need the queue, so they start after it and restart with it.
WORKERS = Supervisor([Child(name, work, args=(name,)) for name in "abc"], name="workers")
SPEC = Supervisor([Child("queue", Queue), WORKERS], name="jobs", strategy="rest_for_one")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, SPEC.start(directory) as tree:
        queue = tree.proxy("queue", Queue)
        queue.submit(list(range(100)))
        for count, victim in (20, "workers/a"), (40, "queue"), (60, "workers"), (80, ""):
            print(f"{len(queue.results(at_least=count)):3} done; kill -9 {victim or 'the root'}")
            os.kill(tree.pid(victim), signal.SIGKILL)
        results = queue.results(at_least=100)
        assert sorted(results) == [(job, job * job) for job in range(100)]
        print("100 done, each with one result.")


if __name__ == "__main__":
    main()
