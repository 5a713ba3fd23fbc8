import os
import re
from importlib.metadata import version

import pytest
from click.testing import CliRunner
from rich.cells import cell_len

from scorecards import Scorekeeper, Table
from scorecards.cli import scorecards
from scorecards.games import GAMES
from tests.helpers import in_threads


def totals(cli, options=""):
    return {card["player"]: card["total"] for card in cli.json(f"show {options}")["cards"]}


def test_keeping_score_through_an_evening(cli):
    assert re.match(r"Table \d{4}-\d\d-\d\d: Yahtzee for Åsa, Bo", cli("new Yahtzee Åsa, Bo"))
    assert "Cy joins" in cli("join Cy")
    assert "Åsa scores 25 in full house. Total 25." in cli('register åsa "full house" 2-2-2-4-4')
    cli("register bo 3 of a kind 2 2 2 5 6")
    cli("register ÅSA aces 3")
    cli("register cy yahtzee 66666")
    assert "and a Yahtzee bonus of 100" in cli("register cy sixes 30")
    assert re.search(r"Upper sum +3/63 +0/63 +30/63\n.*Cy leads with 180", cli("show"), re.S)
    assert "took back 30 in sixes and its bonus of 100 from Cy" in cli("undo")
    assert "took back 25 in full house" in cli("undo åsa full house")
    assert totals(cli) == {"Åsa": 3, "Bo": 17, "Cy": 50}
    assert [row["action"] for row in cli.json("history åsa")] == ["scored", "scored", "undone"]
    assert len(re.findall("scored|undone", cli("history"))) == 7

    cli("new greed Bo --table 'Late night'")
    assert "Table Late night: Bo scores 250" in cli("register bo 5 1 3 4 1")
    cli("register bo 350"), cli("register bo 1,050"), cli("undo")
    for scores in "300 200", "50,100", "100 50", "100 + 1000":
        assert "could be several scores" in cli.refusal(f"register bo {scores}")
    first, second = (row["table"] for row in cli.json("tables"))
    assert (second, totals(cli)) == ("Late night", {"Bo": 600})
    assert f"Table {first}: removed Cy" in cli(f"remove Cy --table {first}")
    cli("remove --table 'late night'")
    assert re.search(rf"{first} +Yahtzee +open +Bo 17, Åsa 3", cli("tables"))


def test_a_finished_game_has_a_winner_and_high_scores(cli):
    with Scorekeeper() as keeper:
        for player, dice in ("Ann", "33555"), ("Bo", "12346"):
            card = keeper.new_card(player, "yatzy")
            for box in GAMES["yatzy"].boxes:
                card.register(box, dice=dice)
    assert "Ann won with 104." in cli("show")
    assert re.search(r"1 +Ann +104 +default .* typed", cli("highscores"))
    assert [(row["player"], row["total"]) for row in cli.json("highscores yatzy -n 1")] == [
        ("Ann", 104)
    ]


def test_house_rules_reach_those_who_join(cli):
    cli("new yahtzee Ann --no-bonus --joker free"), cli("join Bo")
    with Scorekeeper() as keeper:
        assert [(card.upper_bonus, card.joker) for card in keeper.cards()] == [(False, "free")] * 2


def test_score_starts_nothing(cli):
    assert cli("score greed 5 1 3 4 1") == "250\n"
    assert cli("score yatzy two pairs 33555") == "16\n"
    assert re.search(r"Full house +21\n", cli("score yatzy 33555"))
    assert cli.json("score yahtzee 12334")["small_straight"] == 30
    assert not os.path.exists(os.environ["SCORECARDS_DIR"])


def test_a_refusal_is_one_line_and_changes_nothing(cli, tmp_path):
    assert "no table yet" in cli.refusal("show")
    cli("new yatzy Ann --table t"), cli("register ann ones 3")
    (tmp_path / "file").touch()
    for line, cause in {
        "register ann ones 2": "already taken, with 3",
        "register ann twos 7": "it takes 0, 2, 4",
        "register ann twos -2": "whole number from 0",
        "register ann twos 2 2 2 2": "5 dice, not 4",
        "register ann chanse 20": "did you mean 'chance'",
        "register ann twos": "give dice or points",
        "register ann twos 2 --tabel t": "--table",
        "register anne twos 2": "did you mean 'Ann'",
        "register ann": "Missing argument",
        "new yatzi Bo": "did you mean 'yatzy'",
        "new yatzy Bo bo": "named twice",
        "new yatzy Bo ''": "empty",
        "new yatzy Bo --table T": "already a table",
        "join Bo ANN": "already at table",
        "show --table u": "no table 'u'",
        "show --table ''": "empty",
        "register ann twos 2 --table ''": "empty",
        "remove ann --table ''": "empty",
        "undo ann twos": "no score in twos",
        "remove": "name a player",
        "highscores greed": "no high scores",
        "shwo": "No such command",
        "correct ann twos 2": "no score in twos",
        "correct ann ones 7": "it takes 0, 1, 2",
        "correct ann ones": "dice or points",
        "correct ann ones 2 --turn 1": "by its box",
        "correct ann ones 2 --trun 1": "--turn",
        "rematch ann": "already at table",
        "rename bo Cy --everywhere": "bo has no card",
        "stats --since 1/2/2026": "give year, month and day",
        "stats --csv --json": "not both",
        "export --all --table t": "not both",
        f"new greed Bo --dir {tmp_path}/file/x": "cannot use",
        "show --dir ''": "name is empty",
        "register ann bonus 35": "adds bonuses by itself",
        "new yatzy Bo --joker free": "no joker rule",
        "play": "needs a terminal",
    }.items():
        assert cause in cli.refusal(line), line
    assert [
        (t["table"], t["standings"][0]["total"], len(t["standings"])) for t in cli.json("tables")
    ] == [("t", 3, 1)]


