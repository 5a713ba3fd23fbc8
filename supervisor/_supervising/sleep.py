"""Which idle children give up their processes, when there are too many."""

from collections.abc import Collection

from supervisor._core import policy
from supervisor._core.spec import Settings
from supervisor._os import system
from supervisor._supervising.child import Child

_DESCRIPTORS_PER_CHILD = 5


def to_put_to_sleep(live: Collection[Child], settings: Settings) -> list[Child]:
    """While processes are too many, the on-demand children that have rested longest."""
    limit = min(settings.max_live or len(live), system.descriptor_limit() // _DESCRIPTORS_PER_CHILD)
    if len(live) <= limit:
        return []
    staying = [child for child in live if child.state.then is None]
    rested = sorted(
        (-child.process.unchanged_for(), child.order, child)
        for child in staying
        if child.spec.on_demand and child.process and child.process.is_idle
    )
    excess = max(0, len(staying) - limit)
    return [child for seconds, _, child in rested[:excess] if -seconds >= policy.IDLE]
