"""A bank under kills, stopped payees, bugs and a full disk. The books must agree."""
