"""Starting and stopping, and who is let in."""

import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import segno

from scorecards.web.link import Secret
from tests.scorecards.web.serving import Served, tap, turns, until, words

PAGES = "/ /tv /events /processes /games /scores /stats /sheet.csv /games.csv /stats.csv"
SERVE = [sys.executable, "-m", "scorecards", "serve"]
INTERFACES = """
ip link set lo up
ip link add one type veth peer name two && ip link set one up && ip link set two up
ip address add 172.17.0.1/16 dev one && ip address add 192.168.7.5/24 dev two
ip address add 169.254.3.3/16 dev one
ip link add off type veth peer name off2 && ip address add 192.168.0.9/24 dev off
"""
VISIT = """
import subprocess, sys, urllib.request
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as server:
    for line in iter(server.stdout.readline, ""):
        print(line, end="")
        if "http:" in line:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            print("answers", direct.open(line.split()[-1]).status)
        if "Ctrl-C" in line:
            server.terminate()
"""


def test_without_the_secret_there_is_403_and_no_data(served, keeper):
    table = keeper.new_table("greed", ["Zelda"])
    score, name = tap("score", table, player="Zelda", turn=1, points=50), Secret(keeper.directory)
    with served.client() as stranger:
        for key in None, "", "0" * 32, served.secret[:-1], "%C3%A5":
            cookie = {} if key is None else {"cookie": f"{name.cookie}={key}"}
            query = "" if key is None else f"?k={key}"
            paths = *PAGES.split(), "/static/page.css", "/nothing"
            answers = [stranger.get(path + query, headers=cookie) for path in paths]
            for path, body in ("/tap", score), ("/ask", {}), ("/kill", {"path": ""}):
                answers.append(stranger.post(path + query, json=body, headers=cookie))
            for answer in answers:
                assert answer.status_code == 403 and "set-cookie" not in answer.headers
                assert "the code" in answer.text and "Zelda" not in answer.text
    assert turns(table) == [[]]


def test_the_secret_is_swapped_for_a_lasting_cookie(served, keeper, tmp_path):
    keeper.new_table("yatzy", ["Åsa", "Bo"])
    assert len(bytes.fromhex(served.secret)) >= 16
    assert (keeper.directory / "link").stat().st_mode & 0o077 == 0
    with served.client() as guest:
        first = guest.get(f"/?k={served.secret}")
        assert "Åsa 0 Bo 0" in words(first.text) and guest.get("/games").status_code == 200
    cookie, *attributes = first.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax", f"Max-Age={400 * 86400}"} <= set(attributes)
    assert cookie.startswith(Secret(keeper.directory).cookie)
    assert Secret(tmp_path).cookie != Secret(keeper.directory).cookie
    policy = first.headers["content-security-policy"]
    assert "default-src 'none'" in policy and not re.search(r"unsafe|\*|:", policy)


def test_host_and_origin_are_checked(served, keeper):
    table = keeper.new_table("greed", ["Ann"])
    del served.http.headers["origin"]
    own = f"http://127.0.0.1:{served.port}"
    try:
        for status, hosts in {
            200: ["PAD.test", "pad.test:80", "localhost:1", "[::1]:5", "192.168.1.2"],
            403: ["other.test", "pad.test.other.test", "127.0.0.1.test", "", "[::1]:" + "1" * 9000],
        }.items():
            for host in hosts:
                assert served.http.get("/tv", headers={"host": host}).status_code == status, host
        for origin in None, "null", "http://other.test", "http://127.0.0.1:1", f"{own}.test":
            score = tap("score", table, player="Ann", turn=1, points=50)
            headers = {"origin": origin} if origin else {}
            assert served.http.post("/tap", json=score, headers=headers).status_code == 403
            assert served.http.get("/", headers=headers).status_code == (403 if origin else 200)
    finally:
        served.http.headers["origin"] = own
    assert turns(table) == [[]]


def test_the_link_lasts_until_a_new_one_ends_cookies_and_streams(tmp_path):
    served = Served(tmp_path / "cards")
    link, listening = served.link, psutil.Process(served.process.pid).net_connections("inet")
    assert [own.laddr.ip for own in listening] == ["127.0.0.1"]
    assert "Start the game" in served.http.get("/").text
    with served.client() as guest, guest.stream("GET", f"/events?k={served.secret}") as stream:
        next(lines := stream.iter_lines())
        assert served.stop(signal.SIGINT) == 0
        lines.close()
    assert "give --lan" in served.printed[1] and "Ctrl-C" in served.printed[2]
    served.start()
    assert served.link == link
    with served.stream() as views:
        until(views, "A new game")
        other = Served(served.directory, "--new-link")
        assert list(views) == []
    assert other.secret != served.secret and "has been replaced" in served.http.get("/").text
    assert served.http.get(f"/?k={other.secret}").status_code == 200
    other.stop(), served.stop()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--new-link", "address already in use; is it served already? If not, give another --port"),
        ("--host=http://pad.test/", "takes a name or an address alone"),
    ],
)
def test_a_refused_start_says_why_and_keeps_the_link(served, options, says):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        where = f"--dir={served.directory}", f"--port={taken.getsockname()[1]}"
        result = subprocess.run([*SERVE, *where, options], capture_output=True, text=True)
    assert result.returncode and says in result.stderr and "Traceback" not in result.stderr
    assert served.http.get("/").status_code == 200


def test_lan_prints_the_likeliest_address_a_code_and_the_others():
    """In a network of its own, which reaches nothing."""
    alone = ["unshare", "--map-root-user", "--net", "sh", "-ec"]
    if subprocess.run(["env", *alone, INTERFACES], capture_output=True).returncode:
        pytest.skip("this needs unshare and ip, and the right to make a network namespace")
    command = [sys.executable, "-c", VISIT, *SERVE, "--lan"]
    output = subprocess.check_output([*alone, f'{INTERFACES} exec "$@"', "-", *command], text=True)
    assert re.findall(r"http://(.*?):8642/", output) == ["192.168.7.5", "172.17.0.1"]
    assert output.count("answers 200") == 2
    rows = re.findall(r"^\x1b\[97;40m(.*)\x1b\[0m$", output, re.M)  # White on black.
    dark = [[cell not in white for cell in row] for row in rows for white in ("█▀", "█▄")]
    wanted = [list(map(bool, row)) for row in segno.make(output.split()[1]).matrix_iter(border=4)]
    assert dark[: len(wanted)] == wanted
