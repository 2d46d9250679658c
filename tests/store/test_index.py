import shutil
from dataclasses import replace

import numpy as np
import pytest

from cbr_xai.errors import InputError
from cbr_xai.store import index
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import IndexEntry
from tests.sample_records import SPEC, make_retention, make_vector

QUERIES = np.array([make_vector(seed) for seed in range(900, 905)])
SHAPES = {
    "uniform": lambda rng, size: rng.random(size),
    "many ties": lambda rng, size: rng.integers(0, 2, size) * (np.arange(size[1]) < 3),
    "finer than half precision": lambda rng, size: 1000 + rng.random(size) / 2,
    "beyond half precision": lambda rng, size: rng.normal(size=size) * 1e6,
    "tiny": lambda rng, size: rng.random(size) * 1e-25,
}


def brute_force(cases, queries, k):
    def distance(number, query):
        return float(((cases[number].astype(float) - query.astype(float)) ** 2).sum()), number

    return [sorted(cases, key=lambda number: distance(number, query))[:k] for query in queries]


def grow(base, seeds):
    state = base.snapshot().state
    records = base.retain([make_retention(seed, state=state) for seed in seeds])
    return {record["id"]: make_vector(seed) for record, seed in zip(records, seeds, strict=True)}


def search(folder, **options):
    with CaseBase.open(folder) as base:
        return base.nearest(1, "bad", QUERIES, 5, base.snapshot().state, **options)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_search_equals_brute_force_with_ties_by_id(shape):
    rng = np.random.default_rng(0)
    vectors, queries = np.split(SHAPES[shape](rng, (1204, 21)).astype(np.float32), [1200])
    joins = list(zip(rng.permutation(1200).tolist(), range(1, 1201), vectors, strict=True))
    found = index.Index(0)
    found.apply([(number, position, vector.tobytes()) for number, position, vector in joins])
    cases = {number: vector for number, _, vector in joins}
    assert found.search(queries, 7, 1200) == brute_force(cases, queries, 7)

    found.apply([(number, 1201, None) for number in range(0, 1200, 2)])
    for state in (3, 500, 1200, 1201):
        cases = {n: v for n, joined, v in joins if joined <= state and (state < 1201 or n % 2)}
        together = found.search(queries, 7, state)
        assert together == brute_force(cases, queries, 7)
        assert together == [found.search(query[None], 7, state)[0] for query in queries]


def test_a_search_ranks_only_a_shortlist(monkeypatch):
    vectors = np.random.default_rng(0).random((5000, 40), dtype=np.float32)
    found, sizes, rank = index.Index(0), [], index.Index._rank
    found.apply([(number, 1, vector.tobytes()) for number, vector in enumerate(vectors)])
    monkeypatch.setattr(index.Index, "_rank", lambda *a: sizes.append(len(a[1])) or rank(*a))
    found.search(vectors[:10], 10, 1)
    assert len(sizes) == 10 and max(sizes) < 100


def test_every_past_state_can_be_searched_as_others_write(base, location):
    history, cases = {1: {}}, {}
    with CaseBase.open(location) as other:
        for step in range(4):
            cases = cases | grow(other, range(20 * step, 20 * step + 20))
            history[other.snapshot().state] = cases
            gone, moved, regrouped = brute_force(cases, QUERIES, 3)[step]
            add = {moved: IndexEntry("bad", QUERIES[4]), regrouped: IndexEntry("good", QUERIES[0])}
            state = other.log("prune", {}, add=add, remove=[gone])
            cases = {n: v for n, v in cases.items() if n not in (gone, regrouped)}
            history[state] = cases = cases | {moved: QUERIES[4]}
            assert base.nearest(1, "bad", QUERIES, 5, state) == brute_force(cases, QUERIES, 5)
    for state, cases in history.items():
        expected = brute_force(cases, QUERIES, 5)
        assert base.nearest(1, "bad", QUERIES, 5, state) == expected
        assert base.nearest(1, "bad", QUERIES, 5, state, cached=False) == expected
        assert set(cases) <= set(base.members(1, state))
    assert len(base.nearest(1, "good", QUERIES, 9, state)[0]) == 4
    assert base.nearest(2, "bad", QUERIES, 5, state) == [[]] * 5


