"""What people call the boxes: in English, Swedish and German, in full or for short."""

import re
import unicodedata
from collections.abc import Collection

_NUMBERS = str.maketrans(
    dict(zip("123456", ["one", "two", "three", "four", "five", "six"], strict=True))
)
_ENGLISH = {
    "ones": "one, ace, aces",
    "twos": "two, deuces",
    "threes": "three",
    "fours": "four",
    "fives": "five",
    "sixes": "six, sixs",
    "one_pair": "pair, two of a kind",
    "two_pairs": "two pair",
    "three_of_a_kind": "three of kind, three kind, three oak",
    "four_of_a_kind": "four of kind, four kind, four oak",
    "small_straight": "sm straight, little straight, short straight",
    "large_straight": "lg straight, big straight, long straight",
    "yatzy": "yahtzee, five of a kind",
    "yahtzee": "yatzy, five of a kind",
}
_SWEDISH_AND_GERMAN = {
    "ones": "ettor, einser, einsen, 1or, 1er",
    "twos": "tvåor, zweier, zweien, 2or, 2er",
    "threes": "treor, dreier, dreien, 3or, 3er",
    "fours": "fyror, vierer, vieren, 4or, 4er",
    "fives": "femmor, fünfer, fuenfer, fünfen, 5or, 5er",
    "sixes": "sexor, sechser, sechsen, 6or, 6er",
    "one_pair": "par, ett par, 1 par, paar, ein paar, 1 paar",
    "two_pairs": "två par, 2 par, zwei paare, zwei paar, 2 paare",
    "three_of_a_kind": "tretal, triss, tre lika, dreier pasch, 3er pasch, drei gleiche, drilling",
    "four_of_a_kind": "fyrtal, fyra lika, vierer pasch, 4er pasch, vier gleiche, vierling",
    "small_straight": "liten stege, lilla stegen, liten straight, kleine straße",
    "large_straight": "stor stege, stora stegen, stor straight, große straße",
    "full_house": "kåk, fullt hus, volles haus",
    "chance": "chans",
    "yatzy": "kniffel",
    "yahtzee": "kniffel",
}


def squeeze(text: str) -> str:
    """What is left of a word without its case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text[:200]).casefold())


def boxes_called(typed: str, boxes: Collection[str]) -> list[str]:
    """Those that fit best: by a whole name, else a short form of their own, else of another."""
    wanted = squeeze(typed).translate(_NUMBERS)
    own = {box: [box.replace("_", " ")] for box in boxes}
    other = {
        box: f"{_ENGLISH.get(box, box)}, {_SWEDISH_AND_GERMAN.get(box, box)}".split(", ")
        for box in boxes
    }
    whole = [box for box in boxes if wanted in ("".join(_words(n)) for n in own[box] + other[box])]
    for names in () if whole or not wanted else (own, other):
        if short := [b for b in boxes if any(_is_short_for(wanted, _words(n)) for n in names[b])]:
            return short
    return whole


def _words(name: str) -> list[str]:
    return [squeeze(word).translate(_NUMBERS) for word in name.split()]


def _is_short_for(typed: str, words: list[str]) -> bool:
    """Whether it is the start of the name, or of some of its words in order, as "fh" is."""
    if "".join(words).startswith(typed):
        return True
    starts = ("|".join(word[:end] for end in range(len(word) + 1)) for word in words if word[2:])
    return bool(re.fullmatch("".join(f"(?:{start})" for start in starts), typed))
