"""No tap is lost or doubled, and bad input is refused. All over plain HTTP."""

import socket
from contextlib import ExitStack

from scorecards.frontend.taps import MAX_PLAYERS
from scorecards.frontend.view import look
from scorecards.screens.pad import Pad
from scorecards.testing.keeper import script_dice
from scorecards.web.app import MAX_BODY
from scorecards.web.feeds import MAX_STREAMS
from tests.helpers import in_threads, wait_until
from tests.scorecards.playing import fill, greed_after, stored
from tests.scorecards.screens.driving import drive, sees
from tests.scorecards.web.serving import tap, turns, until, words

ODD = [None, True, -1, 0, 7, 1.5, 10**30, "", " ", "\0", "../x", "x" * 300, [], [9] * 5, [""], {}]


def refused(answer, why, status=409):
    assert (answer.status_code, why in answer.text) == (status, True), answer.text


def test_every_kind_of_tap_counts_once_however_often_and_late_it_comes(served, keeper):
    sent = []

    def thrice(*args, **fields):
        sent.append(own := tap(*args, **fields))
        answers = in_threads(3, lambda _: served.send(own))
        assert [answer.status_code for answer in answers] == [200] * 3, [a.text for a in answers]
        return answers[0].json()["table"]

    before = len(keeper.tables())
    table = keeper.table(thrice("new", game="greed", players=["Ann", "Bo"], target="1000"))
    thrice("score", table, player="Ann", turn=1, points=400)
    thrice("correct", table, player="Ann", turn=1, points=500, was=400)
    thrice("score", table, player="Bo", turn=1, points=300)
    thrice("undo", table, player="Bo", moves=1)
    thrice("join", table, name="Cy")
    thrice("leave", table, player="Cy")
    thrice("join", table, name="Cy")
    thrice("rename", table, player="Bo", name="Bob")
    thrice("rename", table, player="Bo", name="Bobby", everywhere=True)
    thrice("end", table)
    again = keeper.table(thrice("rematch", table))
    thrice("end", again)
    more = keeper.table(thrice("join", again, name="Di"))
    rolled = keeper.table(thrice("new", game="yatzy", players=["Ann"], rolled=True))
    thrice("roll", rolled, player="Ann", moves=0)
    thrice("score", rolled, player="Ann", turn=1, box="chance", moves=1)
    assert turns(table) == [[500], [], []] and look(rolled).seats[0].moves == 2
    assert [card.player for card in table.cards()] == ["Ann", "Bobby", "Cy"]
    logs = [stored(own) for own in (table, again, more, rolled)]
    for own in sent:
        answer = served.send(own)
        assert answer.status_code == 200, (own, answer.text)
    assert [stored(own) for own in (table, again, more, rolled)] == logs
    assert len(keeper.tables()) == before + 4


def test_one_turn_from_two_phones_counts_once_and_a_different_entry_is_refused(served, keeper):
    table = keeper.new_table("yatzy", ["Ann", "Bo"])

    def score(player="Ann", box="threes", **fields):
        return served.send(tap("score", table, player=player, turn=1, box=box, **fields))

    answers = in_threads(4, lambda n: score(["Ann", "Bo"][n % 2], points=9))
    assert [answer.status_code for answer in answers] == [200] * 4
    assert "entered already" in score(dice=[3, 3, 3, 1, 2]).json()["news"]
    for other in {"points": 6}, {"box": "chance", "points": 9}, {"dice": [3] * 5}:
        refused(score(**other), "Ann's 9 in threes was entered meanwhile")
    assert score().status_code == 409 and turns(table) == [[9], [9]]
    reused = tap("score", table, player="Ann", turn=2, box="ones", points=1)
    assert served.send(reused).status_code == 200
    refused(served.send(reused | {"points": 2}), "entered meanwhile")


def test_a_bank_of_dice_that_were_thrown_again_is_not_saved(served, keeper):
    table = keeper.new_table("greed", ["Ann", "Bo"], target=3000, rolled=True)
    script_dice(table.card("Ann"), "11123", "12222")
    table.roll("Ann"), table.roll("Ann"), table.register("Ann")
    refused(served.send(tap("score", table, player="Ann", turn=1, moves=1)), "entered meanwhile")
    assert served.send(tap("score", table, player="Ann", turn=1, moves=2)).status_code == 200
    assert turns(table) == [[1100], []]


