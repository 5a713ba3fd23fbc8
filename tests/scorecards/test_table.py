"""Tables: seats, turns, the end of a game, and Greed as a whole game."""

import os
import shutil
from pathlib import Path

import pytest

from scorecards import AlreadyTaken, CardExists, InvalidScore, ScorecardError, UnknownCard
from scorecards.frontend.rows import rows
from scorecards.frontend.view import look
from scorecards.games import GAMES
from supervisor import logs
from tests.cases import around_the_commit
from tests.helpers import in_threads
from tests.scorecards.playing import fill, play


@pytest.fixture
def table(scorekeeper):
    return scorekeeper.new_table("yatzy", ["Åsa", "Bo", "Cy"], name="cabin")


@pytest.fixture
def greed(scorekeeper):
    return scorekeeper.new_table("greed", ["Ann", "Bob"], target=3000)


def test_turns_go_round_and_a_score_out_of_turn_is_allowed(table):
    assert table.status() == (1, "Åsa", False, ())
    seen = []
    for player in "åsa", "Cy", "Bo", "asa":
        table.register(player, "ones" if player != "asa" else "twos", 0)
        seen.append(table.status()[:2])
    assert seen == [(1, "Bo"), (1, "Bo"), (2, "Åsa"), (2, "Bo")]
    assert (table.undo().category, table.status().next) == ("twos", "Åsa")


def test_one_who_leaves_cannot_win_or_hold_up_the_end_and_may_come_back(table):
    table.register("Cy", "yatzy", 50), table.register("Cy", "chance", 30), table.leave("cy")
    with pytest.raises(ScorecardError, match="Cy has left"):
        table.register("Cy", "ones", 1)
    assert table.join("Cy").total() == 80
    with pytest.raises(CardExists):
        table.join("Cy")
    table.leave("Cy"), fill(table, "Åsa", "12346"), fill(table, "Bo", "12346")
    assert table.status() == (15, None, True, ("Åsa", "Bo"))


def test_a_winner_who_goes_home_has_still_won_and_misses_the_rematch(scorekeeper, table):
    fill(table, "Åsa"), fill(table, "Bo", "12346"), table.leave("Cy"), table.leave("Åsa")
    assert table.status().winners == ("Åsa",)
    assert scorekeeper.stats() == [("Åsa", "yatzy", 1, 1, 104, 104), ("Bo", "yatzy", 1, 0, 32, 32)]
    assert [card.player for card in table.rematch().cards()] == ["Bo"]


def test_a_rematch_has_the_same_rules_and_the_next_seat_begins(scorekeeper):
    first = scorekeeper.new_table("yahtzee", ["A", "B", "C"], upper_bonus=False, joker="free")
    cards = (second := first.rematch()).cards()
    assert [(c.player, c.upper_bonus, c.joker) for c in cards] == [
        (p, False, "free") for p in "BCA"
    ]
    assert (second.name, scorekeeper.table().name) == (f"{first.name}-2",) * 2


@around_the_commit
def test_a_renamed_player_keeps_all_and_both_names_are_taken(
    scorekeeper, table, faults, crash_point
):
    old = table.card("Bo")
    old.register("ones", 3)
    with faults.crash_at(old, crash_point):
        table.rename("bo", "Bob")
    assert [card.player for card in table.cards()] == ["Åsa", "Bob", "Cy"]
    assert (old.register("twos", 2), len(scorekeeper.card("bob", table="cabin").history())) == (
        2,
        2,
    )
    for name in "Bo", "Bob":
        for take in table.join, lambda name: table.rename("Cy", name):
            with pytest.raises(CardExists):
                take(name)
        with pytest.raises(CardExists):
            scorekeeper.new_card(name, "yatzy", table="cabin")
    assert scorekeeper.standings("cabin")[0].player == "Bob"


