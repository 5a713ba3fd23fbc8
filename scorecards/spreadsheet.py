"""Score sheets as a file that a spreadsheet opens."""

import csv
import io
from collections.abc import Iterable, Sequence

from scorecards import names
from scorecards.card import Card
from scorecards.rows import rows
from scorecards.sheet import Sheet
from scorecards.wording import label


def as_csv(games: Iterable[tuple[Sequence[str], Sequence[tuple[Card, Sheet]]]]) -> bytes:
    """Each game's sheet, under the headings of its columns."""
    text = io.StringIO()
    writer = csv.writer(text)
    for number, (headings, sheets) in enumerate(games):
        if number:
            writer.writerow([])
        writer.writerow([label(sheets[0][0].game), *map(_as_text, headings)])
        writer.writerows([row.title, *row.values] for row in rows(sheets))
    # Without the byte order mark, Excel reads the file in its own locale's encoding.
    return text.getvalue().encode("utf-8-sig")


def _as_text(name: str) -> str:
    """A spreadsheet would run it as a formula, even in quotes. The key folds wide signs."""
    return f"'{name}" if names.key(name).startswith(("=", "+", "-", "@")) else name
