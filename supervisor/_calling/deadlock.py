"""Finds servers that wait for each other, by asking their supervisors whom each waits for."""

from collections.abc import Awaitable, Callable

from supervisor._core.messages import Activity
from supervisor.errors import Deadlock


class CycleFinder:
    """For one wait of one server."""

    def __init__(self, path: str, target: str, ask: Callable[[str], Awaitable[Activity]]) -> None:
        self._path, self._target, self._ask = path, target, ask
        self._last: list[str] = []

    async def check(self, activity: Activity) -> None:
        """Given the target's activity, raise `Deadlock` if this server is the one to give way."""
        ring = [self._path, self._target]
        while activity.waiting_for is not None and activity.waiting_for not in ring:
            ring.append(activity.waiting_for)
            activity = await self._ask(activity.waiting_for)
        cycle = ring if activity.waiting_for == self._path else []
        # It must be seen twice, as it is pieced together from several moments.
        if cycle and cycle == self._last and self._path == min(cycle):
            raise Deadlock(f"servers wait for each other: {' -> '.join([*cycle, self._path])}")
        self._last = cycle
