import threading

from scorecards import ScorecardError, coach
from scorecards.screens.pad import Pad
from scorecards.screens.play import Play
from tests.scorecards.screens.driving import drive, marked, screen, sees


def hinted(table):
    return [seat.hinted for seat in table.seats()]


def test_a_hint_sets_the_move_up_and_marks_only_that_card(scorekeeper, script_dice):
    table = scorekeeper.new_table("yahtzee", ["Ann", "Bo"], joker="free", rolled=True)
    script_dice(table.card("Ann"), "61616", "66666")
    app = Play(scorekeeper, table)

    async def script(pilot):
        await pilot.press("h")
        await sees(pilot, "Roll first")
        assert hinted(table) == [False, False]
        await pilot.press("space", "h", "enter")
        await sees(pilot, "A hint marks Ann's game")
        await pilot.press("n")
        assert "Hint:" not in screen(app) and hinted(table) == [False, False]
        await pilot.press("h", "y")
        await sees(pilot, "Hint: hold 6 6 6", "265.1")
        assert marked(app, "held") == [0, 2, 4] and hinted(table) == [True, False]
        await pilot.press("space")
        assert "Hint:" not in screen(app)
        await pilot.press("up", "h", "enter")
        await sees(pilot, "Ann scores 50 in yahtzee")

    drive(app, script)


def test_the_pad_advises_for_any_number_of_rolls_left(scorekeeper):
    table = scorekeeper.new_table("yahtzee", ["Ann", "Bo"], joker="free")

    async def script(pilot):
        await pilot.press(*"1666", "h")
        await sees(pilot, "Type the five dice first")
        assert hinted(table) == [False, False]
        await pilot.press("6", "h", "y")
        await sees(pilot, "2: hold 6 6 6 6", "1: hold 6 6 6 6", "0: score sixes")
        await pilot.press("right")
        assert "Hint," not in screen(pilot.app)
        await pilot.press("left", "h", "enter")
        await sees(pilot, "Ann scores")
        assert "Hint," not in screen(pilot.app) and hinted(table) == [True, False]

    drive(Pad(scorekeeper, table), script)


def test_whoever_scores_the_hinted_dice_is_marked_too(scorekeeper):
    table = scorekeeper.new_table("yahtzee", ["Ann", "Bo", "Cy"], joker="free")

    async def script(pilot):
        await pilot.press(*"16666", "right", "h", "y")
        await sees(pilot, "Hint, by the rolls left")
        await pilot.press("left")
        await sees(pilot, "marks Ann's game too")
        assert hinted(table) == [False, True, False]
        await pilot.press("enter", "right", *"16666", "enter")
        await sees(pilot, "Cy scores")

    drive(Pad(scorekeeper, table), script)
    assert hinted(table) == [True, True, False]


def test_the_pad_says_when_to_bank_in_greed(scorekeeper):
    async def script(pilot):
        await pilot.press("h")
        await sees(pilot, "1: bank 300 or more", "5: bank")

    drive(Pad(scorekeeper, scorekeeper.new_table("greed", ["Ann"], target=3000)), script)


def test_play_goes_on_while_the_coach_gets_ready_or_cannot(scorekeeper, monkeypatch):
    table, may_fail = scorekeeper.new_table("yatzy", ["Ann"], rolled=True), threading.Event()

    def prepare(card, progress):
        progress(0.25)
        may_fail.wait(30)
        raise ScorecardError("the coach needs NumPy")

    async def script(pilot):
        await pilot.press("space", "h", "y")
        await sees(pilot, "getting ready: 25%")
        await pilot.press("space")
        await sees(pilot, "1 roll left")
        may_fail.set()
        await sees(pilot, "The coach needs NumPy.")

    monkeypatch.setattr(coach, "prepare", prepare)
    drive(Play(scorekeeper, table), script)
    assert hinted(table) == [False]


def test_an_undo_after_the_review_counts_as_a_hint(scorekeeper):
    table = scorekeeper.new_table("yahtzee", ["Ann"], rolled=True)
    card = table.card("Ann")
    while not card.sheet().finished:
        card.roll(), card.register(next(iter(card.options())))
    average, luck, mistakes, total, _ = coach.breakdown(card).rounded(1)
    assert sum(round(part * 10) for part in (average, luck, mistakes)) == total * 10

    async def script(pilot):
        await sees(pilot, "is best play's average")
        assert hinted(table) == [False]

    drive(Play(scorekeeper, table), script)
    table.undo()
    assert hinted(table) == [True]
