"""The first note of a call: all that a rerun needs, to make it again with no caller."""

from contextlib import suppress

from supervisor._core.context import Address
from supervisor._core.steps import Steps
from supervisor._core.values import Values
from supervisor._serving.call_keys import CallKeys
from supervisor._serving.job import Job
from supervisor._store.log import Log
from supervisor._store.pending import Intent, Pending


def new_pending(job: Job, address: Address, log: Log, values: Values, keys: CallKeys) -> Pending:
    """If the job resumes a letter, it goes on from there."""
    call, stored = job.as_given(), None
    with suppress(TypeError):
        stored = values.tag([list(call.args), call.kwargs], unshared=True)
    if job.letter:
        resume = job.letter["resume"]
        key, job.cast_prefix = resume["key"], resume["cast_prefix"]
        job.time = resume["time"]
        (steps := Steps(resume["steps"])).reopen(job.is_by_hand)
    else:
        key, steps = keys.field(call), Steps()
    home = address.directory
    intent = Intent(
        call.id,
        log.cursor.log_id,
        log.synced_seq,  # Later numbers are used again, if their sync fails.
        call.method,
        stored,
        [("" if where == home else where, path) for where, path in call.waiting],
        call.startup,
        address.path.rpartition("/")[2],
        call.mode,
        call.key,
        key,
        job.fix_cast_prefix(),
        call.sender,
        call.attempt,
        call.unheard,
        job.fix_time(),
    )
    return Pending(intent, steps)
