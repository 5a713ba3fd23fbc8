"""What the simulation has found, each cut down to the steps that matter."""

import sys

import pytest

from tests.simulation.stories import play

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and /dev/shm")

MOVE = ("teller", "move", "t", "ann", "bank/bo", 30)
LONG = ("ann", "add", "t" * 2000, 0)  # Its record fills several sectors.


def test_a_record_survives_a_failed_sync_in_the_start_that_replays_it():
    play([LONG], ("ann syncs ann.jsonl", "kill_server"), ("ann syncs ann.jsonl", "failed_sync"))


def test_a_new_format_whose_sync_failed_is_not_taken_for_synced_by_the_next_process():
    play(
        [LONG, ("ann", "send", "u", "teller", 1)],
        ("ann syncs ann.jsonl",),
        ("ann syncs ann.jsonl", "failed_sync"),
        ("ann sends", "kill_server"),
    )


def test_a_power_cut_leaves_no_witness_of_a_log_that_it_undoes():
    play([("bank/bo", "add", "t", 0)], ("bank/bo syncs the folder bank", "power_cut"), seeds=16)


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
        ("bank/bo syncs bo.jsonl", "kill_server"),
        ("bank/bo syncs bo.due",),
        ("bank/bo syncs the folder bank", "failed_sync"),
    )
