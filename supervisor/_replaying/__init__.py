"""Replaying logs outside a tree, each apart from the others. Nothing here writes to one."""
