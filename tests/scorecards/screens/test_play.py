import pytest

from scorecards.screens.pad import Pad
from scorecards.screens.play import Play
from scorecards.screens.watch import Watch
from tests.scorecards.screens.driving import (
    click_cell,
    drive,
    faces,
    marked,
    play_elsewhere,
    row,
    screen,
    sees,
    until,
)


def test_a_whole_game_alone_among_kills(scorekeeper, script_dice, faults):
    rival = scorekeeper.new_card("Bo", "yatzy", table="old")
    for box in rival.sheet().open:
        rival.register(box, dice="12346")
    table = scorekeeper.new_table("yatzy", ["[bold]Ann"], rolled=True)
    [card] = table.cards()
    script_dice(card, "35162", "35354", "35355", *["66666"] * 14)
    app = Play(scorekeeper, table)

    async def script(pilot):
        await sees(pilot, "High score to beat: 32, by Bo.")
        await pilot.press("enter", "1", "n", "space")
        assert (faces(app), app.held) == ([3, 5, 1, 6, 2], set())
        await sees(pilot, "[bold]Ann: 2 rolls left")
        await pilot.press("1", "4", "4")
        await pilot.click("#die2")
        faults.kill(card)
        await pilot.press("space", "3", "4", "r", "space")
        assert faces(app) == [3, 5, 3, 5, 5]
        await sees(pilot, "No rolls are left", "+21", "Total")
        await pilot.press("enter")
        assert card.sheet().scores == {"full_house": 21}
        await pilot.press("u", "up", "enter")
        assert card.sheet().scores == {"large_straight": 0}
        faults.kill(scorekeeper)
        await pilot.press("space", "enter")
        play_elsewhere(table, [card.player] * 12)
        await sees(pilot, "round 15", "press space")
        await pilot.press("space", "enter", "space", "enter")
        await sees(pilot, "with 164", "A new high score: 164!")

    drive(app, script)
    assert scorekeeper.high_scores("yatzy")[0][:2] == ("[bold]Ann", 164)


def test_two_resume_with_the_held_dice_finish_and_have_a_rematch(scorekeeper, script_dice):
    table = scorekeeper.new_table("yahtzee", ["Ann", "Bo"], rolled=True)
    script_dice(table.card("Ann"), "66661")
    script_dice(table.card("Bo"), "12545", "55525")

    async def begin(pilot):
        await pilot.press("space", "enter", "space", "3", "5", "space", "q")

    async def resume(pilot):
        app = pilot.app
        assert (faces(app), marked(app, "held")) == ([5, 5, 5, 2, 5], [2, 4])
        await sees(pilot, "Bo: 1 roll left")
        await pilot.press("enter")
        play_elsewhere(table, ["Ann", "Bo"] * 11)
        await sees(pilot, "round 13", "Ann: press space")
        await pilot.press(*["space", "enter"] * 2)
        await sees(pilot, f"with {max(card.total() for card in table.cards())}.", "Press n")
        await pilot.press("n")
        await sees(pilot, "Bo: press space", "round 1")
        dice = app.table.roll("Bo")
        await until(pilot, lambda: tuple(faces(app)) == dice)

    drive(Play(scorekeeper, table), begin)
    drive(Play(scorekeeper, table), resume)
    assert table.status().finished and len(scorekeeper.tables()) == 2


def test_undo_gives_back_the_rolls_that_were_left_and_clicks_score(scorekeeper, script_dice):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo"], rolled=True)
    script_dice(table.card("Ann"), "11116")

    async def script(pilot):
        await pilot.press("space", "enter", "u")
        await sees(pilot, "Ann: 2 rolls left", "Took back 6 in sixes from Ann.")
        for _ in range(2):
            await click_cell(pilot, "Twos", "Bo")  # Not hers.
        for _ in range(2):
            await pilot.click("ScoreSheet", offset=(3, 1))
        await sees(pilot, "Ann scores 4 in ones.", "par +1")

    drive(Play(scorekeeper, table), script)


def test_the_game_goes_on_until_the_last_card_is_removed(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Cy", "Ann", "Bo", "Di"], rolled=True)
    app = Play(scorekeeper, table)

    async def script(pilot):
        assert len(row(app, "Total")) == 4
        await pilot.press("space")
        scorekeeper.remove(table.name, "Cy")
        await sees(pilot, "Ann: press space")
        table.leave("Ann")
        table.rename("Bo", "Bosse")
        await sees(pilot, "Bosse: press space")
        await pilot.press("space", "enter")
        await sees(pilot, "Di: press space")
        scorekeeper.remove(table.name)
        await until(pilot, lambda: app.return_value)

    drive(app, script)
    assert "removed" in str(app.return_value) or "no cards left" in str(app.return_value)


def test_a_player_who_joins_gets_turns_unless_their_scores_are_typed_in(scorekeeper):
    scorekeeper.new_card("Ann", "yatzy").roll()
    scorekeeper.new_card("Typist", "yatzy").register("ones", 3)
    table = scorekeeper.table()

    async def script(pilot):
        await pilot.press("enter", "space", "enter")
        await sees(pilot, "Ann: press space")
        table.join("Cy")
        await sees(pilot, "Cy: press space")
        await pilot.press("space", "enter", "u")
        assert [len(card.sheet().scores) for card in table.cards()] == [2, 1, 0]
        table.leave("Ann"), table.leave("Cy")
        await sees(pilot, "Waiting for Typist")

    drive(Play(scorekeeper, table), script)


def test_players_without_a_column_are_listed_until_there_is_room(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"], rolled=True)

    async def script(pilot):
        await sees(pilot, "0  Flo")
        await pilot.resize_terminal(120, 30)
        await until(pilot, lambda: len(row(pilot.app, "Total")) == 6)

    drive(Play(scorekeeper, table), script)


@pytest.mark.parametrize(
    ("kind", "game"), [(Play, "yatzy"), (Play, "greed"), (Pad, "yatzy"), (Watch, "yatzy")]
)
def test_a_small_terminal_is_told_the_size_and_takes_no_move(scorekeeper, kind, game):
    rules = {"game": game} | ({"target": 3000} if game == "greed" else {})
    table = scorekeeper.new_table(players=["Ann", "Bo"], **rules)
    app = Watch(scorekeeper) if kind is Watch else kind(scorekeeper, table)

    async def script(pilot):
        await sees(pilot, "needs {}×{}, and the terminal is 60×20".format(*kind.NEEDS))
        await pilot.press("space", *"12345", "enter")
        assert not table.card("Ann").history()
        await pilot.resize_terminal(*kind.NEEDS)
        await sees(pilot, "Total", "Ann", "Bo", "Quit")
        assert "terminal" not in screen(app)

    drive(app, script, size=(60, 20))


def test_a_new_table_is_offered_while_the_game_goes_on_and_may_be_of_another_game(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann"], rolled=True)
    app = Play(scorekeeper, table)

    async def script(pilot):
        scorekeeper.new_table("greed", ["Bo"], name="next", target=500, rolled=True)
        await sees(pilot, "new table, next: Greed to 500 for Bo")
        await pilot.press("space")
        await sees(pilot, "Ann: 2 rolls left", "Go there?", "Quit")
        await pilot.press("y")
        await sees(pilot, "Bo: press space to throw", "Bank")
        await pilot.press("space")

    drive(app, script)
    assert app.table.name == "next" and app.table.card("Bo").history()