def test_names_print_as_typed_and_line_up(cli):
    cli("new yatzy '[bold]Bo' 山田太郎 :dog: --table '[/x]'")
    cli("register '[bold]bo' ones 3")
    sheet = cli("show")
    assert len({cell_len(line) for line in sheet.splitlines()[1:-2]}) == 1
    for output in sheet, cli("tables"):
        assert all(name in output for name in ("[bold]Bo", "山田太郎", ":dog:", "[/x]"))
    assert "[bold]Bo" in cli("history")


def test_colour_is_for_terminals_and_yields_to_no_color(cli):
    cli("new yatzy Ann")
    assert "\x1b" not in cli("show")
    assert "\x1b[36m" in cli("show", FORCE_COLOR="1", TERM="xterm")
    assert "\x1b[36m" not in cli("show", FORCE_COLOR="1", TERM="xterm", NO_COLOR="1")


def test_dir_may_come_before_or_after_the_command(cli, tmp_path):
    cli(f"--dir {tmp_path}/x new greed Ann")
    assert totals(cli, f"--dir {tmp_path}/x") == {"Ann": 0}
    assert cli.json("tables") == []


def test_commands_from_several_terminals_at_once(cli):
    in_threads(4, lambda n: cli(f"new greed Ann P{n}"))
    assert [len(table["standings"]) for table in cli.json("tables")] == [2] * 4
    in_threads(4, lambda _: [cli("register ann 50") for _ in range(3)])
    assert totals(cli)["Ann"] == 600


def test_of_commands_that_race_for_a_table_or_a_seat_one_wins_and_the_rest_leave_nothing(cli):
    for command in "new greed {0}1 {0}2 Bo --table t", "join {0}3 {0}4 Cy":
        ends = in_threads(6, lambda n, command=command: cli.run(command.format(f"P{n}-")))
        assert sorted(end.returncode for end in ends) == [0, 1, 1, 1, 1, 1]
    assert len(totals(cli)) == 6


def test_a_listing_that_leaves_a_card_out_ends_in_failure(cli, tmp_path):
    cli("new greed Ann Bo --table t")
    log = tmp_path / "cards" / "tables" / "t" / "bo.jsonl"
    log.write_text(log.read_text().replace("Bo", "Bob"))
    for command in "show", "history", "tables", "highscores":
        assert "left out" in cli.refusal(command)
    assert cli.run("join Cy").returncode == 0


def test_tree(cli, faults):
    assert "Nothing is running" in cli("tree")
    with Scorekeeper() as keeper:
        card = keeper.new_card("Ann", "greed")
        faults.kill(card)
        assert re.search(
            rf"ann@default +{card.pid} +running +1 +[\d.]+ MiB +killed by SIGKILL", cli("tree")
        )
        table = keeper.table().pid
        assert re.search(rf"─ @default +{table} +running", cli("tree"))
        shown = cli.json("tree")
        assert shown["supervisor"]["pid"] == keeper.supervisor_pid
        assert [[row["pid"] for row in shown[key]] for key in ("tables", "cards")] == [
            [table],
            [card.pid],
        ]


def test_check_and_repair(cli):
    with Scorekeeper() as keeper:
        card = keeper.new_card("Ann", "greed")
        for points in 50, 100, 200:
            card.register(points=points)
        keeper.new_card("Bo", "greed")
    assert "2, all sound" in cli("check")
    log = card.log_path
    log.write_text(damaged := log.read_text().replace('"points":100', '"points":900\x1b[2J'))
    checked = cli.run("check")
    assert checked.returncode == 1 and "ann.jsonl, line 4" in checked.stdout
    for command in "show", "history":
        shown = cli.run(command)
        assert shown.returncode == 1 and shown.stdout and "line 4" in shown.stderr
    assert "see scorecards repair" in cli.refusal("register ann 50")
    for answer in "n\n", "":
        declined = cli.run("repair", input=answer)
        assert declined.returncode == 1 and "lost: record 3\n" in declined.stdout
        assert "\x1b" not in declined.stdout and log.read_text() == damaged
    cli("repair", input="y\n")
    assert [copy.read_text() for copy in log.parent.glob("ann.damaged-*")] == [damaged]
    assert totals(cli) == {"Ann": 250, "Bo": 0}
    assert cli.json("check") == {"logs": 2, "damaged": [], "torn": []}


