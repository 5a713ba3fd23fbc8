import re

import pytest

from scorecards import Scorekeeper


def test_advise_lists_the_best_moves_and_their_costs(cli):
    cli("new yahtzee 'Anna Maria' Anna --joker free --table cabin")
    cli("new greed Bo")
    lines = cli("advise anna maria 1 1 3 4 6 --rolls-left 1 -t cabin").splitlines()
    assert len(lines) == 2 + 5
    assert lines[2].split() == ["hold", "3", "4", "245.17", "0.00"]
    moves = cli.json("advise anna 1-6-6-6-6 --rolls-left 0 -t cabin")
    assert (len(moves), moves[0]["category"], moves[0]["hold"]) == (13, "sixes", None)
    assert moves[1]["cost"] == moves[0]["expected"] - moves[1]["expected"]
    assert len(cli.json("advise anna 16666 --limit 2 -t cabin")) == 2


def test_what_the_coach_cannot_do_is_one_line(cli):
    cli("new yahtzee Ann")
    cli("register ann ones 3")
    assert "5 dice" in cli.refusal("advise ann 1234")
    assert "give the dice" in cli.refusal("advise ann")
    assert "0 to 2" in cli.refusal("advise ann 12345 --rolls-left 3")
    assert "typed in" in cli.refusal("review ann")
    assert "scorecards play" in cli.refusal("review")
    cli("new greed Bo")
    assert "greed" in cli.refusal("advise bo 12345")


def test_a_review_adds_up_and_shows_the_three_costliest_decisions(cli):
    with Scorekeeper() as keeper:
        ann, bo, cy = keeper.new_table("yahtzee", ["Ann", "Bo", "Cy"]).cards()
        bo.roll()
        while not ann.sheet().finished:
            ann.roll()
            ann.register(ann.advice(rolls_left=0)[-1].category)
        cy.register("ones", 3)
        final = ann.total()

    first, second = cli.json("review")
    assert (first["finished"], first["total"], second["finished"]) == (True, final, False)
    assert first["average"] + first["luck"] + first["mistakes"] == pytest.approx(final)
    assert first["costliest"] == sorted(first["decisions"], key=lambda d: -d["lost"])[:3]
    average, luck, mistakes, total, *costs = map(float, re.findall(r"\S+\.\d\d", cli("review ann")))
    assert average + luck + mistakes == pytest.approx(total) and len(costs) == 3
    assert re.search("Expected total.*No mistakes", cli("review bo"), re.S)
    assert cli.json("advise bo")[0]["expected"] == second["total"]

    with Scorekeeper() as keeper:  # The review has told the best box for the last dice.
        assert not keeper.high_scores("yahtzee")[0].hinted
        keeper.table().undo("Ann")
        keeper.table().register("Ann", keeper.table().card("Ann").advice(rolls_left=0)[0].category)
        assert keeper.high_scores("yahtzee")[0].hinted


def test_a_terminal_shows_progress_for_the_first_build_only(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    cli("new yahtzee Ann --no-bonus")
    assert re.search(b"Solving the game.*100%", cli.shown_on_stderr("advise ann 12345 --json"))
    assert cli.shown_on_stderr("advise ann 12345 --json") == b""
