"""`check` and `repair` after a loss, and the command in odd surroundings."""

import os
import subprocess
import sys

import pytest

from scorecards import Scorekeeper
from supervisor.server import Server
from supervisor.tree import Child, Supervisor


@pytest.fixture
def log():
    with Scorekeeper() as keeper:
        card = keeper.new_card("Ann", "greed")
        for _ in range(500):
            card.register(points=50)
    return card.log_path


def test_one_changed_byte_costs_one_score_also_on_a_live_card(cli, log):
    with Scorekeeper() as keeper:
        card = keeper.card("Ann")
        assert card.total() == 500 * 50
        log.write_bytes(log.read_bytes().replace(b'"points":50', b'"points":51', 1))
        told = cli("repair --yes")
        assert "lost: record 2" in told and "line 3: scored 51" in told
        assert card.total() == 499 * 50
    assert "all sound" in cli("check")


@pytest.mark.parametrize(
    ("loss", "start"), [("zeroed", False), ("cut", True), ("deleted", False), ("deleted", True)]
)
def test_check_fails_until_repair_has_named_the_loss(cli, log, loss, start):
    whole = log.read_bytes()
    log.write_bytes(whole[:-4096] + bytes(4096))
    if loss == "cut":
        log.write_bytes(b"".join(whole.splitlines(True)[:100]))
    elif loss == "deleted":
        log.unlink()
    if start:
        with Scorekeeper() as keeper:
            keeper.new_card("Ann", "greed", exist_ok=True).register(points=50)
        assert f"{log}: " in (keeper.directory / "supervisor.log").read_text()
    checked = cli.run("check")
    assert checked.returncode == 1 and str(log) in checked.stdout
    assert str(log) in cli("repair --yes")
    assert "all sound" in cli("check")


@pytest.mark.parametrize("command", ["check", "repair --yes"])
def test_another_trees_logs_are_no_cards(cli, tmp_path, command):
    Supervisor([Child("a", Server)]).start(tmp_path / "shop").close()
    (tmp_path / "shop" / "a.jsonl").write_text("junk\n")
    assert "holds no cards" in cli.refusal(f"{command} --dir {tmp_path}/shop")


@pytest.mark.parametrize(
    "line", ["tables >&-", "play <&-", "show --dir '~nobody9/x'", "score yatzy 12345 >/dev/full"]
)
def test_a_closed_stream_or_an_unknown_home_is_one_line(line):
    if "/dev/full" in line and not os.path.exists("/dev/full"):
        pytest.skip("this system has no /dev/full")
    command = ["sh", "-c", f'"$0" -m scorecards {line}', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done


@pytest.mark.parametrize("harm", ["first record", "a move", "deleted"])
def test_a_tables_log_is_checked_and_repaired_and_no_score_is_lost(cli, keeper, harm):
    table = keeper.new_table("greed", ["Ann", "Bo"], target=1000)
    for player, points in ("Ann", 500), ("Bo", 400), ("Ann", 600):
        table.register(player, points=points)
    sheet, log = cli("show"), table.log_path
    if harm == "deleted":
        log.unlink()
    else:
        word = b'"register"' if harm == "a move" else b'"caught_up"'
        log.write_bytes(log.read_bytes().replace(word, word.upper(), 1))
    checked = cli.run("check")
    assert checked.returncode == 1 and str(log) in checked.stdout
    assert cli("show") == sheet
    told = cli("repair --yes")
    assert "none is lost" in told and "card would be gone" not in told
    assert cli("show") == sheet
    assert cli("register bo 50").endswith("Ann won with 1100.\n")
    assert "3, all sound" in cli("check")


def test_a_tables_log_goes_to_the_trash_and_back_and_into_a_backup(cli, keeper, tmp_path):
    table = keeper.new_table("greed", ["Ann", "Bo"], name="t")
    table.register("Bo", points=50), table.register("Ann", points=100)
    whole = table.log_path.read_bytes()
    cli("remove --table t")
    assert not table.log_path.exists() and "0, all sound" in cli("check")
    cli("restore")
    assert table.log_path.read_bytes().rstrip() == whole.rstrip()
    backup = [sys.executable, "-m", "supervisor", "backup", keeper.directory, tmp_path / "copy"]
    subprocess.run(backup, check=True, capture_output=True, timeout=120)
    assert "3, all sound" in cli(f"check --dir {tmp_path}/copy")
    assert "100 from Ann" in cli(f"undo --dir {tmp_path}/copy")
