"""`supervisor.logs`, on logs that real servers wrote."""

import pytest

from supervisor import logs
from supervisor._core import records
from supervisor.errors import LogDamaged, LogGone, LogTooNew
from supervisor.tree import Child
from tests.servers import Counter


@pytest.fixture
def written(tree, a, log):
    """The log of a closed tree, with two records."""
    a.add(1), a.add(2)
    tree.close()
    return log


def test_a_log_is_found_where_its_names_say(tree):
    names = "Shop", "../Åsa"
    tree.on_demand(Child("cart", Counter, log=names)).add()
    path, folder = logs.path_of(*names), logs.folder_of("Shop")
    assert logs.find(tree.directory) == ["a.jsonl", "b.jsonl", path]
    assert logs.find(tree.directory, recursive=False) == ["a.jsonl", "b.jsonl"]
    assert [f"{folder}/{name}" for name in logs.find(tree.directory / folder)] == [path]
    with pytest.raises(ValueError, match="at least one name"):
        logs.path_of()


def test_find_skips_hidden_files_circles_of_links_and_what_is_missing(tmp_path):
    for name in "a.jsonl", "a.snapshot", ".#a.jsonl":
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "up").symlink_to(".."), (tmp_path / "itself").symlink_to("itself")
    assert logs.find(tmp_path) == ["a.jsonl"]
    assert logs.find(tmp_path / "missing") == []


def test_a_running_servers_log_can_be_read_again_and_again(a, log):
    reader = logs.Reader(log)
    a.add(5)
    assert [(r.seq, r.events, r.reply) for r in reader] == [(1, [{"added": 5}], 5)]
    a.add(2)
    assert [record.reply for record in reader] == [5, 7]
    assert reader.log_id == logs.read_id(log)


def outcome(read):
    try:
        return repr(list(read()))
    except LogDamaged as error:
        return str(error)


def test_read_events_agrees_with_a_reader_whatever_has_happened_to_the_log(written):
    whole = written.read_bytes()
    header, first, second = whole.splitlines(keepends=True)
    unusual = [10**30, 0.1 + 0.2, 1e300, "Å\U0001f3b2", "\ud800", {"$set": [1]}, "x" * 70_000]
    versions = [
        *(whole[:end] for end in range(len(whole) + 1)),
        *(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))),
        *(whole.replace(b"\n", end) for end in (b"\r\n", b"\n\n")),
        *(header + a + b for a in (first, second) for b in (b"", first, second)),
        *(whole + records.encode(3, 1, "c", [records.to_json(e)] * 2, "0") for e in unusual),
        whole + records.seal('{"seq":3,"time":1.0,"call":"c","events":[1]'),
    ]
    for version in versions:
        written.write_bytes(version)
        assert outcome(lambda: logs.read_events(written, in_bulk=True)) == outcome(
            lambda: ((r.time, event) for r in logs.Reader(written) for event in r.events)
        )


def test_line_numbers_count_blank_lines(written):
    written.write_bytes(written.read_bytes().replace(b"\n", b"\n\n"))
    reader = logs.Reader(written)
    assert [reader.line for _ in reader] == [3, 5]


def test_damage_is_named_by_its_line_after_the_sound_records(written):
    written.write_text(written.read_text().replace('"added":2', '"added":9'))
    records = iter(logs.Reader(written))
    assert next(records).reply == 1
    with pytest.raises(LogDamaged, match="a.jsonl, line 3"):
        next(records)


def test_a_torn_record_is_left_out_and_left_alone(written):
    assert not logs.is_torn(written)
    written.write_bytes(torn := written.read_bytes()[:-10])
    assert logs.is_torn(written)
    assert len(list(logs.Reader(written))) == 1
    assert written.read_bytes() == torn


