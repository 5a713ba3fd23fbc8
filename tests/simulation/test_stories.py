"""Runs with a script. Most are what a seed once found, cut down to the steps that matter."""

import sys
from contextlib import suppress
from itertools import count

import pytest

from tests.simulation.programs import Work
from tests.simulation.stories import ANY, NeverCame, play

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and /dev/shm")

MOVE = ("teller", "move", "t", "ann", "bank/bo", 30)
LONG = ("ann", "add", "t" * 2000, 0)  # Its record fills several sectors.


@pytest.mark.parametrize("fault", ["power_cut", "failed_sync"])
def test_a_young_tree_survives_a_fault_at_each_step(fault):
    """Files are made and moved to a new format just once, which chance seldom hits."""
    calls = [LONG, ("ann", "send", "u", "teller", 1), ("bank/tess", *MOVE[1:])]
    with suppress(NeverCame):
        for steps in count():
            play(calls, *[(ANY,)] * steps, (ANY, fault), seeds=[2 * steps, 2 * steps + 1])
    assert steps > 30


@pytest.mark.parametrize("fault", ["power_cut", "kill_supervisor", "roll_back", "backup"])
def test_a_move_survives_a_fault_at_each_step(fault):
    """The deploy comes amid a transfer, with a timer waiting in a member."""
    calls = [("bank/bo", "remind", "r", "ann", 1), ("ann", "pay", "t", "bank/bo", 1)]
    deploy = ("bank/bo sends",), ("ann sends",), ("bank/bo syncs bo.jsonl", "deploy")
    with suppress(NeverCame):
        for steps in count():
            play(calls, *deploy, *[("root",)] * steps, ("root", fault), seeds=[steps])
    assert steps > 20


def test_a_backup_amid_transfers_shows_one_moment():
    moves = [("teller", "move", f"t{number}", "ann", "bank/bo", 1) for number in range(12)]
    play(moves, ("bank/bo sends",), ("teller syncs teller.jsonl", "backup"), seeds=range(8))


def test_a_call_that_was_refused_is_not_run_again_after_a_power_cut():
    play(
        [
            ("ann", "set_closed", "c", True),
            ("bank/bo", "pay", "t", "ann", 1),
            ("ann", "set_closed", "o", False),
        ]
    )


def test_a_member_is_woken_for_its_timer_after_a_power_cut():
    play([("bank/bo", "remind", "t", "ann", 1)])


def test_a_record_survives_a_failed_sync_in_the_start_that_replays_it():
    play([LONG], ("ann syncs ann.jsonl", "kill_server"), ("ann syncs ann.jsonl", "failed_sync"))


def test_a_power_cut_after_that_failed_start_leaves_no_zeros_in_the_unanswered_record():
    play(
        [LONG],
        ("ann syncs ann.jsonl", "kill_server"),
        ("ann syncs ann.jsonl", "failed_sync"),
        ("a new ann syncs ann.jsonl", "power_cut"),
    )


def test_a_new_format_whose_sync_failed_is_not_taken_for_synced_by_the_next_process():
    play(
        [LONG, ("ann", "send", "u", "teller", 1)],
        ("ann syncs ann.jsonl",),
        ("ann syncs ann.jsonl", "failed_sync"),
        ("ann sends", "kill_server"),
    )


def test_a_new_format_is_on_disk_before_a_record_that_needs_it():
    writes = [("ann writes ann.jsonl",)] * 3
    calls = [LONG, ("ann", "send", "u", "teller", 1)]
    play(calls, *writes, ("ann syncs ann.jsonl", "power_cut"), seeds=range(16))


def test_a_power_cut_leaves_no_witness_of_a_log_that_it_undoes():
    play(
        [("bank/bo", "add", "t", 0)],
        ("bank/bo syncs the folder bank", "power_cut"),
        seeds=range(16),
    )


def test_a_folder_whose_maker_died_is_synced_before_a_note_goes_into_it():
    play(
        [("ann", "add", "first", 0), ("bank/tess", *MOVE[1:])],
        ("bank/tess syncs the folder tree", "kill_server"),
        ("ann writes ann.jsonl",),
        ("bank/tess writes tess.pending", "power_cut"),
    )