@pytest.mark.parametrize("step", range(4))
def test_a_table_is_made_whole_or_not_at_all(scorekeeper, run, step):
    source = """
        import itertools, os, sys
        from scorecards import Scorekeeper
        from supervisor import logs
        steps = itertools.count()
        def dying(action):
            return lambda *a: os._exit(0) if next(steps) == int(sys.argv[2]) else action(*a)
        logs.create, logs.move = dying(logs.create), dying(logs.move)
        Scorekeeper(sys.argv[1]).new_table("yatzy", ["A", "B", "C"], name="t")
    """
    run(source, scorekeeper.directory, step)
    assert scorekeeper.tables() == []
    assert len(scorekeeper.new_table("yatzy", ["D"], name="t").cards()) == 1


def test_programs_that_make_tables_at_once_get_one_each(scorekeeper):
    tables = in_threads(4, lambda n: scorekeeper.new_table("greed", [f"p{n}", "q"]))
    assert [[c.player for c in table.cards()] for table in tables] == [
        [f"p{n}", "q"] for n in range(4)
    ]


def test_a_rolled_game_does_not_displace_one_with_real_dice(scorekeeper, table):
    solo = scorekeeper.new_table("yahtzee", ["Åsa", "Di"], rolled=True)
    assert scorekeeper.table().name == "cabin"
    with pytest.raises(UnknownCard, match=f"has one at table '{solo.name}'"):
        table.card("di")
    for player in "Åsa", "Bo", "Cy":
        table.leave(player)
    assert scorekeeper.table().name == solo.name


def test_a_name_without_its_accents_is_refused_where_two_fit(scorekeeper):
    table = scorekeeper.new_table("greed", ["Åsa", "Äsa"])
    with pytest.raises(UnknownCard, match="could be Åsa or Äsa"):
        table.card("asa")


def test_what_was_removed_is_restored_unless_its_name_is_taken(scorekeeper, table):
    table.register("Bo", "ones", 3), table.rename("Bo", "Bob")
    scorekeeper.remove("cabin", "bob"), scorekeeper.remove("cabin")
    assert [card.player for card in scorekeeper.restore()] == ["Åsa", "Cy"]
    table.join("Bob")
    with pytest.raises(CardExists):
        scorekeeper.restore("cabin", "bo")
    table.rename("Bob", "Di"), shutil.rmtree(scorekeeper.remove("cabin", "Di").parent)
    assert scorekeeper.restore(player="Bob")[0].total() == 3
    assert [card.player for card in table.cards()] == ["Åsa", "Bob", "Cy"]


def test_removals_are_restored_newest_first_whatever_their_folders_times(scorekeeper):
    players = [f"p{number}" for number in range(12)]
    scorekeeper.new_table("greed", players, name="hall")
    for player in players[1:]:
        os.utime(scorekeeper.remove("hall", player).parents[1], (0, 0))
    assert [scorekeeper.restore()[0].player for _ in players[1:]] == players[:0:-1]


def test_the_first_releases_removals_are_restored_by_their_times_after_later_ones(scorekeeper):
    scorekeeper.new_table("greed", ["ann", "bo", "cy", "di"], name="hall")
    for time, (player, name) in enumerate({"bo": "f00000", "cy": "123456"}.items()):
        folder = scorekeeper.remove("hall", player).parents[1]
        os.utime(folder.rename(folder.with_name(f"2099-01-01-120000-{name}")), (time, time))
    scorekeeper.remove("hall", "di")
    assert [scorekeeper.restore()[0].player for _ in range(3)] == ["di", "cy", "bo"]


def test_a_table_of_the_first_release_is_a_table(open_scorekeeper, tmp_path):
    shutil.copytree(Path(__file__).parent / "data" / "format-1", tmp_path / "old")
    keeper = open_scorekeeper(tmp_path / "old")
    table = keeper.table(keeper.card("cy").table)
    table.rename("cy", "Cyd")
    assert table.status().next == table.rematch().status().next == "Cyd"


