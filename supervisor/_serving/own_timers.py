"""The timers that a server sets for itself with no `cast`: for a retry, and for a schedule."""

from supervisor._core.records import Fields
from supervisor._os import ids


def own_timer(path: str, method: str, args: list[str], due: float) -> Fields:
    """Its id ends in a number, as each cast's does."""
    timer_id = f"{ids.random_hex(10)}-1"
    return {"id": timer_id, "to": path, "method": method, "arguments": [args, {}], "due": due}
