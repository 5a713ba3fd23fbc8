"""What this process is to a tree, if it is part of one."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from supervisor._core.spec import Settings, Spec
    from supervisor._serving.host import Host

tree: "tuple[Spec, Settings] | None" = None  # Set in every process of a tree.
host: "Host | None" = None  # Set in a server's process.
