from scorecards.screens.pad import Pad
from tests.scorecards.screens.driving import click_cell, drive, faces, row, sees


def test_a_whole_game_by_dice_and_by_points(scorekeeper, faults):
    table = scorekeeper.new_table("yahtzee", ["[b]Ann", "Bo"])
    ann, bo = table.cards()
    app = Pad(scorekeeper, table)

    async def script(pilot):
        await pilot.press(*"22-2 49", "enter")
        await sees(pilot, "from 1 to 6")
        await pilot.press("backspace", "4")
        await sees(pilot, "[b]Ann: 22244", "Enter writes 25 in full house")
        assert faces(app) == [2, 2, 2, 4, 4] and row(app, "Twos") == ["+6", "·"]
        faults.kill(ann)
        await pilot.press("enter", "7", "enter")
        await sees(pilot, "Bo: 7", "Points need a box")
        await pilot.press("down", "down", "enter")
        await sees(pilot, "No roll gives 7 in twos")
        await pilot.press("backspace", "8", "enter")
        assert (ann.sheet().scores, bo.sheet().scores) == ({"full_house": 25}, {"twos": 8})
        await pilot.press("down", *"11666", "enter")
        assert ann.sheet().scores["ones"] == 2  # The chosen box, though others give more.
        for card in [bo, ann] * 11:
            table.register(card.player, card.sheet().open[0], dice="12346")
        await sees(pilot, "round 13", "Bo: ▁")
        await pilot.press("up", "0", "enter")
        await sees(pilot, f"Ann won with {ann.total()}", "Press n")
        await pilot.press("u")
        await sees(pilot, "Took back 0 in yahtzee from Bo")
        await pilot.press(*"66666", "enter", "n")
        await sees(pilot, "Yahtzee for Bo, [b]Ann.", "Bo: ▁")

    drive(app, script)


def test_an_entry_stays_with_its_player_while_others_score_elsewhere(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo", "Cy"])
    app = Pad(scorekeeper, table)

    async def script(pilot):
        await pilot.press(*"666", "left")
        await sees(pilot, "Cy (Ann is next): 666")
        table.register("Ann", "ones", 3)
        await sees(pilot, "Cy (Bo is next): 666")
        await pilot.press(*"66", "enter", *"123")
        await sees(pilot, "Bo: 123")
        table.register("Bo", "twos", 6)
        await sees(pilot, "Ann: ▁", "replaced what you were typing")
        await pilot.press("down", *"45", "enter")  # The rest of Bo's dice are not Ann's points.
        await sees(pilot, "Ann: ▁", "Type the five dice")
        assert row(app, "Total") == ["3", "6", "50"]
        await pilot.press("tab", "1", "escape")
        await sees(pilot, "Ann: ▁")

    drive(app, script)


def test_a_whole_game_of_greed(scorekeeper):
    async def script(pilot):
        await pilot.press(*"250", "enter")
        await sees(pilot, "Ann scores 0.", "The 250 does not count")
        await pilot.press(*"325", "enter")
        await sees(pilot, "multiple of 50")
        await pilot.press("escape", *"3000", "enter", *"44433")
        await sees(pilot, "Last round", "Enter writes 400")
        await pilot.press("enter")
        await sees(pilot, "Bo won with 3000")

    drive(Pad(scorekeeper, scorekeeper.new_table("greed", ["Ann", "Bo"], target=3000)), script)


def test_a_plain_tally_takes_turns_too(scorekeeper):
    async def script(pilot):
        await pilot.press(*"50", "enter", *"11111", "enter", "0", "enter")
        assert row(pilot.app, "Total") == ["50", "1200"]

    drive(Pad(scorekeeper, scorekeeper.new_table("greed", ["Ann", "Bo"])), script)


def test_a_click_picks_the_player_too_and_x_or_a_dash_crosses_out(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo", "Cy"])

    async def script(pilot):
        await click_cell(pilot, "Sixes", "Cy")
        await pilot.press(*"18", "enter", "x", "enter")
        await sees(pilot, "Ann: x", "A cross needs a box")
        await pilot.press("up", "enter", "down", "-")
        await sees(pilot, "Enter writes 0 in ones")
        await click_cell(pilot, "Ones", "Bo")

    drive(Pad(scorekeeper, table), script)
    scores = [card.sheet().scores for card in table.cards()]
    assert scores == [{"yatzy": 0}, {"ones": 0}, {"sixes": 18}]
