from scorecards.screens.play import Play
from tests.scorecards.screens.driving import drive, faces, marked, row, screen, sees


def test_a_whole_game(scorekeeper, script_dice, faults):
    table = scorekeeper.new_table("greed", ["Ann", "Bo"], target=1000, rolled=True)
    script_dice(table.card("Ann"), "21346", "44423", "15222", "23466", "22215")
    script_dice(table.card("Bo"), "23561", "23422", "11123")
    app = Play(scorekeeper, table)

    async def script(pilot):
        await pilot.press("enter", "space")
        await sees(pilot, "Ann: 100 at stake", "Throw 4 dice", "it counts 0", "Bank (counts 0)")
        assert marked(app, "held") == [1]
        await pilot.press("enter")
        await sees(pilot, "Ann scores 0.", "The 100 does not count")
        await pilot.press("space", "space")
        await sees(pilot, "Bo threw 2-3-4: no score", "Bo lost 150", "Ann: press space")
        assert (faces(app), marked(app, "lost")) == ([5, 1, 2, 3, 4], [2, 3, 4])
        await pilot.press("u")
        await sees(pilot, "scored nothing", "Bo threw 2-3-4")
        faults.kill(table.card("Ann"))
        await pilot.press("space", "space", "b", "u")
        await sees(pilot, "Ann: 550 at stake", "Bank, or throw all five again")
        assert "counts 0" not in screen(app) and "Bank" in screen(app).splitlines()[-1]
        assert (faces(app), marked(app, "held")) == ([4, 4, 4, 1, 5], [0, 1, 2, 3, 4])
        await pilot.press("b", "space", "enter")
        await sees(pilot, "Last round: Bo leads with 1000")
        await pilot.press("space", "space")
        await sees(pilot, "Bo won with 1000", "Press n")
        assert faces(app) == [2, 3, 4, 6, 6] and row(app, "Total") == ["550", "1000"]
        await pilot.press("n")
        await sees(pilot, "Greed to 1000, round 1", "Bo: press space")

    drive(app, script)


def test_a_lost_throw_is_still_there_on_resume(scorekeeper, script_dice):
    table = scorekeeper.new_table("greed", ["Ann"], target=3000, rolled=True)
    script_dice(table.card("Ann"), *["23466"] * 30)
    for _ in range(30):
        table.roll("Ann")

    async def script(pilot):
        await sees(pilot, "Ann threw 2-3-4-6-6", "Turn 30", "Total")

    drive(Play(scorekeeper, table), script)


def test_the_same_throw_twice_raises_the_stake(scorekeeper, script_dice):
    table = scorekeeper.new_table("greed", ["Ann"], target=3000, rolled=True)
    script_dice(table.card("Ann"), "22255", "22255")

    async def script(pilot):
        await pilot.press("space", "space")
        await sees(pilot, "600 at stake")

    drive(Play(scorekeeper, table), script)
