"""Finds servers that wait for each other, by asking their supervisors whom each waits for."""

from collections.abc import Awaitable, Callable

from supervisor._core.context import ANY_SERVER
from supervisor._core.messages import Activity
from supervisor.errors import Deadlock


class CycleFinder:
    """For one wait of one server."""

    def __init__(self, path: str, target: str) -> None:
        self._path, self._target = path, target
        self._last: list[str] = []
        self._sightings = 0

    async def check(
        self, activity: Activity, ask: Callable[[str], Awaitable[Activity]]
    ) -> list[str]:
        """Given the target's activity: who is not up, of those that this server waits for.

        Raises `Deadlock` if they form a cycle, and this server is the one to break it.
        """
        ring, starting = [self._path, self._target], _if_starting(self._target, activity)
        while activity.waiting_for is not None and activity.waiting_for not in ring:
            ring.append(activity.waiting_for)
            activity = await ask(activity.waiting_for)
            starting += _if_starting(ring[-1], activity)
        cycle = ring if activity.waiting_for == self._path else []
        self._sightings = self._sightings + 1 if cycle and cycle == self._last else 0
        self._last = cycle
        # It must be seen again, as it is pieced together from several moments. If a member is
        # starting, wait longer still: the one that it calls will most likely let it in.
        is_up = not starting and self._sightings > 0 and (await ask(self._path)).is_up
        if self._sightings >= (1 if is_up else 10) and self._path == min(cycle):
            raise Deadlock(f"servers wait for each other: {' -> '.join([*cycle, self._path])}")
        return starting


def _if_starting(path: str, activity: Activity) -> list[str]:
    return [] if activity.is_up else [ANY_SERVER if activity.pid is None else path]
