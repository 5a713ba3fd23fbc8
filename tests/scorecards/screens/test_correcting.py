"""Typing over a filled cell of the pad."""

from scorecards.screens.pad import Pad
from tests.scorecards.screens.driving import click_cell, drive, row, screen, sees


def test_a_filled_cell_is_corrected_only_when_it_is_chosen(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo", "Cy"])
    for player in "Ann", "Bo", "Cy":
        table.register(player, "ones", 3)
    table.register("Bo", "twos", 4)
    table.leave("Cy")
    app = Pad(scorekeeper, table)

    async def script(pilot):
        await pilot.press("down", "2")
        await sees(pilot, "Enter writes 2 in twos")
        await pilot.press("right")  # Bo's twos are filled, and what is typed was a new score.
        await sees(pilot, "Bo (Ann is next): 2", "Type the five dice")
        await pilot.press("escape", "down", "up", "left", *"11112")
        await sees(pilot, "Enter replaces Cy's 3 in ones with 4.")
        await pilot.press("enter")
        await sees(pilot, "Cy has 4 in ones, not 3.", "Ann: ▁")
        await click_cell(pilot, "Twos", "Bo")
        await pilot.press("7", "enter")
        await sees(pilot, "No roll gives 7 in twos")
        await pilot.press("x", "enter")
        assert (row(app, "Ones"), row(app, "Twos")) == (["3", "3", "4"], ["·", "0", "·"])
        await click_cell(pilot, "Ones", "Bo")
        await pilot.press("1")
        table.correct("Bo", "ones", 2)
        await sees(pilot, "replaced what you were typing")
        await pilot.press("enter")
        assert row(app, "Total") == ["3", "2", "4"]

    drive(app, script)


def test_a_turn_of_a_finished_game_of_greed_changes_the_winner(scorekeeper):
    table = scorekeeper.new_table("greed", ["Ann", "Bo"], target=1000)
    for player, points in ("Ann", 250), ("Bo", 400), ("Ann", 1000), ("Bo", 500):
        table.register(player, points=points)

    async def script(pilot):
        await pilot.press("5", "enter", "up", "up")
        await sees(pilot, "replace Ann's 250 in turn 1")
        await pilot.press("right", *"600")
        await sees(pilot, "Enter replaces Bo's 400 in turn 1 with 600.")
        await pilot.press("enter")
        await sees(pilot, "Bo won with 1100")

    drive(Pad(scorekeeper, table), script)


def test_a_long_tally_scrolls_to_the_chosen_turn(scorekeeper):
    card = scorekeeper.new_card("Ann", "greed")
    for _ in range(20):
        card.register(points=50)

    async def script(pilot):
        assert "Turn 1 " not in screen(pilot.app)
        await click_cell(pilot, "Turn 2", "Ann")
        await pilot.press("up", *"11123")
        await sees(pilot, "›Turn 1 ", "Total", "Ann's 50 in turn 1 with 1000")
        await pilot.press("enter")

    drive(Pad(scorekeeper, scorekeeper.table()), script)
    assert card.turns() == [1000] + [50] * 19
