"""The gate: whether new code fits all that a directory holds."""
