import pytest

from supervisor.tree import Child, Supervisor
from tests.servers import Rogue


@pytest.fixture
def spec():
    return Supervisor([Child("a", Rogue), Child("b", Rogue)])


@pytest.fixture
def preload():
    """For a test's module to name what each of its many children would import for itself."""
    return []


@pytest.fixture
def tree(supervised, spec, preload):
    return supervised(spec, preload=preload)


@pytest.fixture
def a(tree, spec):
    return tree.proxy("a", spec.children[0].target)


@pytest.fixture
def log(tree):
    return tree.directory / "a.jsonl"


@pytest.fixture
def diary(tmp_path):
    return str(tmp_path / "diary")
