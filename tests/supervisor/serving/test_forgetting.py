import json
from datetime import timedelta
from types import SimpleNamespace

import pytest

from supervisor._core import records
from supervisor._core.bookkeeping import Bookkeeping
from supervisor._serving.folding import drop_keys
from supervisor._serving.forgetting import FEW
from supervisor._serving.mentions import Mentions
from supervisor._store.acknowledged import acknowledged
from supervisor._store.reader import reading
from supervisor.testing import faults
from supervisor.tree import Child, Family, Supervisor
from tests.helpers import wait_until
from tests.supervisor.serving.tallies import Tally


@pytest.fixture
def spec():
    total = Child("sum", Tally, keep=timedelta(minutes=1))
    return Supervisor([total, Child("ann", Tally), Family("all", Tally)])


def replay(log):
    """Its bookkeeping, and the most ids that this ever held."""
    bookkeeping, most = Bookkeeping(), 0
    with reading(log) as reader:
        for record in reader.read():
            bookkeeping.read(record)
            most = max(most, len(bookkeeping.keys))
    return bookkeeping, most


def await_forgotten(tree, count, name="sum"):
    wait_until(lambda: tree.proxy(name).total() == count)
    wait_until(lambda: not replay(tree.directory / f"{name}.jsonl")[0].keys)


def files_naming_quill(tree):
    return [file for file in tree.directory.glob("sum.*") if b"quill" in file.read_bytes()]


def lose_acknowledgements(tree, name):
    tree.terminate_child(name)
    log = tree.directory / f"{name}.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:2]))
    log.with_suffix(".snapshot").unlink(missing_ok=True)
    tree.restart_child(name)


def test_a_backlog_is_forgotten_as_it_is_delivered_and_leaves_the_snapshot(tree):
    tree.proxy("ann").send("sum", 2500)
    await_forgotten(tree, 2500)
    assert replay(tree.directory / "sum.jsonl")[1] < 1200
    wait_until(lambda: b'"bookkeeping":[{},' in (tree.directory / "sum.snapshot").read_bytes())


def test_senders_that_sleep_for_ever_leave_no_id(tree):
    for number in range(FEW):
        tree.proxy(f"all/m{number}").send("sum")
    wait_until(lambda: tree.proxy("sum").total() == FEW)
    for number in range(FEW):
        tree.sleep_child(f"all/m{number}")
    await_forgotten(tree, FEW)


def test_timers_to_oneself_are_forgotten(tree):
    tree.proxy("ann").remind("ann", 3)
    await_forgotten(tree, 3, "ann")


def test_a_sender_from_an_older_copy_repeats_nothing(tree):
    tree.proxy("ann").send("sum", FEW)
    await_forgotten(tree, FEW)
    lose_acknowledgements(tree, "ann")
    wait_until(lambda: not replay(tree.directory / "ann.jsonl")[0].outbox)
    assert (tree.proxy("sum").total(), tree.dead_letters()) == (FEW, [])


def test_after_a_cut_such_a_repeat_is_a_dead_letter(tree):
    tree.proxy("ann").send("sum", FEW)
    await_forgotten(tree, FEW)
    faults.skip_time(tree.directory, 120)
    tree.compact("sum")
    lose_acknowledgements(tree, "ann")
    wait_until(lambda: len(tree.dead_letters()) == FEW)
    assert "may have been delivered before" in tree.dead_letters()[0].cause
    assert tree.proxy("sum").total() == FEW


def test_a_cast_that_waited_through_a_cut_is_delivered(tree):
    tree.proxy("ann").send("sum", FEW)
    await_forgotten(tree, FEW)
    tree.terminate_child("sum")
    tree.proxy("ann").send("sum")
    tree.terminate_child("ann")
    tree.restart_child("sum")
    tree.proxy("sum").add(0)
    faults.skip_time(tree.directory, 120)
    tree.compact("sum")
    tree.restart_child("ann")
    wait_until(lambda: tree.proxy("sum").total() == FEW + 1)


def line(seq, call="", events=(), **fields):
    more = "".join(f',"{name}":{json.dumps(value)}' for name, value in fields.items())
    return records.encode(seq, 1e9 + seq, call, list(events), "null", more)


def write_log(path, *lines):
    header = records.upgrade_header(records.encode_header(path.stem, 1e9), 2)
    path.write_bytes(b"".join([header, *lines]))


CAST = {"id": "c-1", "to": "sum", "method": "add", "arguments": [[], {}]}


def test_ids_of_format_2_take_no_memory_and_are_still_known(supervised, spec, tmp_path):
    write_log(tmp_path / "sum.jsonl", line(1, "c-1", ["1"], key=["c-1"]))
    write_log(tmp_path / "ann.jsonl", line(1, "c", casts=[CAST]))
    assert replay(tmp_path / "sum.jsonl")[1] == 0
    tree = supervised(spec, tmp_path)
    wait_until(lambda: not replay(tmp_path / "ann.jsonl")[0].outbox)
    assert (tree.proxy("sum").total(), tree.dead_letters()) == (1, [])


def test_a_sender_that_died_after_its_sync_says_so_when_it_starts(supervised, spec, tmp_path):
    log = tmp_path / "ann.jsonl"
    write_log(log, line(1, casts=[CAST]), line(2, sent=["c-1"], synced=1))
    assert not acknowledged(str(log), ["c-1"], 0, object)[0]
    supervised(spec, tmp_path)
    assert acknowledged(str(log), ["c-1"], 0, object)[0] == {"c-1"}