def test_greed_has_getting_in_and_a_last_round(scorekeeper, greed):
    assert [greed.register("Ann", points=250), greed.register("Bob", points=3000)] == [0, 3000]
    assert greed.status() == (2, "Ann", False, ())
    with pytest.raises(ScorecardError, match="last turn"):
        greed.register("Bob", points=50)
    assert greed.register("Ann", dice="44423") == 400
    assert greed.status() == (2, None, True, ("Bob",))
    with pytest.raises(ScorecardError, match="is over"):
        greed.register("Ann", points=50)
    assert [row.values for row in rows(look(greed))] == [
        [0, 3000],
        [400, None],
        [400, 3000],
    ]
    assert all(row.finished for row in scorekeeper.standings(greed.name))
    greed.undo(), greed.register("Ann", points=3000)
    assert greed.status().winners == ("Ann", "Bob")


def test_a_greed_turn_sets_dice_aside_until_it_is_banked_or_lost(greed, script_dice, faults):
    ann = greed.card("Ann")
    script_dice(ann, "22223", "15111", "53466", "23461", "12346")
    assert (ann.roll(), ann.turn()[1:]) == ((2, 2, 2, 2, 3), ((2, 2, 2), 200, 2))
    assert (ann.roll(), ann.turn()[1:]) == ((1, 5), ((1, 5), 350, 5))
    assert (ann.register(), ann.undo().points, ann.turn().at_stake) == (350, 350, 350)
    ann.roll()
    assert (ann.roll(), ann.turn().at_stake, ann.turns()) == ((2, 3, 4, 6), 0, [0])
    with pytest.raises(ScorecardError, match="cannot be undone"):
        ann.undo()
    assert (ann.roll(), ann.register(), ann.total()) == ((1, 2, 3, 4, 6), 0, 0)
    faults.assert_replays(ann)


@around_the_commit
def test_a_kill_buys_no_other_throw(greed, faults, crash_point):
    with faults.crash_at(ann := greed.card("Ann"), crash_point):
        dice = ann.roll()
    assert [entry.dice for entry in ann.history() if entry.action == "rolled"] == [dice]


def test_an_undo_gives_back_the_rolls_that_were_left_and_the_held_dice(scorekeeper, script_dice):
    card = scorekeeper.new_card("ann", "yatzy")
    script_dice(card, "66123", "66645")
    card.roll(), card.roll("66"), card.register("sixes"), card.undo()
    assert (card.sheet().rolls_left, card.turn()[:2]) == (1, ((6, 6, 6, 4, 5), (6, 6)))


def test_a_second_yahtzee_is_pointed_to_its_box_and_its_bonus(scorekeeper):
    card = scorekeeper.new_card("ann", "yahtzee")
    card.register("yahtzee", 50)
    with pytest.raises(AlreadyTaken, match="goes in fours, and earns a bonus of 100"):
        card.register("yahtzee", dice="44444")


def test_the_sheet_shows_par_and_an_upper_sum_that_missed(table):
    def upper():
        return [row.cells[1] for row in rows(look(table))[6:8]]

    card = table.card("Bo")
    card.register("sixes", 24)
    assert upper() == ["24/63", "par +6"]
    for box, points in ("ones", 0), ("twos", 0), ("threes", 0), ("fours", 4), ("fives", 20):
        card.register(box, points)
    assert upper() == ["48/63", "0"]


@pytest.mark.parametrize(
    ("box", "spellings"),
    [
        ("full_house", ["fh", "kåk", "KAK", "full", "house"]),
        ("large_straight", ["large", "ls", "große straße", "grosse strasse", "stor stege"]),
        ("small_straight", ["ss", "liten stege", "sm str", "liten"]),
        ("ones", ["ettor", "einser", "1", "1s"]),
        ("two_pairs", ["två par", "2p"]),
        ("three_of_a_kind", ["dreierpasch", "3k", "triss", "three of a"]),
    ],
)
def test_a_box_has_many_names(box, spellings):
    assert {GAMES["yatzy"].find_box(name) for name in spellings} == {box}


