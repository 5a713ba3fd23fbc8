import os
import pickle
import shutil
import signal
import unicodedata
from pathlib import Path

import psutil
import pytest

from scorecards import (
    AlreadyTaken,
    CardExists,
    DamagedCardWarning,
    InvalidScore,
    ScorecardError,
    Scorekeeper,
    UnknownCard,
)
from scorecards.games import GAMES
from supervisor.errors import StartError
from tests.helpers import in_threads, is_alive, wait_until


def finish(card, chance):
    """Fills a card so that its total is what stands in chance."""
    for box in GAMES[card.game].boxes:
        card.register(box, chance if box == "chance" else 0)
    return card


def test_a_card_survives_kill_9(scorekeeper):
    alice = scorekeeper.new_card("alice", "yatzy")
    assert alice.register("ones", 3) == 3
    assert alice.register("Full House", dice=[3, 3, 5, 5, 5]) == 21
    os.kill(alice.pid, signal.SIGKILL)
    assert alice.total() == 24
    with pytest.raises(AlreadyTaken):
        alice.register("ones", 2)


def test_each_card_is_a_process_of_the_supervisor_and_ps_says_whose(scorekeeper):
    process = psutil.Process(scorekeeper.new_card("Åsa", "greed", table="Cabin").pid)
    assert process.ppid() == scorekeeper.supervisor_pid != os.getpid()
    assert " ".join(process.cmdline()).strip() == "scorecards: åsa@cabin"


@pytest.mark.parametrize(
    "same", ["åsa", " ÅSA\t", unicodedata.normalize("NFD", "Åsa"), "\ufeffÅsa", "Åｓａ"]
)
def test_names_match_in_any_form_and_keep_their_first_spelling(scorekeeper, same):
    scorekeeper.new_card("Åsa", "greed", table="Åsa").register(points=50)
    found = scorekeeper.card(same, table=same)
    assert (found.player, found.table, found.total()) == ("Åsa", "Åsa", 50)
    assert scorekeeper.new_card("Bo", "greed", table=same).table == "Åsa"
    with pytest.raises(CardExists, match="Åsa already has a greed card"):
        scorekeeper.new_card(same, "greed", table=same)


def test_any_name_is_data_and_has_a_card_of_its_own(scorekeeper):
    names = [
        "../x",
        "/etc",
        ".",
        "a/b",
        "a@b",
        "a%40;b",
        "-rf",
        "[b]",
        "名" * 100,
        "👩‍👧",
        "a\u00a0b",
        "Asa",
        "Åsa",
    ]
    cards = [scorekeeper.new_card(name, "greed", table=name) for name in names]
    assert scorekeeper.tables() == [card.player for card in scorekeeper.cards()] == names
    assert len({card.pid for card in cards}) == len(names)
    assert {card.log_path.resolve().parents[1] for card in cards} == {
        scorekeeper.directory / "tables"
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"player": ""}, "empty"),
        ({"player": " \u200b "}, "empty"),
        ({"player": "x" * 101}, "at most 100"),
        ({"player": "\x1b[2J"}, "control characters"),
        ({"player": "a\0"}, "control characters"),
        ({"player": "\udc80"}, "control characters"),
        ({"player": 7}, "must be text"),
        ({"table": ""}, "table's name cannot be empty"),
        ({"game": "gread"}, "did you mean 'greed'"),
        ({"joker": "wild"}, "forced, free, none"),
        ({"upper_bonus": "no"}, "True or False"),
    ],
)
def test_a_bad_card_is_refused_and_leaves_nothing(scorekeeper, arguments, cause):
    with pytest.raises(ScorecardError, match=cause):
        scorekeeper.new_card(**{"player": "ann", "game": "yahtzee"} | arguments)
    assert not (scorekeeper.directory / "tables").exists()


def test_a_bad_score_changes_nothing_and_restarts_nothing(scorekeeper):
    card = scorekeeper.new_card("ann", "yatzy")
    card.register("ones", " 3")
    before = card.pid, card.log_path.read_bytes()
    for box, points in (
        ("twos", 7),
        ("twos", -2),
        ("twos", 2.0),
        ("twos", True),
        ("twos", [2]),
        (None, 2),
    ):
        with pytest.raises(InvalidScore):
            card.register(box, points)
    with pytest.raises(AlreadyTaken):
        card.register("aces", dice="11111")
    assert (card.pid, card.log_path.read_bytes()) == before


def test_exist_ok_needs_the_same_game_and_rules(scorekeeper):
    scorekeeper.new_card("ann", "yahtzee", joker="free").register("ones", 2)
    assert scorekeeper.new_card("ANN", "Yahtzee", joker="free", exist_ok=True).total() == 2
    for other in {"game": "yatzy"}, {"joker": "none"}, {"upper_bonus": False}:
        with pytest.raises(CardExists):
            scorekeeper.new_card(
                "ann", **{"game": "yahtzee", "joker": "free"} | other, exist_ok=True
            )


