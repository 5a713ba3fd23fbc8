"""Runs in a server: its loop, one call, snapshots."""
