"""Runs in a supervisor: its children, their processes, and requests about them."""
