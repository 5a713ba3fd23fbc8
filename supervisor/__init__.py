"""Stateful processes that neither lose nor repeat a call.

Start with `supervisor.server` and `supervisor.tree`. No name lives here, because supervisord
installs a package of the same name and either one may overwrite this file.
"""

import sys as _sys

# `python -m supervisor run` comes here before `__main__`, which says why these are blocked.
if (
    _sys.argv[:2] == ["-m", "run"]
    and _sys.orig_argv[-len(_sys.argv)].removeprefix("-m") == __name__
):
    import _signal  # type: ignore[import-not-found]

    _signal.pthread_sigmask(_signal.SIG_BLOCK, {_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP})

__path__ = __import__("pkgutil").extend_path(__path__, __name__)