def test_a_cancelled_timer_is_acknowledged_even_if_it_is_not_due(supervised, spec, tmp_path):
    """It may have been delivered before the clock was set back."""
    write_log(log := tmp_path / "ann.jsonl", line(1, casts=[CAST | {"due": 1e10}]))
    supervised(spec, tmp_path).proxy("ann").call_off("c-1")
    wait_until(lambda: acknowledged(str(log), ["c-1"], 0, object)[0] == {"c-1"})


@pytest.mark.parametrize(
    ("later", "is_over"),
    [
        ([], False),
        ([{"sent": ["c-1"]}], False),
        ([{"sent": ["c-1"]}, {"synced": 1}], False),
        ([{"sent": ["c-1"]}, {"synced": 2}], True),
        ([{"cancelled": ["c-1"]}, {"synced": 2}], True),
        ([{"sent": ["c-1"], "letter": CAST}, {"synced": 2}], False),
        ([{"sent": ["c-1"], "letter": CAST}, {"discarded": "c-1"}], True),
        ([{"sent": ["c-1"]}, {"discarded": "c-1", "casts": [CAST]}, {"synced": 3}], False),
    ],
)
def test_only_a_cast_that_cannot_come_again_counts_as_acknowledged(tmp_path, later, is_over):
    rest = (line(seq, **fields) for seq, fields in enumerate(later, 2))
    write_log(log := tmp_path / "ann.jsonl", line(1, casts=[CAST]), *rest)
    assert bool(acknowledged(str(log), ["c-1"], 0, object)[0]) == is_over


@pytest.mark.parametrize("count", [1, FEW])
def test_a_cut_leaves_no_name_of_an_erased_sender(tree, count):
    tree.proxy("all/quill").send("sum", count)
    if count == FEW:
        await_forgotten(tree, FEW)
    tree.erase("all/quill")
    faults.skip_time(tree.directory, 120)
    tree.compact("sum")
    for _ in range(150):  # Enough for a snapshot.
        tree.proxy("sum").add()
    tree.terminate_child("sum")
    assert (tree.directory / "sum.snapshot").exists()
    assert files_naming_quill(tree) == []


def test_compact_renews_a_base_that_names_a_sender_who_was_erased_since(tree):
    tree.proxy("all/quill").send("sum")
    wait_until(lambda: tree.proxy("sum").total() == 1)
    faults.skip_time(tree.directory, 120)
    assert (tree.compact("sum"), tree.compact("sum")) == (["sum"], [])
    tree.erase("all/quill")
    assert (tree.compact("sum"), tree.compact("sum"), files_naming_quill(tree)) == (["sum"], [], [])
    tree.terminate_child("sum"), tree.restart_child("sum")
    assert tree.proxy("sum").total() == 1


def test_a_cut_of_one_record_hides_it_like_any_other(supervised, spec, tmp_path):
    write_log(tmp_path / "sum.jsonl", line(1, "c-1", ["1"], key=["c-1"]))
    write_log(tmp_path / "ann.jsonl", line(1, "c", casts=[CAST]), line(2, sent=["c-1"], synced=1))
    tree = supervised(spec, tmp_path)
    assert tree.compact("sum") == ["sum"]
    lose_acknowledgements(tree, "ann")
    wait_until(lambda: not replay(tmp_path / "ann.jsonl")[0].outbox)
    assert (tree.proxy("sum").total(), len(tree.dead_letters())) == (1, 1)


def test_many_searches_of_a_growing_log_find_each_id_and_read_it_about_once(tmp_path):
    lines, blocks = [line(n, f"c-{n}", ["1" * 500]) for n in range(1, 2001)], []
    write_log(path := tmp_path / "sum.jsonl", *lines[:1500])
    with reading(path) as reader, path.open("ab", buffering=0) as file:
        log = SimpleNamespace(fd=reader.fd, reader=reader, cursor=SimpleNamespace(size=file.tell()))
        mentions = Mentions(log, lambda: blocks.append(1))
        for n, new in enumerate(lines[1500:], 1501):
            assert not mentions.has(f"c-{n}", 1e9 + 2 * (2000 - n))
            log.cursor.size += file.write(new)
        assert len(blocks) < 600
        assert all(mentions.has(f"c-{n}", 1e9 + n) for n in range(1, 2001, 7))


def test_a_cut_leaves_nothing_of_ended_calls_in_the_pending_file(tree):
    tree.proxy("all/quill").add()
    tree.proxy("sum").ask("all/quill")
    assert b"quill" in (tree.directory / "sum.pending").read_bytes()
    tree.proxy("sum").add()
    faults.skip_time(tree.directory, 120)
    tree.compact("sum")
    assert b"quill" not in (tree.directory / "sum.pending").read_bytes()


def test_a_running_server_forgets_at_a_cut_only_what_its_base_has_forgotten():
    bookkeeping = Bookkeeping()
    for seq, sender in enumerate(["erased", "erased since", "erased"], 1):
        bookkeeping.apply(seq, seq, {"key": [f"c-{seq}"], "from": [sender, seq]})
    drop_keys(bookkeeping, 2, frozenset(), erased=frozenset(["erased"]))
    assert list(bookkeeping.receipts.remembered) == list(bookkeeping.keys) == ["c-2", "c-3"]
