import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from supervisor._calling.proxy import link_of
from supervisor._calling.waiting import BLOCKING, complete
from supervisor._core.messages import Call, Connect
from supervisor.testing.processes import wait_until

__all__ = [
    "child",
    "in_threads",
    "is_alive",
    "let_pass",
    "log_lines",
    "raw_call",
    "raw_mailbox",
    "restarted",
    "wait_until",
]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def child(tree, path):
    return next((info for info in tree.which_children() if info.path == path), None)


def spares(tree):
    busy = {info.pid for info in tree.which_children()}
    return [process for process in psutil.Process(tree.pid()).children() if process.pid not in busy]


def restarted(tree, path, old_pid):
    """The child's new PID, once it runs again. Listing children starts none of them."""

    def new_pid():
        info = child(tree, path)
        return info and info.status == "running" and info.pid != old_pid and info.pid

    return wait_until(new_pid)


def let_pass(seconds):
    """For tests whose subject is a time limit, and in which that much time must go by."""
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


def in_threads(count, function):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, range(count)))


def log_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def raw_mailbox(proxy):
    """A mailbox to the proxy's server, for a test to misbehave on."""
    link = link_of(proxy)
    return complete(link.session.attempt(BLOCKING, *link.session.about(Connect, link.path)))[0]


def raw_call(method, *args):
    return Call("raw", method, args, {}).encode()
