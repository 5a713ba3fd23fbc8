"""Lines that the bank's programs leave for each other, beside the tree's directory."""

from pathlib import Path


def note(directory: Path, topic: str, line: str) -> None:
    with directory.with_name(f"{topic}.txt").open("a") as out:
        out.write(f"{line}\n")


def notes(directory: Path, topic: str) -> list[str]:
    file = directory.with_name(f"{topic}.txt")
    return file.read_text().splitlines() if file.exists() else []
