"""The command holds the socket and the directory, and replaces a web process that is killed.

Requests that come meanwhile wait in the socket, so the phones hardly notice.
"""

import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from scorecards.errors import DamagedCardWarning
from scorecards.keeper import Scorekeeper

_MAX_CONNECTIONS = 500
_PAUSE = 0.02  # So that a process which is killed as it starts does not make the command spin.


def serve(listener: socket.socket, directory: Path, app: Callable[[Scorekeeper], ASGIApp]) -> int:
    """Until Ctrl-C or SIGTERM. Returns the exit status."""
    for stop in signal.SIGINT, signal.SIGTERM:  # A shell's `&` would have the first ignored.
        signal.signal(stop, lambda *_: sys.exit(0))
    fork = multiprocessing.get_context("fork")
    while True:
        process = fork.Process(target=_run, args=(listener, directory, app))
        try:
            process.start()
            process.join()
        finally:
            if process.is_alive():  # No tap is hurt by that, and no open stream can hold it up.
                process.kill()
                process.join()
        if (status := process.exitcode or 0) >= 0:
            return status
        time.sleep(_PAUSE)


def _run(listener: socket.socket, directory: Path, app: Callable[[Scorekeeper], ASGIApp]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    warnings.simplefilter("ignore", DamagedCardWarning)  # The page says so.
    config = uvicorn.Config(
        app(Scorekeeper(directory)),
        ws="none",
        lifespan="off",
        log_level="error",  # A log of requests would hold the secret.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
    )
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # In a thread, where uvicorn leaves the signals alone.
    server = threading.Thread(target=uvicorn.Server(config).run, args=([listener],))
    server.start()
    server.join()
    os._exit(1)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)
