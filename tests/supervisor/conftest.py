import pytest

from supervisor.tree import Child, Supervisor
from tests.servers import Rogue


@pytest.fixture
def spec():
    return Supervisor([Child("a", Rogue), Child("b", Rogue)])


@pytest.fixture
def tree(supervised, spec):
    return supervised(spec)


@pytest.fixture
def a(tree):
    return tree.proxy("a", Rogue)


@pytest.fixture
def log(tree):
    return tree.directory / "a.jsonl"


@pytest.fixture
def diary(tmp_path):
    return str(tmp_path / "diary")
