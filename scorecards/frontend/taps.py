"""What a phone asks for. A tap may come late, twice, or from two phones, and it counts once.

Each names the table that the phone showed and, for a move, how far that player had come.
"""

from contextlib import suppress
from hashlib import blake2b
from typing import Annotated, NamedTuple

import msgspec

from scorecards.errors import MovedOn, ScorecardError, UnknownCard
from scorecards.frontend import forms, moves, wording
from scorecards.frontend.resuming import TARGET
from scorecards.frontend.typed import Move
from scorecards.frontend.view import View, look
from scorecards.games import GAMES, find_game, names
from scorecards.games.dice import read_dice, read_points
from scorecards.games.greed_card import made_in
from scorecards.games.sheet import Event
from scorecards.keeper import Scorekeeper
from scorecards.table import Table
from supervisor import logs
from supervisor.calls import once
from supervisor.errors import KeyReused

MAX_PLAYERS = 24

Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]


class Done(NamedTuple):
    news: str
    table: str | None = None  # A new one, for the phone to go to.
    seat: str | None = None  # A player who is now this phone's.
    moves: int = 0  # A view shows this move once its card has so many.


class Tap(msgspec.Struct, tag_field="do", tag=str.lower):
    key: Annotated[str, msgspec.Meta(min_length=8, max_length=100)]


class New(Tap):
    game: str
    players: list[str]
    rolled: bool = False
    bots: list[str] = []
    target: str = ""
    upper_bonus: bool = True
    joker: str = "forced"


class AtTable(Tap):
    table: str
    since: str  # It tells this table from another of its name.
    follows: bool  # The phone showed whichever table was in play.
    by: str | None  # Whose phone it is.


class Rematch(AtTable):
    pass


class End(AtTable):
    pass


class Join(AtTable):
    name: str


class OfPlayer(AtTable):
    player: str


class Leave(OfPlayer):
    pass


class Rename(OfPlayer):
    name: str
    everywhere: bool = False


class Roll(OfPlayer):
    moves: Count
    hold: list[int] = []


class Undo(OfPlayer):
    moves: Count


class Entry(OfPlayer):
    turn: Count  # The player's, from 1.
    box: str | None = None
    points: int | None = None
    dice: list[int] | None = None


class Score(Entry):
    moves: Count | None = None  # With rolled dice, which must be those that the phone showed.
    seen: Count | None = None  # How many of the card's moves the phone showed.


class Correct(Entry):
    was: Count | None = None  # As it was entered, whether or not it counted.


AnyTap = New | Rematch | End | Join | Leave | Rename | Roll | Undo | Score | Correct


def may_make_a_table(tap: AnyTap) -> bool:
    """Carry these out one at a time, each with the table that is in play after the last."""
    return isinstance(tap, New | Rematch | Join)


def carry_out(keeper: Scorekeeper, tap: AnyTap, in_play: str | None) -> Done:
    """Raises a `ScorecardError` if it is refused. Any other error leaves it to be sent again."""
    done = _carry_out(keeper, tap, in_play)
    if isinstance(tap, Entry | Roll | Undo):
        for seat in keeper.catalog.summaries(tap.table):
            if names.key(tap.player) in map(names.key, seat.names):
                return done._replace(moves=seat.moves)
    return done


def _carry_out(keeper: Scorekeeper, tap: AnyTap, in_play: str | None) -> Done:
    # Of all that it says, so that a key can never pass one entry off as another.
    key = blake2b(msgspec.json.encode(tap), digest_size=16).hexdigest()
    if isinstance(tap, New):
        return _new_game(keeper, tap, key)
    table, view = table_of(keeper, tap)
    try:
        if isinstance(tap, Rematch | Join) and (rematch := _rematch_under_way(table, view, tap)):
            if isinstance(tap, Join) and _has_taken(table, key):
                return Done("", rematch.name, tap.name)
            table, view = rematch, look(rematch)  # Another phone was first to ask for it.
            if isinstance(tap, Rematch):
                return Done(moves.begun(table), table.name)
        elif tap.follows and names.key(in_play or "") != names.key(table.name):
            _check_outlasts_its_table(tap, view)
        if isinstance(tap, Score) and _was_taken_back(view, tap):
            return Done("That was entered already, and has been taken back.")
        with once(key):
            return _at_table(table, view, tap)
    except (ScorecardError, KeyReused) as refusal:
        if isinstance(refusal, KeyReused) or _has_taken(table, key):
            return Done("", seat=tap.name if isinstance(tap, Join) else None)
        if isinstance(tap, Entry):
            return _alike(look(table, view.game), tap, refusal)
        raise


def table_of(keeper: Scorekeeper, tap: AtTable) -> tuple[Table, View]:
    view = look(table := keeper.table(tap.table))
    if view.since != tap.since:
        raise UnknownCard(f"the table {table.name!r} was removed, and another has its name")
    return table, view


def _at_table(table: Table, view: View, tap: AtTable) -> Done:
    match tap:
        case Rematch():
            new, news = moves.rematch(table)
            return Done(news, new.name)
        case End():
            return Done(moves.end(table))
        case Join():
            name = _one_name(tap.name)
            _check_room(len({names.key(name), *(names.key(s.player) for s in view.seats)}))
            new, news = forms.seat_all(table, view, [name])
            return Done(
                news,
                None if names.key(new.name) == names.key(tap.table) else new.name,
                new.card(name).player,
            )
        case Leave():
            return Done(moves.leave(table, tap.player))
        case Rename():
            name = _one_name(tap.name)
            return Done(moves.rename(table, tap.player, name, everywhere=tap.everywhere))
    assert isinstance(tap, OfPlayer)
    return Done(_move(table, view, view.seat_of(tap.player), tap))


