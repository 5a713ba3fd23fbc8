"""The plugins load in every project's test run, whichever pytest it has."""

SOURCE = """
import pytest
hookimpl = pytest.hookimpl

def as_in_pluggy_1_0(function=None, hookwrapper=False, tryfirst=False, trylast=False):
    return hookimpl(function, hookwrapper=hookwrapper, tryfirst=tryfirst, trylast=trylast)

pytest.hookimpl = as_in_pluggy_1_0
del pytest.StashKey
import supervisor.testing.plugin, scorecards.testing.plugin
"""


def test_the_plugins_need_neither_new_style_wrappers_nor_the_stash(run):
    run(SOURCE)
