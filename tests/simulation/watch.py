"""What must be true at certain moments in a server. Few faults would come in time to show it."""

from supervisor._calling.link import Link
from supervisor._core import context
from supervisor._core.messages import Mode
from supervisor._serving.index_entry import IndexEntry
from supervisor._serving.journal import Journal
from supervisor._serving.runtime import Runtime
from supervisor._serving.snapshots import Snapshots
from tests.simulation.oracle import Violation


def seams(world, kernel):
    send, save, correct, undo = Link.send, Snapshots.save, IndexEntry.correct, Runtime.undo
    note = Journal.note

    def watched_send(link, waiter, call, *args):
        if kernel.current.role == "server" and _may_tell_news(call):
            log_is_synced(world, "a call or a cast leaves")
        return send(link, waiter, call, *args)

    def watched_save(*args):
        log_is_synced(world, "a snapshot is saved")  # One that outruns its log is a sign of loss.
        save(*args)

    def watched_correct(entry, *args):
        before = entry.written
        correct(entry, *args)
        if entry.written != before:
            log_is_synced(world, "an index entry is narrowed")

    def watched_note(journal, call, *args, **kwargs):
        if call.intent.seq > journal.log.synced_seq:  # A failed sync would free that number.
            kernel.fail(Violation("log_is_synced: not up to the record that a note names"))
        note(journal, call, *args, **kwargs)

    def watched_undo(runtime):
        no_answer_is_held(world, "a replay")
        undo(runtime)

    return {
        Link: {"send": watched_send},
        Snapshots: {"save": watched_save},
        IndexEntry: {"correct": watched_correct},
        Journal: {"note": watched_note},
        Runtime: {"undo": watched_undo},
    }


def _may_tell_news(call):
    """A look-up has no arguments, and a look for room only repeats a step that has been sent."""
    is_look_for_room = call.waiting and not context.runtime.is_in_call()
    return call.mode != Mode.LOOK_UP and not is_look_for_room


def log_is_synced(world, when):
    log = context.runtime.journal.log
    if world.disk.synced_size(log.fd) < log.cursor.size and log.is_made:
        world.kernel.fail(Violation(f"log_is_synced: not when {when}"))


def no_answer_is_held(world, behind):
    if context.runtime.journal.held:
        world.kernel.fail(Violation(f"no_answer_is_held: one is, behind {behind}"))