def test_a_tap_for_a_game_that_has_moved_on_is_refused_with_the_reason(served, keeper):
    table = greed_after(keeper, "Ann 250, Bob 400", name="moving")
    score = tap("score", table, player="Ann", turn=2, points=300, follows=True)
    assert "<s>250</s>" in served.http.get("/").text
    correct = tap("correct", table, player="Ann", turn=1, points=350, was=250)
    table.correct("Ann", points=200, turn=1)
    refused(served.send(correct), "Ann's 200 in turn 1 was entered meanwhile")
    refused(served.send(tap("undo", table, player="Ann", moves=1)), "changed meanwhile")
    table.rematch()
    refused(served.send(score), "another game is in play now")
    table.end()
    refused(served.send(score | {"follows": False}), "ended")
    assert turns(table) == [[0], [400]]
    keeper.remove("moving")
    refused(served.send(score), "moving", 404)
    table = keeper.new_table("greed", ["Ann"], name="moving")
    refused(served.send(score), "was removed, and another has its name", 404)
    assert turns(table) == [[]]


def test_bad_input_is_refused_in_plain_words(served, keeper):
    boxes, greed = keeper.new_table("yahtzee", ["Ann", "Bo"]), greed_after(keeper, "Ann 400")
    rolled = keeper.new_table("yahtzee", ["Ann"], joker="free", rolled=True)
    boxes.register("Ann", "ones", 3)
    entry = {"player": "Ann", "turn": 1, "box": None, "points": None, "dice": None, "was": 3}
    new = {"players": [], "rolled": True, "bots": [], "target": "", "joker": "forced"}
    dice = {"player": "Ann", "dice": [1, 2, 3, 4, 5], "box": "ones"}
    bodies = [("/tap", tap("new", game="greed", **new)), ("/kill", {"path": "none"})]
    for table in boxes, greed, rolled:
        bodies += [("/ask", {"ask": "options", "table": table.name, **dice})]
        bodies += [("/tap", tap(do, table, **entry)) for do in ("score", "correct")]
    bodies += [
        ("/tap", tap("roll", rolled, player="Ann", moves=0, hold=[1])),
        ("/tap", tap("rename", boxes, player="Ann", name="Bo")),
        ("/tap", tap("join", boxes, name="Bo")),
        ("/ask", {"ask": "hint", "table": rolled.name, "player": "Ann", "dice": None}),
    ]
    for path, body in bodies:
        shared = {"do", "key", "table", "since", "follows", "by"} if body.get("do") else set()
        for field in body if body.get("do") == "join" else body.keys() - shared:
            for value in ODD if path != "/kill" else filter(None, ODD):  # "" is the root's path.
                answer = served.http.post(path, json=body | {field: value})
                assert answer.status_code < 500, (body, field, value, answer.text)
                assert answer.is_success or answer.text.endswith("."), answer.text
    for body in b"", b"{", b"\xff", b"[" * 9000, b'{"do": "new", "key": "\\ud800"}', b"[]":
        refused(served.http.post("/tap", content=body), "cannot be read", 400)
    for path in "/", "/tv", "/events", "/processes", "/sheet.csv":
        for name in "nowhere", "%00", "%ff", "..", "x" * 999:
            assert served.http.get(f"{path}?table={name}").status_code in (404, 409)
    for path in "/static/%2e%2e", "/static/..%2fapp.py", "/link.csv", "/tap":
        assert served.http.get(path).status_code in (404, 405)


def test_bodies_players_and_streams_have_limits(served, keeper):
    refused(served.http.post("/tap", content=b" " * (MAX_BODY + 1)), "at most", 413)
    refused(served.http.post("/tap", content=iter([b" " * MAX_BODY] * 2)), "at most", 413)
    players = [f"P{n}" for n in range(MAX_PLAYERS + 1)]
    refused(served.send(tap("new", game="yatzy", players=players)), f"at most {MAX_PLAYERS}")
    table = keeper.new_table("greed", players[1:])
    refused(served.send(tap("join", table, name="P0")), f"at most {MAX_PLAYERS}")
    table.leave("P1")
    assert served.send(tap("join", table, name="P1")).status_code == 200
    request = f"GET /events?k={served.secret} HTTP/1.1\r\nHost: pad.test\r\n\r\n".encode()
    with ExitStack() as stack:

        def status():
            stream = stack.enter_context(socket.create_connection(("127.0.0.1", served.port)))
            stream.sendall(request)
            return int(stream.recv(12)[9:])

        assert [status() for _ in range(MAX_STREAMS + 1)] == [200] * MAX_STREAMS + [429]
        assert served.send(tap("score", table, player="P1", turn=1, points=50)).status_code == 200
    with ExitStack() as stack:
        wait_until(lambda: status() == 200)


