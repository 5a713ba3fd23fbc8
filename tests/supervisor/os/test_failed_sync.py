"""After a failed sync, Linux has forgotten which pages are not on disk."""

import errno

import pytest

from supervisor._os import files


def test_what_is_written_again_is_synced_before_the_error_is_raised(tmp_path, monkeypatch):
    steps = []

    def sync(fd):
        steps.append("sync")
        if len(steps) == 1:
            raise OSError(errno.EIO, "the first sync fails")

    monkeypatch.setattr(files, "sync", sync)
    monkeypatch.setattr(files, "write", lambda fd, data, offset: steps.append((data, offset)))
    (log := tmp_path / "log").write_bytes(b"record\n")
    with log.open("r+b") as file, pytest.raises(OSError, match="the first sync"):
        files.sync_or_write_again(file.fileno())
    assert steps == ["sync", (b"record\n", 0), "sync"]
