import csv
import re
import subprocess
import sys

import pytest

from scorecards import DamagedCardWarning, ScorecardError
from scorecards.cli.shared import given_rules
from tests.scorecards.cli.conftest import fill


def test_turns_leaving_and_renaming(cli, keeper):
    assert cli("new yatzy 'Anna Maria,Åsa,Cy'").endswith("Round 1: Anna Maria is next.\n")
    assert cli("register anna maria ones 3").endswith("Total 3.\nRound 1: Åsa is next.\n")
    assert "out of turn: it was Åsa's" in cli("register cy 4 12")
    assert cli("leave asa").endswith("Round 2: Anna Maria is next.\n")
    assert "Åsa (left)" in cli("show")
    assert "or Åsa, who has left" in cli.refusal("join asa")
    assert "Åsa is back" in cli("join åsa")
    assert "Anna Maria is now Mai" in cli("rename anna maria Mai")
    assert "or x to cross it out" in cli.refusal("register mai yatzy")
    assert "Mai scores 0 in yatzy" in cli("register mai yatzy -")
    assert "removed Mai" in cli("remove mai")
    assert "name a table with --table" in cli.refusal("restore cabin")
    assert "restored Mai" in cli("restore")
    shown = cli.json("show")
    assert shown["status"] == {"round": 1, "next": "Åsa", "finished": False, "winners": []}
    assert [(c["player"], c["rank"]) for c in shown["cards"]] == [("Mai", 2), ("Åsa", 3), ("Cy", 1)]


def test_the_last_score_names_the_winners_who_share_a_rank_and_play_again(cli, keeper):
    table = keeper.new_table("yatzy", ["Ann", "Bo"])
    fill(table, "Ann"), fill(table, "Bo", but=["chance"])
    assert cli("register bo chans 21").endswith("104.\nAnn and Bo share the win with 104.\n")
    assert [line.split()[0] for line in cli("highscores yatzy").splitlines()[3:]] == ["1", "1"]
    assert cli("stats").splitlines()[2].split() == ["Yatzy", "Ann", "1", "1", "104.0", "104"]
    assert cli("rematch").endswith("Yatzy for Bo, Ann.\nRound 1: Bo is next.\n")
    assert "has yet to begin" in cli.refusal("rematch")
    assert cli.json("stats yatzy")[1] == {
        "player": "Bo", "game": "yatzy", "played": 1, "wins": 1, "mean": 104, "best": 104,
    }  # fmt: skip


def test_a_whole_game_of_greed(cli, keeper):
    assert "--to 3000" in cli("new greed Ann Bob")
    assert "Greed to 3000" in cli("new greed Ann Bob --to 3000")
    assert "The 250 does not count: it takes 300" in cli("register ann 5 1 3 4 1")
    assert cli("register bob 3000").endswith("one more turn.\nLast round: Ann is next.\n")
    sheet = cli("show")
    assert all(part in sheet for part in ("Turn 1", "Ann is not in yet", "Last round"))
    assert cli("register ann 400").endswith("Bob won with 3000.\n")
    assert "is over" in cli.refusal("register ann 3000")
    assert cli("undo").endswith("Last round: Ann is next.\n")


def test_a_score_goes_to_the_table_with_real_dice(cli, keeper):
    keeper.new_table("yatzy", ["Åsa", "Björn"], name="real")
    keeper.new_table("yahtzee", ["Åsa", "Cy"], name="solo", rolled=True).roll("Åsa")
    assert cli("register åsa threes 9").startswith("Table real:")
    assert "has one at table 'solo'" in cli.refusal("register cy ones 3")
    assert "play --table solo" in cli.refusal("register cy ones 3 --table solo")


def test_a_second_yahtzee_and_a_missed_bonus(cli, keeper):
    table = keeper.new_table("yahtzee", ["Bo"])
    table.register("Bo", "yahtzee", 50)
    assert "goes in fours, and earns a bonus of 100" in cli.refusal("register bo yahtzee 44444")
    for box, points in zip("123456", [3, 6, 9, 8, 10, 12], strict=True):
        table.register("Bo", box, points)
    assert "48/63" in cli("show")


def test_an_export_is_utf_8_in_any_locale_and_holds_no_formula(keeper, monkeypatch):
    table = keeper.new_table("yatzy", ["Åsa", "=1+1", "+x", "-x", "@x", 'a,"b'])
    table.register("Åsa", "ones", 3), table.leave("@x")
    monkeypatch.setenv("LC_ALL", "C"), monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    file = subprocess.check_output([sys.executable, "-m", "scorecards", "export"], timeout=120)
    assert file.startswith(b"\xef\xbb\xbf")
    rows = list(csv.reader(file.decode("utf-8-sig").splitlines()))
    assert re.fullmatch(r"Yatzy \d{4}-\d\d-\d\d", rows[0][0])
    assert rows[0][1:] == ["Åsa", "'=1+1", "'+x", "'-x", "'@x (left)", 'a,"b']
    assert (rows[1], rows[-1]) == (["Ones", "3", *[""] * 5], ["Total", "3", *"00000"])


@pytest.mark.parametrize(
    ("game", "no_bonus", "joker", "target", "said"),
    [
        ("yatzy", False, "forced", None, "no joker rule"),
        ("greed", False, "none", None, "no joker rule"),
        ("greed", True, None, None, "no upper bonus"),
        ("yahtzee", False, None, 3000, "not played to a target"),
        ("greed", False, None, 0, "whole number from 1"),
    ],
)
def test_a_rule_that_the_game_lacks_is_refused(game, no_bonus, joker, target, said):
    with pytest.raises(ScorecardError, match=said):
        given_rules(game, no_bonus, joker, target)


def test_a_refused_rule_makes_no_directory(cli, tmp_path):
    assert "no joker rule" in cli.refusal("new yatzy Bo --joker forced")
    assert not (tmp_path / "cards").exists()


def test_a_card_whose_opening_is_damaged_is_named_once_and_can_be_removed(cli, keeper):
    log = keeper.new_table("greed", ["Ann", "Bo"], name="t").card("Bo").log_path
    log.write_text(log.read_text().replace("Bo", "Bob"))
    assert "see scorecards repair" in cli.refusal("register bo 50")
    assert "left out" in cli.refusal("export")
    assert "removed bo" in cli.run("remove bo").stdout


def test_nobody_wins_while_a_rivals_log_is_damaged(cli, keeper):
    table = keeper.new_table("greed", ["Ann", "Bo"], target=1000)
    table.register("Ann", points=1000), table.register("Bo", points=2000)
    log = table.card("Bo").log_path
    whole = log.read_text()
    log.write_text(whole.replace("2000", "2001"))
    with pytest.warns(DamagedCardWarning):
        assert table.status()[1:] == (None, False, ())
    with pytest.warns(DamagedCardWarning):
        assert keeper.stats() == []
    assert "name a player" in cli.run("undo").stderr
    assert "would lose the player" in cli.run("rematch").stderr
    assert "cannot end while a card is left out" in cli.run("show").stdout
    log.write_text(whole)
    assert table.status().winners == ("Bo",)


@pytest.mark.parametrize("command", ["highscores", "stats", "tables"])
def test_a_terminal_shows_progress_while_cards_are_read_and_not_once_they_are_cached(cli, command):
    cli("new yatzy Ann Bo Cy")
    at_once = (
        "from scorecards.store import cache; cache._SETTLED = 0\n"
        "from scorecards.cli import output; output._MOMENT = 0"
    )
    assert re.search(b"Reading the cards.*33%.*100%", cli.shown_on_stderr(command, at_once))
    assert cli.shown_on_stderr(command, at_once) == b""