@pytest.mark.parametrize("name", ["straight", "fou", "t"])
def test_a_short_form_that_fits_two_boxes_is_refused(name):
    with pytest.raises(InvalidScore, match="could be .* or "):
        GAMES["yatzy"].find_box(name)


@pytest.mark.parametrize(
    ("game", "players", "rules", "said"),
    [
        ("yatzy", "Ann", {}, "a list of names"),
        ("yatzy", [], {}, "name a player"),
        ("yatzy", ["Ann", "ann"], {}, "named twice"),
        ("yatzy", ["Ann"], {"target": 3000}, "not played to a target"),
        ("greed", ["Ann"], {"target": 0}, "whole number"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_made(scorekeeper, game, players, rules, said):
    with pytest.raises(ScorecardError, match=said):
        scorekeeper.new_table(game, players, **rules)
    assert logs.find(scorekeeper.directory) == []


@pytest.mark.parametrize(
    ("moves", "due", "winners"),
    [
        ("Ann 400, Bob 3000, Bob undo, Ann undo, Ann 450, Bob 3050", "Ann", ()),
        ("Ann 400, Ann 3000, Ann undo, Bob 3000, Ann 700", None, ("Bob",)),
        ("Bob 400, Ann 400, Bob undo, Bob 3000", None, ("Bob",)),
        ("Ann 3000, Bob 300, Ann leave, Bob undo, Bob 350", None, ("Ann",)),
        ("Ann 2000, Ann leave, Bob 3000", None, ("Bob",)),
    ],
)
def test_a_correction_keeps_the_last_round_and_the_winner(greed, moves, due, winners):
    play(greed, moves)
    assert (greed.status().next, greed.status().winners) == (due, winners)


@pytest.mark.parametrize("moves", ["Ann 400, Bob 3000", "Ann 3000, Bob 300"])
def test_in_the_last_round_scores_are_undone_newest_first(greed, moves):
    play(greed, moves)
    with pytest.raises(ScorecardError, match="Bob's is last"):
        greed.undo("Ann")
    play(greed, "Bob undo, Ann undo")
    assert greed.status()[:2] == (1, "Ann")


def test_no_undo_gives_dice_back_once_a_later_players_are_seen(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo"], rolled=True)
    table.roll("Ann"), table.register("Ann", "chance"), table.roll("Bo")
    for _ in "Bo is rolling", "Bo has scored":
        with pytest.raises(ScorecardError, match="too late"):
            table.undo("Ann")
        if table.card("Bo").sheet().dice:
            table.register("Bo", "chance")
    assert table.undo("Bo").category == "chance"


def test_two_who_ask_for_a_rematch_get_the_same(table):
    first = table.rematch()
    assert table.rematch().name == first.name != first.rematch().name


@pytest.mark.parametrize("player", ["Bo", None])
def test_a_removal_is_restored_by_a_swap_when_its_name_is_taken(scorekeeper, table, player):
    table.register("Bo", "chance", 22)
    scorekeeper.remove("cabin", player)
    table.join("Bo") if player else scorekeeper.new_table("yatzy", ["Bo"], name="cabin")
    table.register("Bo", "chance", 7)
    with pytest.raises(CardExists, match="swap"):
        scorekeeper.restore()
    for total in 22, 7:
        scorekeeper.restore(swap=True)
        assert table.card("Bo").total() == total


def test_the_dice_of_one_who_left_in_mid_turn_hold_up_no_undo(scorekeeper):
    table = scorekeeper.new_table("yatzy", ["Ann", "Bo"], rolled=True)
    table.roll("Ann"), table.leave("Ann"), table.roll("Bo"), table.register("Bo", "chance")
    assert table.undo().category == "chance"