def test_version_help_and_completion(cli):
    assert cli("--version") == f"scorecards {version('scorecards')}\n"
    assert "scorecards new yahtzee" in cli("--help")
    assert "_SCORECARDS_COMPLETE" in cli("completion bash")
    cli("new yatzy Åsa Bo")
    for words, offer in (
        ("new yat", "yatzy"),
        ("register å", "Åsa"),
        ("correct bo fu", "full_house"),
        ("remat", "rematch"),
    ):
        place = str(len(words.split()))
        env = {"_SCORECARDS_COMPLETE": "bash_complete", "COMP_CWORD": place}
        assert cli("", COMP_WORDS=f"scorecards {words}", **env) == f"plain,{offer}\n"


@pytest.mark.parametrize("command", ["play", "watch"])
def test_without_textual_the_screens_say_how_to_get_it(monkeypatch, command):
    monkeypatch.setitem(__import__("sys").modules, "textual", None)
    result = CliRunner().invoke(scorecards, [command])
    assert result.exit_code == 1 and "scorecards[tui]" in result.output


@pytest.mark.parametrize("kills", [0, 100])
def test_the_demo_kills_and_checks(cli, kills):
    output = cli(f"demo --seed 1 --kills {kills} --seconds 0")
    rows = re.findall(r"(\d+) → (\d+) +[\d.]+ ms +\d+ → \d+  ok", output)
    assert len(rows) == kills and all(old != new for old, new in rows)
    assert f"{kills} kills, and all 8 totals match" in output and "\x1b" not in output
    for whom in r"\w+, \w+", r"table \w+":
        for when in "between calls", "during a call":
            assert not kills or re.search(f"{whom} +{when}", output)
    assert not kills or "all cards" in output


def test_a_seed_repeats_the_demo(cli):
    sheets = [cli(f"demo --seed {n} --kills 2 --seconds 0").partition("Yatzy at")[2] for n in "112"]
    assert sheets[0] == sheets[1] != sheets[2]


def test_the_demo_fails_if_a_score_is_doubled(monkeypatch):
    register = Table.register

    def stutter(table, *args, **kwargs):
        for _ in range(1 + (table.name == "greed")):
            register(table, *args, **kwargs)

    monkeypatch.setattr(Table, "register", stutter)
    result = CliRunner().invoke(scorecards, ["demo", "--seed=1", "--kills=0", "--seconds=0"])
    assert result.exit_code == 1 and "differ from the tally" in result.output


def test_commands_that_read_make_no_directory(cli, tmp_path):
    assert f"no table yet in {tmp_path}/cards" in cli.refusal("show")
    assert cli.json("tables") == cli.json("highscores") == []
    assert not (tmp_path / "cards").exists()


def test_repair_is_not_advised_for_a_newer_format_nor_for_a_name_that_reads_like_damage(cli):
    with Scorekeeper() as keeper:
        log = keeper.new_card("Ann", "greed").log_path
    assert "scorecards repair" not in cli.refusal("register 'bo.jsonl, line 3' 50")
    log.write_text('{"format":99}\n')
    refusal = cli.refusal("register ann 50 --table default")
    assert "format 99" in refusal and "scorecards repair" not in refusal


def test_a_score_never_slips_to_an_older_table_unannounced(cli, tmp_path):
    cli("new greed Ann --table old"), cli("new greed Ann --table new")
    log = tmp_path / "cards" / "tables" / "new" / "ann.jsonl"
    log.write_text(log.read_text().replace("Ann", "Anne"))
    assert "newest table is in doubt" in cli.refusal("register ann 50")
    assert "the card would be gone" in cli("repair --yes")
    assert "and with that the table" in cli("remove ann --table old")


def test_check_finds_a_copied_log_and_mentions_a_torn_one(cli, tmp_path):
    cli("new greed Ann --table t"), cli("register ann 50")
    log = tmp_path / "cards" / "tables" / "t" / "ann.jsonl"
    log.with_name("ann copy.jsonl").write_bytes(log.read_bytes())
    log.write_bytes(log.read_bytes()[:-20])
    checked = cli.run("check").stdout
    assert "copy, or belongs at t/ann.jsonl" in checked and "last line is torn" in checked
    assert cli.run("show").stdout.count("Ann is next") == 1


def test_a_terminal_that_cannot_show_a_name_gets_no_traceback(cli):
    assert "\\u5c71" in cli("new greed 山", PYTHONIOENCODING="ascii") + cli(
        "show", PYTHONIOENCODING="ascii"
    )
