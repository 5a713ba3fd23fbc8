"""A family's index, whose entries may say too much and never too little."""

import pytest

from supervisor._core.bookkeeping import AT_ONCE
from supervisor._store.index import Entry, Index, invalidate

WAITING = Entry("ann", 50.0, waits_for=("a", "f/bo"))


@pytest.fixture
def index(tmp_path):
    return Index.of_family(tmp_path, "f")


@pytest.mark.parametrize("entry", [WAITING, Entry("ann", waits_for=("a",))])
def test_an_entry_comes_back_as_it_was_put(index, entry):
    index.put(entry)
    assert (index.get("ann"), index.entries()) == (entry, [entry])


def test_an_entry_that_was_stored_with_three_fields_is_read(index, tmp_path):
    index.put(WAITING)
    next(tmp_path.rglob("ann.due")).write_text('["ann", 5.0, true]')
    assert index.get("ann") == Entry("ann", 5.0, True)


def test_new_work_makes_the_casts_that_waited_due_again():
    assert WAITING.merged(Entry("ann", 99.0)) == Entry("ann", AT_ONCE)
    assert Entry("ann", 99.0).merged(WAITING) == Entry("ann", AT_ONCE)


def test_without_new_work_a_member_goes_on_waiting():
    assert WAITING.merged(Entry("ann", has_letters=True)) == WAITING._replace(has_letters=True)


def build(index, meanwhile=lambda: None):
    index.begin_building()
    assert not index.is_complete()
    meanwhile()
    index.finish_building()


def test_a_repair_during_a_build_calls_for_another(index, tmp_path):
    with pytest.raises(FileNotFoundError):
        build(index, lambda: invalidate(tmp_path))
    assert not index.is_complete()


def test_a_damaged_entry_calls_for_one_build(index, tmp_path):
    build(index), index.put(WAITING)
    next(tmp_path.rglob("ann.due")).write_text("[")
    assert (index.entries(), index.is_complete()) == ([], False)
    build(index, index.entries)
    assert index.is_complete()
