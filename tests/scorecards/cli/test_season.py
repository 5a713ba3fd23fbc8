"""Statistics, dates and exports over many tables."""

import csv
from datetime import timedelta

from scorecards.bots.choosing import choose
from scorecards.frontend.view import look
from scorecards.games.results import day_of
from tests.scorecards.cli.conftest import fill


def play(keeper, winner, *losers, name=None):
    table = keeper.new_table("greed", [winner, *losers], name=name, target=1000)
    for player in winner, *losers:
        table.register(player, points=1000 if player == winner else 300)
    return table


def cells(text, **dialect):
    return list(csv.reader(text.removeprefix("\ufeff").splitlines(), **dialect))


def test_a_game_alone_is_no_win_and_a_bot_is_not_its_namesake(cli, keeper):
    play(keeper, "Kid"), play(keeper, "Kid"), play(keeper, "Mormor", "Kid")
    table = keeper.new_table("greed", ["Di"], bots=["easy"], rolled=True, target=1000)
    table.rename(table.cards()[1].player, "Mormor"), table.leave("Di")
    while (view := look(table)).up is not None:
        position = view.position(view.up)
        table.move_bot("Mormor", position, choose("easy", position))
    rows = [(r["player"], r["played"], r["wins"], r.get("bot")) for r in cli.json("stats")]
    assert rows[0] == ("Mormor", 1, 1, None)
    assert set(rows[1:]) == {("Kid", 3, 0, None), ("Mormor", 1, 0, True)}
    assert cli("stats").count("Mormor (bot)") == 1


def test_house_rules_give_no_mean(cli, keeper):
    fill(keeper.new_table("yatzy", ["Ann"], upper_bonus=False), "Ann")
    assert cli("stats").splitlines()[2].split() == ["Yatzy", "Ann", "1", "0"]
    assert cells(cli("stats --csv"))[1] == ["Yatzy", "Ann", "1", "0", "", "", "no"]


def test_the_season_has_dates(cli, keeper):
    day = day_of(play(keeper, "Ann", "Bo", name="one").seats())
    keeper.new_table("yatzy", ["Cy"], name="two")
    first = cli.json("tables")[0]
    assert (first["date"], first["state"]) == (str(day), "finished")
    assert str(day) in cli("tables").splitlines()[2]
    assert [row[:8] for row in cells(cli("export --all"))][1:3] == [
        [str(day), "one", "Greed", "Ann", "1000", "1", "yes", "finished"],
        [str(day), "one", "Greed", "Bo", "300", "2", "no", "finished"],
    ]
    assert len(cli.json(f"stats --since {day}")) == 2
    assert "No game since" in cli(f"stats --since {day + timedelta(1)}")


def test_two_spellings_are_remarked_on_and_joined(cli, keeper):
    play(keeper, "Åsa", "Bo"), play(keeper, "Bo", "Cy")
    remark = "Asa is new, but Åsa has played before"
    assert remark in cli("rematch Asa")
    cli("remove asa")
    assert remark in cli("join Asa")
    cli("remove asa")
    assert "scorecards rename Asa Åsa --everywhere" in cli("new greed Asa Bo --to 1000")
    cli("register asa 1000"), cli("register bo 50")
    assert "is new" not in cli("new yatzy Bo")
    assert "Asa is now Åsa, at all their tables" in cli("rename Asa Åsa --everywhere")
    first = cli.json("stats")[0]
    assert (first["player"], first["wins"]) == ("Åsa", 2)
    assert "both sat at table" in cli.refusal("rename Cy Bo --everywhere")


def test_no_export_holds_a_formula_when_split_at_semicolons(cli, keeper):
    play(keeper, "Ann;=1+1;", name="t;=2+2")
    for command in "export", "export --all", "stats --csv":
        lines = cells(cli(command), delimiter=";", quoting=csv.QUOTE_NONE)
        found = [cell for line in lines for cell in line]
        assert "'=1+1" in found and not any(cell.startswith("=") for cell in found)


def test_a_high_score_keeps_its_date_when_it_is_corrected(cli, keeper):
    fill(keeper.new_table("yatzy", ["Ann"]), "Ann")
    [before] = cli.json("highscores")
    cli("correct ann chance 22")
    assert cli.json("highscores") == [before | {"total": before["total"] + 1}]
