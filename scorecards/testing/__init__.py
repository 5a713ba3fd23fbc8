"""Score cards under pytest. `plugin` has the fixtures."""
