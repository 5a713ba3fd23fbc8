"""The casts that a server has received: those that may come again, and a trace of the rest."""

from typing import Any

from supervisor._core.records import Fields

_MOST_SENDERS = 64


class Receipts:
    """A cast's time is when it was made or came due. A sender delivers in that order."""

    def __init__(self, saved: Any = None) -> None:
        remembered, last, others, unsigned = saved or ({}, {}, 0.0, 0.0)
        self.remembered: dict[str, list[Any]] = remembered  # By id: its sender and its time.
        # By sender, for the latest few: the time and id of its last cast that is forgotten, and
        # the number of its last record that acknowledged one.
        self.last: dict[str, list[Any]] = last
        self.others: float = others  # The latest such time among all other senders.
        self.unsigned: float = unsigned  # When the last delivery that names no sender was stored.

    def save(self) -> Any:
        return [self.remembered, self.last, self.others, self.unsigned]

    def admit(self, cast_id: str, time: float, fields: Fields) -> bool:
        """Given the record of a delivery: whether its id is to be kept."""
        if "from" in fields:
            self.remembered[cast_id] = fields["from"]
            return True
        if "attempt" in fields and ("discarded" in fields or "resume" in fields.get("letter", ())):
            return False  # Its letter here was resumed.
        # It is of format 2, so there is no sender to wait for. The log itself is searched for it.
        self.unsigned = max(self.unsigned, time)
        return "error" in fields or "lost" in fields

    def forget(self, cast_id: str, acknowledged: Fields) -> bool:
        """False if it is not remembered."""
        if (receipt := self.remembered.pop(cast_id, None)) is None:
            return False
        sender, time = receipt
        before = self.last.pop(sender, [0.0, "", 0])
        # A delivery that was rerun after a death has no time.
        last = before[:2] if before[0] > time > 0 else [time or before[0], cast_id]
        self.last[sender] = [*last, acknowledged.get(sender, before[2])]
        if len(self.last) > _MOST_SENDERS:
            self.others = max(self.others, self.last.pop(next(iter(self.last)))[0])
        return True

    def senders(self) -> set[str]:
        return {*self.last, *(sender for sender, _ in self.remembered.values())}

    def drop(self, senders: frozenset[str], among: set[str]) -> list[str]:
        """Keep no name of these, but only a time. Returns the ids that are so forgotten."""
        cast_ids = [
            one for one in among & self.remembered.keys() if self.remembered[one][0] in senders
        ]
        times = [self.remembered.pop(one)[1] for one in cast_ids]
        times += [self.last.pop(sender)[0] for sender in senders & self.last.keys()]
        self.others = max([self.others, *times])
        return cast_ids


def is_up_to(last: list[Any], time: float, cast_id: str) -> bool:
    """Whether a cast is its sender's last forgotten one, or may have gone before that."""
    if time != last[0] or cast_id == last[1]:
        return bool(time < last[0] or cast_id == last[1])
    # One call's casts have one time, and are numbered. Two calls may set timers for one moment.
    call, _, number = cast_id.rpartition("-")
    last_call, _, last_number = last[1].rpartition("-")
    return call != last_call or int(number) <= int(last_number)
