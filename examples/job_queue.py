"""A queue and three workers. Kill any of them: each job still gets exactly one result.

python examples/job_queue.py
"""

import os
import signal
import tempfile
import time
from typing import Any

from supervisor.server import Server
from supervisor.tree import Child, Supervisor, this_tree


class Queue(Server):
    def __init__(self) -> None:
        self.waiting: list[int] = []
        self.claims: dict[str, int] = {}
        self.done: list[tuple[int, int]] = []

    def submit(self, jobs: list[int]) -> None:
        self.emit({"submitted": jobs})

    def claim(self, worker: str) -> int | None:
        """A worker that was killed in the middle of a job gets that job again."""
        if worker not in self.claims and self.waiting:
            self.emit({"claimed_by": worker})
        return self.claims.get(worker)

    def finish(self, worker: str, result: int) -> None:
        self.emit({"finished_by": worker, "result": result})

    def results(self) -> list[tuple[int, int]]:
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
        job = queue.claim(name)
        time.sleep(0.02)  # The work itself, which a kill may cause to be done twice.
        if job is not None:
            queue.finish(name, job * job)


# The workers need the queue, so they start after it and restart with it.
WORKERS = Supervisor([Child(name, work, args=(name,)) for name in "abc"], name="workers")
SPEC = Supervisor([Child("queue", Queue), WORKERS], name="jobs", strategy="rest_for_one")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, SPEC.start(directory) as tree:
        queue = tree.proxy("queue", Queue)
        queue.submit(list(range(100)))
        for victim in "workers/a", "queue", "workers", "":
            time.sleep(0.1)
            print(f"{len(queue.results()):3} done; kill -9 {victim or 'the root'}")
            os.kill(tree.pid(victim), signal.SIGKILL)
        while len(results := queue.results()) < 100:
            time.sleep(0.02)
        assert sorted(results) == [(job, job * job) for job in range(100)]
        print("100 done, each with one result.")


if __name__ == "__main__":
    main()
