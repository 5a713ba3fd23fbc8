"""Stateful processes that neither lose nor repeat a call.

Start with `supervisor.server` and `supervisor.tree`. No name lives here, because supervisord
installs a package of the same name and either one may overwrite this file.
"""

__path__ = __import__("pkgutil").extend_path(__path__, __name__)