def test_a_note_that_a_killed_server_had_not_synced_is_synced_before_its_call_is_sent():
    play(
        [MOVE],
        ("teller syncs teller.pending", "kill_server"),
        ("ann writes ann.jsonl",),
        ("teller writes teller.pending", "power_cut"),
    )


def test_a_note_whose_sync_failed_is_not_taken_for_synced_by_the_next_process():
    play(
        [MOVE],
        ("teller syncs teller.pending", "failed_sync"),
        ("teller sends", "kill_server"),
        ("ann writes ann.jsonl",),
        ("teller writes teller.pending", "power_cut"),
    )


def test_a_timer_is_in_the_index_though_the_last_change_to_that_failed_halfway():
    play(
        [
            ("bank/bo", "remind", "far", "ann", 3600),
            ("bank/bo", "remind", "cancelled", "ann", 1),
            ("bank/bo", "forget", "t"),
            ("bank/bo", "remind", "near", "ann", 2),
        ],
        ("bank/bo syncs bo.due",),
        ("bank/bo syncs bo.due",),
        ("bank/bo syncs bo.jsonl",),
        ("bank/bo syncs bo.jsonl",),
        ("bank/bo syncs bo.jsonl", "kill_server"),
        ("bank/bo syncs bo.due",),
        ("bank/bo syncs the folder bank", "failed_sync"),
    )


def test_a_resend_gets_the_reply_of_a_rerun_though_that_cannot_be_stored():
    calls = [("teller", "forward", "t", "ann")]
    assert play(calls, ("teller syncs teller.pending", "kill_server"), seeds=range(3)) == [1] * 3


def test_a_resend_of_a_call_that_waits_for_room_is_not_told_that_it_did_nothing():
    play(
        [("teller", "move", "t", "bank/bo", "ann", 1)],
        ("ann writes ann.jsonl",),
        ("teller sends", "kill_server"),
        full="ann.jsonl",
        seeds=range(3),
    )


def test_a_call_that_waits_for_room_in_a_ring_is_not_let_in_ahead_of_itself():
    """Ann waits for the teller, who waits for Tess, who waits for Ann."""
    calls = [
        ("ann", "move", "t", "bank/bo", "teller", 1),
        ("teller", "relay", "u", "bank/tess", "bank/bo", "ann", 1),
        1,
    ]
    play(calls, full="teller.jsonl", seeds=range(2))


def test_a_call_that_was_abandoned_in_a_deadlock_is_never_run():
    play(
        [("ann", "pay", "t", "teller", 1)],
        ("ann writes ann.pending", "freeze"),
        meanwhile=[[("teller", "pay", "u", "ann", 1)]],
        seeds=range(3),
    )


def test_two_parked_calls_under_one_key_take_effect_once():
    claim = [0.01, Work("t", "ann", "claim", ("t",), is_keyed=True)]
    first, *adds = [("ann", "add", f"u{number}", 0) for number in range(5)]
    play([first, 0.03, *adds], meanwhile=[claim, claim], seeds=range(2))


def test_no_snapshot_outruns_its_log():
    """With some padding, a letter makes one due, and another cast is delivered in that turn."""
    for padding in range(1, 400, 100):
        calls = [
            ("teller", "set_closed", "c", True),
            ("ann", "send", "t", "teller", 1),
            0.1,
            ("ann", "add", "u" * padding, 0),
            ("ann", "scatter", "v", "teller", "ann"),
            0.3,
        ]
        earlier = [("ann writes ann.jsonl",)] * 5
        play(calls, *earlier, ("ann writes ann.jsonl", "freeze"), seeds=[0])


def test_an_inner_call_tells_of_nothing_that_is_not_on_disk():
    play([("ann", "inspect", "t", "teller", "audit", "bank/bo"), 0.1], seeds=[0])


def test_a_call_from_a_thread_tells_of_nothing_that_is_not_on_disk():
    play([("ann", "inspect", "t", "teller", "audit_by_thread", "bank/bo"), 0.1], seeds=[0])


def test_an_audit_may_diverge_if_it_is_resumed_on_a_new_state_while_its_target_is_stopped():
    audit = Work("t", "teller", "audit", ("t", "ann"), is_keyed=True)
    calls = [("ann", "add", "first", 0), audit, ("teller", "add", "u", 0), audit]
    play(calls, ("teller syncs teller.pending",), ("ann sends", "stop", "kill_server"))
