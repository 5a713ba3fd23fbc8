"""Correcting a score, ending a game, the rematch, and which table a command means."""

import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from scorecards.cli import scorecards, screens
from tests.scorecards.cli.conftest import fill


def test_a_box_is_corrected_and_history_shows_what_it_was(cli, keeper):
    keeper.new_table("yatzy", ["Anna Maria", "Bo"]).register("Anna Maria", "chance", dice="12346")
    told = cli("correct anna maria chance 2-3-5-6-6")
    assert told.endswith("has 22 in chance, not 16. Total 22.\nRound 1: Bo is next.\n")
    assert re.search(r"Was.*corrected +Chance .* 22 +16 \(1.2.3.4.6\)", cli("history"), re.S)
    scored, last = cli.json("history")
    assert "was" not in scored
    assert (last["action"], last["was"]["points"], last["turn"]) == ("corrected", 16, None)
    keeper.table().register("Bo", "ones", 3)
    assert "Bo has 0 in ones, not 3" in cli("correct bo ones x")


def test_a_turn_of_greed_is_corrected_where_it_stands(cli, keeper):
    table = keeper.new_table("greed", ["Ann", "Bob"], target=1000)
    for player, points in ("Ann", 500), ("Bob", 400), ("Ann", 50), ("Bob", 300):
        table.register(player, points=points)
    assert "--turn 1" in cli.refusal("correct ann 500")
    assert "Ann's turn 2" in cli.refusal("correct ann --turn 1 1000")
    assert cli("correct ann --turn 2 500").endswith("Ann won with 1000.\n")
    assert re.search(r"corrected +Turn 2 +500 +50", cli("history ann"))
    assert cli.json("history ann")[-1]["turn"] == 2


def test_a_game_is_given_up(cli, keeper):
    keeper.new_table("greed", ["Ann", "Bo"], name="t", target=1000)
    assert cli("end").startswith("Table t: The game is given up.")
    for command in "end", "register ann 500":
        assert "was ended" in cli.refusal(command)
    assert "Greed to 1000 for Bo, Ann." in cli("rematch")
    assert [row["state"] for row in cli.json("tables")] == ["ended", "open"]


def test_a_finished_game_keeps_its_result_and_a_rematch_seats_the_newcomer(cli, keeper):
    table = keeper.new_table("greed", ["Ann", "Bo"], target=1000)
    table.register("Ann", points=1000), table.register("Bo", points=50)
    assert "a rematch can seat Cy" in cli.refusal("join Cy")
    assert "for Bo, Ann, Cy, Di." in cli("rematch Cy, Di")
    assert "see scorecards join" in cli.refusal("rematch Eve")
    assert [(row["player"], row["wins"]) for row in cli.json("stats")] == [("Ann", 1), ("Bo", 0)]


def start_play(keeper, *players):
    table = keeper.new_table("yatzy", players, name="solo", rolled=True)
    table.roll(players[0]), table.register(players[0], "chance")


def test_a_change_that_could_be_meant_for_either_kind_of_dice_is_refused(cli, keeper):
    keeper.new_table("yatzy", ["Ann", "Bo"], name="real").register("Ann", "ones", 3)
    start_play(keeper, "Ann", "Kid")
    before = cli("tables")
    changes = "undo", "undo ann", "join Cy", "leave ann", "rename ann Anna", "end", "rematch"
    for command in *changes, "remove ann", "advise ann 12345":
        assert "--table real or --table solo" in cli.refusal(command), command
    assert cli("tables") == before
    assert cli("correct ann ones 2").startswith("Table real:")
    assert cli("leave kid").startswith("Table solo:")
    assert cli("rename bo Bosse").startswith("Table real:")
    assert cli("undo --table real").startswith("Table real:")
    assert cli("undo").startswith("Table solo:")  # The other has nothing left to undo.


@pytest.fixture
def pad_opens(monkeypatch):
    """The name of the table that `scorecards pad` gives its screen."""
    from scorecards.screens.pad import Pad

    opened = []
    monkeypatch.setattr(screens, "_need_a_screen", lambda: None)
    monkeypatch.setattr(Pad, "run", lambda pad: opened.append(pad.table and pad.table.name))

    def run():
        assert CliRunner().invoke(scorecards, ["pad"], catch_exceptions=False).exit_code == 0
        return opened.pop()

    return run


def test_a_finished_game_with_real_dice_is_not_forgotten_when_a_child_plays(cli, keeper, pad_opens):
    fill(keeper.new_table("yatzy", ["Ann"], name="real"), "Ann")
    start_play(keeper, "Kid")
    assert "--table real or --table solo" in cli.refusal("rematch")
    assert pad_opens() == "real"
    assert cli("correct ann chance 20").startswith("Table real:")
    assert cli("end").startswith("Table solo:")


def test_the_pad_opens_with_no_table_for_real_dice(cli, pad_opens, request):
    assert pad_opens() is None  # There is not even a directory.
    start_play(request.getfixturevalue("keeper"), "Kid")
    assert pad_opens() is None


def test_keeping_score_loads_only_what_it_needs(keeper):
    keeper.new_table("greed", ["Ann"])
    command = [sys.executable, "-X", "importtime", "-m", "scorecards", "register", "ann", "50"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    loaded = set(re.findall(r"\| +(\S+)$", done.stderr, re.M))
    assert "click" in loaded and not loaded & {"rich", "psutil", "asyncio", "scorecards.coach"}
