import shlex
from typing import NamedTuple

import pytest

from scorecards import ScorecardError
from scorecards.frontend.typed import check_newcomers, read_move, split_names, split_player
from scorecards.games import GAMES


class Player(NamedTuple):
    names: tuple[str, ...]


def seated(players):
    return [Player(tuple(names.split(">"))) for names in players.split("/")]


def read(players, line, game="yatzy"):
    player, move = split_player(
        shlex.split(line), seated(players), lambda _, text: read_move(text, GAMES[game])
    )
    return player.names[-1], *move


@pytest.mark.parametrize(
    ("typed", "box", "points", "dice"),
    [
        ("full house 22244", "full_house", None, (2, 2, 2, 4, 4)),
        ("4 of a kind 4 4 4 4 1", "four_of_a_kind", None, (4, 4, 4, 4, 1)),
        ("2 pairs 22", "two_pairs", 22, None),
        ("1s 3", "ones", 3, None),
        ("4 12", "fours", 12, None),
        ("4 0", "fours", 0, None),
        ("4 4-4-4-2-1", "fours", None, (4, 4, 4, 2, 1)),
        ("yatzy x", "yatzy", 0, None),
        ("liten stege -", "small_straight", 0, None),
        ("6 X", "sixes", 0, None),
        ("två par 22", "two_pairs", 22, None),
        ("große straße 20", "large_straight", 20, None),
        ("fh", "full_house", None, None),
    ],
)
def test_a_box_comes_before_dice_points_or_a_cross(typed, box, points, dice):
    assert read_move(typed, GAMES["yatzy"]) == (box, points, dice)


@pytest.mark.parametrize(
    ("typed", "points", "dice"),
    [
        ("2, 2, 2, 4, 4", None, (2, 2, 2, 4, 4)),
        ("11155", None, (1, 1, 1, 5, 5)),
        ("11150", 11150, None),
        ("1,050", 1050, None),
        ("0", 0, None),
        ("x", 0, None),
    ],
)
def test_greed_has_no_box(typed, points, dice):
    assert read_move(typed, GAMES["greed"]) == (None, points, dice)


@pytest.mark.parametrize(
    ("game", "typed", "said"),
    [
        ("yatzy", "4", "could be the box fours, or points"),
        ("yatzy", "1 2 3 4 5 6", "could be ones and five dice, or a die too many"),
        ("yatzy", "4 4 4 1 2", "needs a box"),
        ("yatzy", "4 4412", "needs a box"),
        ("yatzy", "412", "needs a box"),
        ("yatzy", "21 full house", "the box comes first: full house 21"),
        ("yatzy", "x", "needs a box"),
        ("yatzy", "straight 15", "could be small_straight or large_straight"),
        ("yatzy", "chance 2224", "5 dice, not 4"),
        ("greed", "4 12", "5 dice, not 3"),
        ("greed", "300 200", "several scores"),
        ("greed", "-50", "whole number from 0"),
    ],
)
def test_a_move_with_two_readings_or_none_is_refused(game, typed, said):
    with pytest.raises(ScorecardError, match=said):
        read_move(typed, GAMES[game])


@pytest.mark.parametrize(
    ("players", "line", "meant"),
    [
        ("Anna Maria/Bo", "anna maria ones 3", "Anna Maria"),
        ("Anna/Anna Maria", "anna maria ones 3", "Anna Maria"),
        ("Anna/Anna Maria", "anna ones 3", "Anna"),
        ("Åsa/Bo", "asa ones 3", "Åsa"),
        ("Åsa/Asa", "asa ones 3", "Asa"),
        ("Bob>Bo", "bob ones 3", "Bo"),
        ("Bo/Bo 1", "bo '1 3'", "Bo"),
        ("Bo/Bo 1", "'bo 1' 1 3", "Bo 1"),
        ("Bo/Bo 1", "bo 1 ones 3", "Bo 1"),
    ],
)
def test_a_name_is_taken_where_only_one_reading_fits(players, line, meant):
    assert read(players, line) == (meant, "ones", 3, None)


@pytest.mark.parametrize(
    ("players", "line", "game"),
    [
        ("Bo/Bo 4", "bo 4 12", "yatzy"),
        ("Anna/Anna L", "anna l straight 20", "yatzy"),
        ("Bo/Bo 2", "bo 2 350", "greed"),
        ("Åsa/Äsa", "asa ones 3", "yatzy"),
    ],
)
def test_words_that_fit_two_players_name_both(players, line, game):
    with pytest.raises(ScorecardError, match="could be " + ".* or ".join(players.split("/"))):
        read(players, line, game)


def test_an_unknown_name_is_left_to_the_table():
    assert split_player(["cy", "ones", "3"], seated("Bo"), lambda *_: None) is None


@pytest.mark.parametrize("line", ["A B C", "A,B,C", "A, B, C,", "A , B ,C", ",A,,B C", "'A, B' C"])
def test_every_comma_parts_two_names(line):
    assert split_names(shlex.split(line)) == ["A", "B", "C"]


def test_a_space_in_a_list_with_commas_has_two_readings():
    with pytest.raises(ScorecardError, match="'Anna Maria' could be one player or two"):
        split_names(["Anna", "Maria,", "Bo"])
    assert split_names(["Cy,", "Anna Maria", "Bo"]) == ["Cy", "Anna Maria", "Bo"]


@pytest.mark.parametrize("known", ["Ann Bob", "Ann,Bob"])
def test_newcomers_who_together_spell_a_known_name_are_refused(known):
    with pytest.raises(ScorecardError, match=f"could be {known}, or 2 players"):
        check_newcomers(["Cy", "ann", "bob"], seated(known))
    check_newcomers(["Ann", "Cy", "Bob"], seated(known))
