"""Whether a cast that comes again is one whose id was forgotten.

It can be, if its sender's log was repaired or put back from an older copy.
"""

from supervisor._core.messages import Call
from supervisor._core.receipts import Receipts, is_up_to
from supervisor._serving import moves
from supervisor._serving.mentions import Mentions
from supervisor._store.log import Log
from supervisor.errors import Unanswered

_SET_BACK = 3600.0  # By how much the clock may have been, between a cast and its delivery.


def may_be_in_log(call: Call, receipts: Receipts, log: Log, mentions: Mentions) -> bool:
    """For a delivery whose id is not remembered. Raises `Unanswered` if a cut hides the answer."""
    if call.since is None and not call.attempt:
        return False
    time = call.sent_at
    own = [last for path, last in receipts.last.items() if moves.present_path(path) == call.sender]
    earlier = [last for last in own if is_up_to(last, time, call.id)]
    if call.attempt and (receipts.last or receipts.unsigned):
        since = 0.0  # A retry does not say when it was first made.
    elif earlier or time <= receipts.unsigned + _SET_BACK:
        since = time - _SET_BACK
    elif not own and time <= receipts.others:
        since = time
    else:
        return False
    if mentions.has(call.id, since):
        return True
    # A clock may be set back, so the sender must also lack a record that it once had.
    has_gone_back = call.found_at is not None and any(call.found_at < last[2] for last in earlier)
    if (has_gone_back or time <= receipts.unsigned) and _is_cut_since(log, time):
        raise Unanswered(
            f"the cast of {call.method}() may have been delivered before its target's log was cut: "
            "retry it if it was not, and otherwise discard it"
        )
    return False


def _is_cut_since(log: Log, time: float) -> bool:
    if not log.reader.header.is_cut:
        return False
    oldest = next(log.read(log.beginning()), None)
    return oldest is None or oldest.time >= time
