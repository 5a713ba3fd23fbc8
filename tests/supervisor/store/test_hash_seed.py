import os

import pytest

from supervisor._os import files
from supervisor._store import hash_seed, paths


@pytest.fixture
def file(tmp_path):
    paths.run_folder(tmp_path).mkdir()
    return tmp_path / paths.HASH_SEED


def test_a_seed_and_its_name_are_on_disk_before_it_is_used(tmp_path, file, monkeypatch):
    synced = []
    monkeypatch.setattr(files, "sync", lambda fd: synced.append(int(os.pread(fd, 99, 0))))
    monkeypatch.setattr(files, "sync_folder", synced.append)
    assert [int(hash_seed.environment(tmp_path)["PYTHONHASHSEED"]), file.parent] == synced


@pytest.mark.parametrize("left", [b"", bytes(8), b"\xff\n"])
def test_a_seed_that_a_power_cut_has_spoilt_is_replaced_once(tmp_path, file, left):
    file.write_bytes(left)
    assert hash_seed.environment(tmp_path) == hash_seed.environment(tmp_path) != {}