def test_a_name_stays_text_on_every_page_and_in_the_csv(served, keeper):
    name = "=<i x='\">{{7*7}}&amp;"
    table = keeper.new_table("yatzy", [name], name="<i>\"'&?#")
    fill(table, name)
    for path in "/", "/tv", "/games", "/scores", "/stats", "/processes":
        page = served.http.get(path).text
        assert "<i " not in page and "<i>" not in page and name in words(page), path
    for what in "sheet", "games", "stats":
        answer = served.http.get(f"/{what}.csv")
        assert answer.headers["content-disposition"] == f'attachment; filename="{what}.csv"'
        assert answer.content.startswith(b"\xef\xbb\xbf") and "\"'=<i" in answer.text


def test_the_kill_button_takes_only_a_path_of_this_tree(served, keeper):
    table = keeper.new_table("yatzy", ["Ann"], name="kills")
    assert 'data-path="ann@kills"' in served.http.get("/processes").text
    pid = table.card("Ann").pid
    refused(served.http.post("/kill", json={"path": pid}), "cannot be read", 400)
    refused(served.http.post("/kill", json={"path": str(pid)}), "No process is running as")
    assert table.card("Ann").pid == pid
    served.http.post("/kill", json={"path": "ann@kills"}).raise_for_status()
    told = f"{pid} → "
    assert " ms" in wait_until(lambda: words(served.http.get("/processes").text).partition(told)[2])


def test_the_pad_and_the_phones_see_one_anothers_scores(served, keeper):
    table = keeper.new_table("yatzy", ["Ann", "Bo"])

    async def script(pilot):
        served.send(tap("score", table, player="Ann", turn=1, box="chance", points=17))
        await sees(pilot, "Bo", "17")
        await pilot.press(*"66666", "enter")
        await sees(pilot, "Bo scores")

    with served.stream() as views:
        drive(Pad(keeper, table), script)
        until(views, "Bo scored")


def test_a_late_rematch_or_join_goes_to_the_rematch_that_is_under_way(served, keeper):
    table = greed_after(keeper, "Ann 1000, Bob 300")
    taps = [tap("join", table, name="Flo"), tap("join", table, name="Gus"), tap("rematch", table)]
    assert len({served.send(own).json()["table"] for own in taps * 2}) == 1
    assert [card.player for card in keeper.table().cards()] == ["Bob", "Ann", "Flo", "Gus"]
    assert keeper.tables()[-2] == table.name


def test_a_score_that_was_entered_already_does_not_come_back_after_an_undo(served, keeper):
    table = keeper.new_table("greed", ["Ann"])
    late = tap("score", table, player="Ann", turn=1, points=50, seen=0)
    table.register("Ann", points=50), table.undo()
    assert "taken back" in served.send(late).text and turns(table) == [[]]
    served.send(tap("score", table, player="Ann", turn=1, points=50, seen=2))
    assert turns(table) == [[50]]


def test_joins_and_a_rematch_at_the_same_moment_make_one_table(served, keeper):
    table = greed_after(keeper, "Ann 1000, Bob 300")
    taps = [tap("join", table, name="Flo"), tap("join", table, name="Gus"), tap("rematch", table)]
    answers = in_threads(3, lambda number: served.send(taps[number]))
    assert len({answer.json()["table"] for answer in answers}) == 1
    assert {card.player for card in keeper.table().cards()} == {"Ann", "Bob", "Flo", "Gus"}
    assert keeper.tables()[-2] == table.name


def test_a_rematch_never_displaces_a_new_game_of_the_same_moment(served, keeper):
    table = greed_after(keeper, "Ann 1000, Bob 300")
    taps = [tap("new", game="greed", players=["Cy"]), tap("rematch", table, follows=True)]
    new, rematch = in_threads(2, lambda number: served.send(taps[number]))
    assert rematch.status_code == 200 or "another game is in play" in rematch.text
    assert keeper.tables()[-1] == new.json()["table"]
