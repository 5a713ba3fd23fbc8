"""Decisions and formats. Nothing here does I/O."""