def test_of_threads_that_race_for_a_card_or_a_box_one_wins(scorekeeper):
    def attempt(action):
        try:
            return action() is not None
        except (CardExists, AlreadyTaken):
            return False

    assert sum(in_threads(8, lambda _: attempt(lambda: scorekeeper.new_card("ann", "yatzy")))) == 1
    card = scorekeeper.card("ann")
    assert sum(in_threads(8, lambda _: attempt(lambda: card.register("ones", 1)))) == 1


def test_what_exists_is_listed_in_the_order_made_with_no_process(scorekeeper, open_scorekeeper):
    made = [("Zed", "z"), ("Ann", "a"), ("Bo", "z"), ("Al", "m")]
    for player, table in made:
        finish(scorekeeper.new_card(player, "yatzy", table=table), 20)
    scorekeeper.close()
    keeper = open_scorekeeper(scorekeeper.directory)
    assert [(card.player, card.table) for card in keeper.cards()] == made
    assert [card.player for card in keeper.cards("Z")] == ["Zed", "Bo"]
    assert keeper.tables() == list(keeper.all_standings()) == ["z", "a", "m"]
    assert (len(keeper.standings("z")), len(keeper.high_scores("yatzy"))) == (2, 4)
    assert psutil.Process(keeper.supervisor_pid).children() == []
    with pytest.raises(UnknownCard, match="did you mean 'Zed'"):
        keeper.card("Zedd", table="z")
    with pytest.raises(UnknownCard, match="no table 'default'"):
        keeper.card("Zed")


def test_standings_rank_each_game_apart_and_ties_share_a_rank(scorekeeper):
    for player, points in ("a", 50), ("b", 100), ("c", 100):
        scorekeeper.new_card(player, "greed").register(points=points)
    finish(scorekeeper.new_card("d", "yatzy"), 9)
    assert [row[:4] for row in scorekeeper.standings()] == [
        (1, "b", 100, False),
        (1, "c", 100, False),
        (3, "a", 50, False),
        (1, "d", 9, True),
    ]


@pytest.mark.parametrize("whole_table", [False, True])
def test_a_removed_card_stays_removed_even_if_its_name_is_used_again(
    scorekeeper, faults, whole_table
):
    old = scorekeeper.new_card("ann", "greed")
    old.register(points=50)
    unused, pid = scorekeeper.card("ann"), old.pid
    other = scorekeeper.new_card("ann", "greed", table="other")
    other_pid = other.pid
    trash = scorekeeper.remove("Default", None if whole_table else "Ann")
    assert not is_alive(pid) and other.pid == other_pid
    assert b'"points":50' in (trash / "ann.jsonl" if whole_table else trash).read_bytes()
    assert scorekeeper.tables() == ["other"]
    steps = [
        lambda: None,
        lambda: scorekeeper.new_card("ann", "greed"),
        lambda: faults.kill(scorekeeper),
    ]
    for step in steps:
        step()
        for use in old.total, unused.total, lambda: old.pid, lambda: old.register(points=50):
            with pytest.raises(UnknownCard, match="removed"):
                use()
    assert scorekeeper.card("ann").total() == 0
    with pytest.raises(UnknownCard):
        scorekeeper.remove("nowhere")


def test_high_scores_count_finished_default_games_and_follow_changes(scorekeeper, monkeypatch):
    monkeypatch.setattr("scorecards.store.cache._SETTLED", -(10**12))  # Cache even the newest logs.

    def best(**options):
        return [(row.player, row.total) for row in scorekeeper.high_scores("Yahtzee", **options)]

    ann = finish(scorekeeper.new_card("ann", "yahtzee"), 20)
    finish(scorekeeper.new_card("bo", "yahtzee", table="t"), 25)
    finish(scorekeeper.new_card("cy", "yahtzee"), 20)
    finish(scorekeeper.new_card("free", "yahtzee", joker="free"), 29)
    finish(scorekeeper.new_card("plain", "yahtzee", upper_bonus=False), 29)
    finish(scorekeeper.new_card("yatzy", "yatzy"), 29)
    scorekeeper.new_card("unfinished", "yahtzee").register("yahtzee", 50)
    assert best() == [("bo", 25), ("ann", 20), ("cy", 20)]
    assert best(limit=1) == [("bo", 25)]
    ann.undo()
    scorekeeper.remove("t")
    assert best() == [("cy", 20)]
    ann.register("yahtzee", 50)
    cache = scorekeeper.directory / "cache" / "cards"
    for spoil in (
        lambda: None,
        lambda: cache.write_text(cache.read_text().replace("70", "71")),
        cache.unlink,
    ):
        spoil()
        assert best() == [("ann", 70), ("cy", 20)]
    with pytest.raises(ScorecardError, match="no high scores"):
        scorekeeper.high_scores("greed")


