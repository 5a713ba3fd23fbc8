"""What a fixture of your own may ask about a tree."""

from typing import Any

from supervisor._calling.proxy import link_of


def is_started_for_testing(proxy: Any) -> bool:
    """Whether the tree of a proxy's server was started with `testing=True`."""
    return link_of(proxy).session.settings.testing
