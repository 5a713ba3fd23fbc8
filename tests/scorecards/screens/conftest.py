from tests.scorecards.cli.conftest import cli, warm_scorecards

__all__ = ["cli", "warm_scorecards"]