def test_a_rolled_game_is_marked_as_such(scorekeeper, script_dice):
    card = scorekeeper.new_card("ann", "yatzy")
    script_dice(card, "11234", "11156", *["66666"] * 14)
    assert card.roll() == (1, 1, 2, 3, 4)
    assert card.roll(hold=[1, 1]) == (1, 1, 1, 5, 6)
    assert card.options()["three_of_a_kind"] == 3
    for box in card.sheet().open:
        card.sheet().dice or card.roll()
        card.register(box)
    [row] = scorekeeper.high_scores("yatzy")
    assert (row.total, row.rolled, row.finished_at) == (167, True, card.history()[-1].time)


def test_history_has_every_score_and_undo(scorekeeper):
    card = scorekeeper.new_card("ann", "yahtzee")
    card.register("yahtzee", 50), card.register("twos", dice="22222")
    assert card.undo() == ("twos", 10, (2,) * 5, 100)
    assert [entry[1:] for entry in card.history()] == [
        ("scored", "yahtzee", 50, None, 0),
        ("scored", "twos", 10, (2,) * 5, 100),
        ("undone", "twos", 10, (2,) * 5, 100),
    ]


def test_undo_and_history_work_across_a_snapshot(scorekeeper, faults):
    card = scorekeeper.new_card("ann", "greed")
    for turn in range(200):
        card.register(points=50 * turn)
    faults.kill(card)
    assert card.log_path.with_suffix(".snapshot").exists()
    assert [card.undo().points for _ in range(150)] == [50 * t for t in range(199, 49, -1)]
    assert len(card.history()) == 350
    faults.assert_replays(card)


def test_a_damaged_card_fails_alone_and_lists_say_so(scorekeeper, faults):
    bad, good = scorekeeper.new_card("bad", "greed"), scorekeeper.new_card("good", "greed")
    bad.register(points=50)
    bad.log_path.write_text(bad.log_path.read_text().replace('"points":50', '"points":950'))
    faults.kill(bad)
    with pytest.raises(StartError, match="bad.jsonl, line 3"):
        bad.total()
    assert good.register(points=50) == 50
    with pytest.warns(DamagedCardWarning, match="bad.jsonl, line 3"):
        assert [row.player for row in scorekeeper.standings()] == ["good"]


def test_a_deleted_log_is_an_unknown_card(scorekeeper):
    card = scorekeeper.new_card("ann", "greed")
    card.log_path.unlink()
    with pytest.raises(UnknownCard):
        card.register(points=50)
    assert not card.log_path.exists()


def test_cards_carry_on_after_a_restart_and_a_pickle(scorekeeper):
    card = scorekeeper.new_card("ann", "greed")
    card.register(points=50)
    pids = {card.pid, scorekeeper.supervisor_pid}
    scorekeeper.restart()
    assert not any(map(is_alive, pids))
    assert pickle.loads(pickle.dumps(card)).total() == card.total() == 50


def test_past_max_live_idle_cards_sleep_and_a_busy_one_never_does(open_scorekeeper):
    keeper = open_scorekeeper(max_live=3)
    busy, *others = [keeper.new_card(f"p{n}", "greed") for n in range(10)]
    pid, root = busy.pid, psutil.Process(keeper.supervisor_pid)
    for card in others:
        busy.total(), card.register(points=50)
    wait_until(lambda: busy.total() == 0 and len(root.children()) == 3 + 1)  # One is the spare.
    assert busy.pid == pid
    assert [card.total() for card in others] == [50] * 9
    assert {info.restarts for info in keeper.tree.which_children()} == {0}


def test_more_live_cards_than_the_caller_has_descriptors(run):
    source = """
        import resource
        from scorecards import Scorekeeper
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))
        with Scorekeeper() as keeper:
            cards = [keeper.new_card(f"p{n}", "greed") for n in range(100)]
            print(sum(card.register(points=50) for card in cards), end=' ')
            print(len(keeper.tree.which_children()))
    """
    assert run(source) == "5000 100"


def test_the_default_directory(tmp_path, monkeypatch):
    with Scorekeeper() as keeper:
        assert keeper.directory == tmp_path / "cards"
    monkeypatch.setenv("SCORECARDS_DIR", "")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    with Scorekeeper() as keeper:
        assert keeper.directory == tmp_path / "data" / "scorecards"


def test_a_directory_of_format_1_opens_whole(tmp_path, open_scorekeeper):
    """Never regenerate these logs: every later version must read them as they are."""
    shutil.copytree(Path(__file__).parent / "data" / "format-1", tmp_path / "old")
    keeper = open_scorekeeper(tmp_path / "old")
    assert keeper.tables() == ["Stugan, kväll 1", "default"]
    asa, bo, cy = (keeper.card(card.player, table=card.table) for card in keeper.cards())
    assert [(c.player, c.game, c.total()) for c in (asa, bo, cy)] == [
        ("Åsa", "yahtzee", 195),
        ("Bo", "greed", 600),
        ("Cy", "yatzy", 21),
    ]
    assert asa.sheet().scores == {"fours": 20, "full_house": 25, "yahtzee": 50}
    assert cy.sheet()[6:] == ((1, 2, 3, 4, 6), 2)
    assert bo.undo().points == 350