def _move(table: Table, view: View, seat: int, tap: OfPlayer) -> str:
    match tap:
        case Roll():
            return moves.roll(table, view, seat, tuple(tap.hold), expected={"moves": tap.moves})
        case Undo():
            return moves.undo(table, view, seat, expected={"moves": tap.moves}, by=tap.by)
        case Score():
            expected = {"turns": tap.turn - 1} | ({} if tap.moves is None else {"moves": tap.moves})
            return moves.register(table, view, seat, _read(view, tap), expected=expected, by=tap.by)
    assert isinstance(tap, Correct)
    if (now := _standing(view, seat, tap)) is not None and made_in(now) != tap.was:
        raise MovedOn("that score has been changed meanwhile")
    turn, expected = None if tap.box else tap.turn, view.as_seen(seat)
    return moves.correct(table, view, seat, _read(view, tap), turn, expected=expected, by=tap.by)


def _new_game(keeper: Scorekeeper, tap: New, key: str) -> Done:
    players = [name.strip() for text in tap.players for name in text.split(",") if name.strip()]
    game = find_game(tap.game)
    _check_room(len(players) + len(tap.bots))
    target = tap.target.strip() or (str(TARGET) if tap.rolled else "")
    rules = forms.chosen_rules(game.name, target, tap.upper_bonus, tap.joker)
    table = keeper.new_table(game.name, players, bots=tap.bots, rolled=tap.rolled, key=key, **rules)
    news = " ".join([moves.begun(table), *moves.spelling_remarks(table, players)])
    return Done(news, table.name, players[0] if len(players) == 1 else None)


def _check_outlasts_its_table(tap: AtTable, view: View) -> None:
    """Only a correction means the same once another game is in play."""
    if not isinstance(tap, Correct):
        raise MovedOn(f"that was meant for table {view.table!r}, and another game is in play now")


def _rematch_under_way(table: Table, view: View, tap: Rematch | Join) -> Table | None:
    if not table.log_path.exists() or (isinstance(tap, Join) and not forms.is_over(view)):
        return None
    events = [event for _, event in logs.read_events(table.log_path)]
    for name in [event["table"] for event in events if event["type"] == "rematch"][-1:]:
        with suppress(UnknownCard):
            if not (rematch := table.keeper.table(name)).status().finished:
                return rematch
    return None


def _was_taken_back(view: View, tap: Score) -> bool:
    """Whether the same was entered for this turn since the phone looked, and then undone."""
    seat, turns = view.seat_of(tap.player), 0
    if tap.seen is None or view.seats[seat].rolled or view.seats[seat].turns >= tap.turn:
        return False
    for number, event in enumerate(view.cards[seat].moves()):
        turns += {"scored": 1, "undone": -1}.get(event["type"], 0)
        if number >= tap.seen and (event["type"], turns) == ("scored", tap.turn):
            move = _read(view, tap)
            if event.get("category") == move.box and _is_same(view, event, move):
                return True
    return False


def _has_taken(table: Table, key: str) -> bool:
    """Whether this very tap was saved, and only its answer was lost."""
    if not table.log_path.exists():
        return False
    keys = (record.fields.get("key", [""])[0] for record in logs.Reader(table.log_path))
    return any(own.endswith(key) for own in keys)


def _alike(view: View, tap: Entry, refusal: Exception) -> Done:
    """Another phone may have entered the same. Anything else that stands there is told."""
    seat, move = view.seat_of(tap.player), _read(view, tap)
    if (there := _standing(view, seat, tap)) is None:
        raise refusal
    written = wording.written(view.cards[seat], there.get("category", tap.turn))
    if move.dice is None and move.points is None:
        is_same = _took_the_same_roll(view.cards[seat].moves(), there, tap)
    else:
        is_same = _is_same(view, there, move)
    if is_same and there.get("category") == move.box:
        return Done(f"{written} was entered already.")
    if isinstance(refusal, MovedOn) or isinstance(tap, Score):
        raise MovedOn(f"{written} was entered meanwhile; tap it to correct it")
    raise refusal


def _took_the_same_roll(made: list[Event], there: Event, tap: Entry) -> bool:
    """Whether that score is of the rolled dice that this phone showed, and not of later ones."""
    if not isinstance(tap, Score) or tap.moves is None:
        return False
    return made[tap.moves : tap.moves + 1] == [there]


def _is_same(view: View, there: Event, move: Move) -> bool:
    if move.dice and sorted(move.dice) == sorted(there.get("dice", ())):
        return True
    game = GAMES[view.game]
    points = game.score(move.dice, move.box) if move.dice else move.points
    # Five alike may earn a bonus besides, which the score that is there may lack.
    may_earn_more = bool(
        move.dice and game.boxes and len(set(move.dice)) == 1 and "dice" not in there
    )
    return points == made_in(there) and not (may_earn_more and move.box != "yahtzee")


def _standing(view: View, seat: int, tap: Entry) -> Event | None:
    """The score of the turn that is meant, or of the box that is to be corrected."""
    scores = view.cards[seat].timeline.scores()
    if isinstance(tap, Correct) and tap.box:
        return next((score for score in scores if score.get("category") == tap.box), None)
    return scores[tap.turn - 1] if 0 < tap.turn <= len(scores) else None


def _read(view: View, tap: Entry) -> Move:
    points = None if tap.points is None else read_points(tap.points)
    dice = None if tap.dice is None else read_dice(tap.dice)
    return Move(GAMES[view.game].find_box(tap.box), points, dice)


def _one_name(text: str) -> str:
    if "," in text:
        raise ScorecardError("a name with a comma would be read as two players")
    return text


def _check_room(players: int) -> None:
    if players > MAX_PLAYERS:
        raise ScorecardError(f"this page seats at most {MAX_PLAYERS} players at a table")