def test_a_missing_log_has_no_id_and_a_newer_one_is_refused(tmp_path):
    log = tmp_path / "a.jsonl"
    assert logs.read_id(log) is None
    log.write_text('{"format":99}\n')
    with pytest.raises(LogTooNew):
        logs.read_id(log)


def test_a_log_is_created_only_of_events_that_come_back_as_they_are(tmp_path):
    log, ring = tmp_path / "a.jsonl", []
    ring.append(ring)
    for event in {1: 5}, (1, 2), ring:
        with pytest.raises(TypeError, match="would not come back"):
            logs.create(log, [event])
    logs.create(log, [{"1": [5]}])
    assert [event for _, event in logs.read_events(log)] == [{"1": [5]}]


def test_a_log_moves_with_its_companions(written, tmp_path, monkeypatch):
    log_id = logs.read_id(written)
    logs.companion(written, "torn").write_text("cut")
    monkeypatch.chdir(tmp_path)
    logs.move(written, "old/logs/c.jsonl")
    assert logs.read_id("old/logs/c.jsonl") == log_id
    assert (tmp_path / "old/logs/c.torn").read_text() == "cut"
    assert list(written.parent.glob("a.*")) == []


def test_a_folder_moves_and_both_its_parents_are_synced(tmp_path, monkeypatch):
    source, target, synced = tmp_path / "live" / "shop", tmp_path / "trash" / "shop", []
    source.mkdir(parents=True)
    (source / "a.jsonl").touch()
    monkeypatch.setattr(
        "supervisor._os.files.sync_folder", lambda folder: synced.append((folder, target.exists()))
    )
    logs.move(source, target)
    assert logs.find(tmp_path) == ["trash/shop/a.jsonl"]
    assert synced[-2:] == [(target.parent, True), (source.parent, True)]


def test_a_move_never_replaces_a_log(written):
    with pytest.raises(FileExistsError):
        logs.move(written.with_name("b.jsonl"), written)
    assert len(list(logs.Reader(written))) == 2


def test_a_server_whose_log_has_moved_takes_no_more_writes(a, log, tmp_path):
    a.add()
    logs.move(log, tmp_path / "trash" / "a.jsonl")
    with pytest.raises(LogGone):
        a.add()


def test_logs_can_be_read_and_a_tree_described_without_posix(run, written):
    source = """
        import selectors, signal, socket, subprocess, sys
        sys.modules["fcntl"] = sys.modules["resource"] = None
        sys.platform = "win32"
        from supervisor import logs, repair, tree
        print(len(list(logs.Reader(sys.argv[1]))))
    """
    assert run(source, written) == "2"


def news(follower):
    found, is_whole = follower.read()
    return [record.seq for record in found], is_whole


def test_a_follower_reads_only_what_is_new(a, log):
    a.add(1)
    follower = logs.Follower(log)
    assert (news(follower), follower.log_id) == (([1], True), logs.read_id(log))
    assert news(follower) == ([], False)
    a.add(2), a.add(3)
    assert news(follower) == ([2, 3], False)


def test_a_follower_gets_each_record_once_wherever_a_write_has_got_to(written):
    whole = written.read_bytes()
    follower, seen = logs.Follower(written), []
    for size in range(whole.index(b"\n") + 1, len(whole) + 1):
        written.write_bytes(whole[:size])
        seen += news(follower)[0]
    assert seen == [1, 2]


def test_a_follower_begins_again_at_a_log_that_is_cut_or_replaced(written):
    lines, follower = written.read_bytes().splitlines(True), logs.Follower(written)
    follower.read()
    written.write_bytes(b"".join(lines[:2]))
    assert news(follower) == ([1], True)
    written.write_bytes(b"".join(lines[:2]) + b"junk\n")
    with pytest.raises(LogDamaged, match="line 3"):
        follower.read()
    written.unlink()
    with pytest.raises(FileNotFoundError):
        follower.read()
    logs.create(written, ["another"])
    assert (news(follower), follower.log_id) == (([1], True), logs.read_id(written))
