"""Finds servers that wait for each other, by asking their supervisors whom each waits for."""

from collections.abc import Awaitable, Callable

from supervisor._core.context import ANY_SERVER
from supervisor._core.messages import Activity
from supervisor.errors import Deadlock

_WHILE_STARTING = 10  # Sightings.


class CycleFinder:
    """For one wait of one server.

    What a supervisor knows may be out of date: a server that is slow or frozen still counts as
    waiting when its answer has been sent. So a cycle counts only if, once all of its servers were
    waiting, each of them has looked for its answer and found none.
    """

    def __init__(self, path: str, target: str) -> None:
        self._path, self._target = path, target
        self._waits: dict[str, object] = {}
        self._looks: dict[str, int] = {}  # As of the second sighting, when all had begun to wait.
        self._sightings = 0

    async def check(
        self, activity: Activity, ask: Callable[[str], Awaitable[Activity]]
    ) -> list[str]:
        """Given the target's activity: who is not up, of those that this server waits for.

        Raises `Deadlock` if they form a cycle, and this server is the one to break it.
        """
        chain = {self._target: activity}
        while (path := activity.waiting.path) and path != self._path and path not in chain:
            activity = chain[path] = await ask(path)
        starting = [own for path, seen in chain.items() for own in _if_starting(path, seen)]
        if activity.waiting.path != self._path:
            self._waits = {}
        elif self._is_lasting(chain) and self._path < min(chain):
            # If one is starting, wait longer: the one that it calls will most likely let it in.
            is_up = not starting and (await ask(self._path)).is_up
            if is_up or self._sightings > _WHILE_STARTING:
                ring = " -> ".join([self._path, *chain, self._path])
                raise Deadlock(f"servers wait for each other: {ring}")
        return starting

    def is_still_in_cycle(self, target: Activity) -> bool:
        """After `Deadlock`: whether the target has done nothing but wait since."""
        return self._waits.get(self._target) == _wait_of(target)

    def _is_lasting(self, chain: dict[str, Activity]) -> bool:
        waits = {path: _wait_of(seen) for path, seen in chain.items()}
        looks = {path: seen.waiting.looks for path, seen in chain.items()}
        self._sightings, self._waits = self._sightings + 1 if waits == self._waits else 1, waits
        if self._sightings <= 2:
            self._looks = looks
        # Two more, as the next to be reported may have been made already.
        return all(count >= self._looks[path] + 2 for path, count in looks.items())


def _wait_of(activity: Activity) -> object:
    return activity.pid, activity.waiting.number


def _if_starting(path: str, activity: Activity) -> list[str]:
    return [] if activity.is_up else [ANY_SERVER if activity.pid is None else path]
