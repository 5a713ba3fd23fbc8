"""A proxy: an object whose methods are calls to a server."""

import pickle
from contextlib import suppress
from functools import partial
from typing import Any

from supervisor._calling.link import Link
from supervisor._core.context import Target
from supervisor._core.methods import check_method, renamed_methods
from supervisor.server import Server


class Proxy:
    """Stands for a server: each public method of the server is one of this object."""

    _link: Link
    _cls: type[Server] | None

    def __init__(self, link: Link, cls: type[Server] | None = None) -> None:
        vars(self).update(_link=link, _cls=cls)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._cls is not None:  # Or reading an attribute would quietly give a method.
            old = {} if hasattr(self._cls, name) else renamed_methods(self._cls)
            check_method(self._cls, old.get(name, name), Server)
        link = self._link
        method = vars(self)[name] = partial(link.call, name)
        # For `acall` and `cast`.
        vars(method).update(link=link, target=Target(link.address, name, link.spec is not None))
        return method

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name!r}: a proxy only calls its server's methods")

    def __reduce__(self) -> tuple[Any, ...]:
        with suppress(Exception):  # Apart, as the receiver may be unable to import it.
            return _unpickle, (self._link, pickle.dumps(self._cls))
        return Proxy, (self._link,)

    def __repr__(self) -> str:
        return f"<proxy to {self._link.path!r} in {self._link.session.settings.directory}>"


def _unpickle(link: Link, cls: bytes) -> Proxy:
    with suppress(Exception):
        return Proxy(link, pickle.loads(cls))
    return Proxy(link)


def link_of(proxy: Proxy) -> Link:
    return proxy._link