def test_bad_queries_are_refused(base):
    grow(base, range(3))
    for queries in (QUERIES[0], QUERIES[:, :3], QUERIES * np.nan):
        with pytest.raises(InputError):
            base.nearest(1, "bad", queries, 1, 4)
    with pytest.raises(InputError, match="8 numbers"):
        base.retain([replace(make_retention(9), case=IndexEntry("bad", np.zeros(3)))])


@pytest.fixture
def saved(folder, monkeypatch):
    """A closed case base's cases and its index file."""
    monkeypatch.setattr(index, "WORTH_SAVING", 50)
    with CaseBase.create(folder, SPEC, []) as base:
        cases = grow(base, range(10))
        search(folder)
        assert not (folder / "case-index").exists()
        cases |= grow(base, range(10, 60))
        gone = brute_force(cases, QUERIES, 1)[0][0]
        base.log("prune", {}, remove=[gone])
        del cases[gone]
    search(folder)
    (file,) = (folder / "case-index").iterdir()
    assert file.stat().st_mode & 0o777 == 0o600
    return cases, file


def test_a_stale_index_file_is_used_and_caught_up(folder, saved, monkeypatch):
    cases, _ = saved
    with CaseBase.open(folder) as base:
        cases |= grow(base, [900, 901])
    read, apply = [], index.Index.apply
    monkeypatch.setattr(index.Index, "apply", lambda *a: read.append(len(a[1])) or apply(*a))
    assert search(folder) == search(folder, cached=False) == brute_force(cases, QUERIES, 5)
    assert read == [2, 63]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: None,
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1000] + bytes(1000),
        lambda data: b"\xff" * len(data),
    ],
    ids=["missing", "empty", "truncated", "zeroed", "garbage"],
)
def test_a_missing_or_corrupt_index_file_is_rebuilt(folder, saved, spoil):
    cases, file = saved
    sound = file.read_bytes()
    file.unlink()
    if (data := spoil(sound)) is not None:
        file.write_bytes(data)
    assert search(folder) == brute_force(cases, QUERIES, 5)
    assert file.read_bytes() == sound


@pytest.mark.parametrize("size", [20, 70])
def test_another_case_bases_index_file_is_ignored(saved, tmp_path, size):
    with CaseBase.create(tmp_path / "other", SPEC, []) as base:
        cases = grow(base, range(100, 100 + size))
    shutil.copytree(saved[1].parent, tmp_path / "other" / "case-index")
    assert search(tmp_path / "other") == brute_force(cases, QUERIES, 5)


def test_an_index_file_from_before_an_erasure_is_ignored(folder, saved):
    cases, file = saved
    old, nearest = file.read_bytes(), search(folder)[0][0]
    with CaseBase.open(folder) as base:
        base.erase(record=nearest)
    file.parent.mkdir()
    file.write_bytes(old)
    del cases[nearest]
    assert search(folder) == brute_force(cases, QUERIES, 5)


def test_an_index_saved_during_an_erasure_does_not_stay(folder, saved, monkeypatch):
    def erase_then_save(*arguments):
        with CaseBase.open(folder) as other:
            other.erase(record=1)
        save(*arguments)

    save = index.save_file
    saved[1].unlink()
    monkeypatch.setattr(index, "save_file", erase_then_save)
    search(folder)
    assert list(saved[1].parent.iterdir()) == []


def test_a_search_works_where_no_index_can_be_saved(folder, saved):
    cases, file = saved
    shutil.rmtree(file.parent)
    file.parent.touch()
    assert search(folder) == brute_force(cases, QUERIES, 5)
