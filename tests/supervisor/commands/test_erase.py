from supervisor.tree import Family, Supervisor
from tests.casting import Node


def test_erase_asks_first_and_can_free_the_name(shell):
    with Supervisor([Family("users", Node)]).start(shell.data) as tree:
        tree.proxy("users/zoe").put(1)
        assert "left as it is" in shell.refusal("erase", "data", "users/zoe", input="n\n")
        assert "--yes" in shell.refusal("erase", "data", "users/zoe")
        assert "only a member" in shell.refusal("erase", "data", "users")
        assert "is not erased" in shell.refusal("erase", "data", "users/zoe", "--free")
        assert tree.members("users") == ["zoe"]
        assert "Erased" in shell("erase", "data", "users/zoe", input="y\n")
        shell("erase", "data", "users/zoe", "--yes")
        assert "was erased" in shell.refusal("log", "data", "users/zoe")
        shell("erase", "data", "users/zoe", "--free")
        assert tree.proxy("users/zoe").items() == []
