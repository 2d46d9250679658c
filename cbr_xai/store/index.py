"""Nearest cases. An index is only a cache of the memberships table, and any answer is exact."""

import hashlib
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from sqlalchemy import bindparam, select

from cbr_xai.errors import InputError
from cbr_xai.store import ledger, tables
from cbr_xai.store.database import Database
from cbr_xai.store.saved import Saved, load_file, save_file

WORTH_SAVING = 5000  # rows read from the database since the file was written
NEVER = np.iinfo(np.int64).max
HALF_MAX = float(np.finfo(np.float16).max)

_column = tables.memberships.c
_CHANGES = (
    select(_column.record, _column.position, _column.vector)
    .where(_column.problem == bindparam("problem"), _column.case_group == bindparam("group"))
    .where(_column.position > bindparam("after"), _column.position <= bindparam("until"))
    .order_by(_column.position, _column.id)
)


class Index:
    """Every vector that ever joined one group, and the ledger positions between which it counts.

    FAISS scans a half-precision copy for candidates, and their true distances decide.
    """

    def __init__(self, erasure: int) -> None:
        self.erasure = erasure
        self.position = 0
        self.unsaved = 0
        self.size = 0
        self.spans = np.empty((0, 3), np.int64)  # record, joined, left
        self.vectors = np.empty((0, 0), np.float32)
        self._coarse: Any = None
        self._rounding = 0.0  # no vector is further than this from its half-precision copy
        self._changed = 0  # the position of the latest join
        self._any_left = False

    def apply(self, changes: Sequence[Sequence[Any]]) -> None:
        """Each change is a record, a ledger position, and a vector or None for leaving."""
        start = self.size
        if joins := [change for change in changes if change[2] is not None]:
            vectors = np.frombuffer(b"".join(join[2] for join in joins), "<f4")
            spans = np.array([(record, position, NEVER) for record, position, _ in joins])
            self.extend(spans, vectors.reshape(len(joins), -1))
        if len(joins) < len(changes):
            self._any_left = True
            staying = np.flatnonzero(self.spans[:start, 2] == NEVER)
            slots = dict(zip(self.spans[staying, 0].tolist(), staying.tolist(), strict=True))
            for record, position, vector in changes:
                if vector is not None:
                    slots[record] = start
                    start += 1
                elif record in slots:
                    self.spans[slots.pop(record), 2] = position
        self.unsaved += len(changes)

    def extend(self, spans: np.ndarray, vectors: np.ndarray) -> None:
        size, width = self.size + len(spans), vectors.shape[1]
        if size > len(self.spans):
            self.spans = grown(self.spans[: self.size], size, 3)
            self.vectors = grown(self.vectors[: self.size], size, width)
        self.spans[self.size : size], self.vectors[self.size : size] = spans, vectors
        self.size = size
        self._changed = int(spans[-1, 1])
        self._any_left |= bool((spans[:, 2] != NEVER).any())
        if self._coarse is None:
            kind = faiss.ScalarQuantizer.QT_fp16
            self._coarse = faiss.IndexScalarQuantizer(_padded(vectors[:1]).shape[1], kind)
        for part in np.array_split(vectors, len(vectors) // 1000 + 1):  # they fit the CPU's cache
            self._coarse.add(_padded(part))
            self._rounding = max(self._rounding, _rounding(part))

    def search(self, queries: np.ndarray, k: int, state: int) -> list[list[int]]:
        if not self.size or k < 1:
            return [[] for _ in queries]
        if queries.shape[1] != (width := self.vectors.shape[1]):
            raise InputError(f"The cases' vectors have {width} numbers, not {queries.shape[1]}.")
        options = None
        if self._any_left or state < self._changed:
            _, joined, left = self.spans[: self.size].T
            bits = np.packbits((joined <= state) & (state < left), bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            options = faiss.SearchParameters()
            options.sel = selector
        return [self._nearest(query, k, state, options) for query in queries]

    def _nearest(self, query: np.ndarray, k: int, state: int, options: Any) -> list[int]:
        """Widen the shortlist until no case outside it can be among the k nearest."""
        count = 2 * k + 32
        while count < self.size:
            rough, slots = self._coarse.search(_padded(query[None]), count, params=options)
            if slots[0, -1] < 0:
                break
            ids, distances = self._rank(slots[0], query, k)
            if np.sqrt(rough[0, -1]) * 0.999 - self._rounding > distances[-1]:
                return ids
            count *= 8
        _, joined, left = self.spans[: self.size].T
        return self._rank(np.flatnonzero((joined <= state) & (state < left)), query, k)[0]

    def _rank(self, slots: np.ndarray, query: np.ndarray, k: int) -> tuple[list[int], np.ndarray]:
        squares = np.square(self.vectors[slots].astype(np.float64) - query).sum(axis=1)
        ids = self.spans[slots, 0]
        order = np.lexsort((ids, squares))[:k]
        return ids[order].tolist(), np.sqrt(squares[order])


def _rounding(vectors: np.ndarray) -> float:
    """At most how far half precision moves any of these: it keeps 11 bits, down to 2⁻¹⁴."""
    longest = float(np.sqrt(np.einsum("ij,ij->i", vectors, vectors).max()))
    return longest * 2**-10 + vectors.shape[1] ** 0.5 * 2**-14 if longest < HALF_MAX else np.inf


def grown(rows: np.ndarray, size: int, width: int) -> np.ndarray:
    room = np.empty((size + size // 2, width), rows.dtype)
    room[: len(rows), : rows.shape[1]] = rows
    return room


def _padded(vectors: np.ndarray) -> np.ndarray:
    """FAISS uses its vector instructions only on widths that are multiples of 16."""
    padded = np.zeros((len(vectors), -(-vectors.shape[1] // 16) * 16), np.float32)
    padded[:, : vectors.shape[1]] = vectors
    return padded


class Indexes:
    """Keeps each group's index level with the database, and the big ones in files."""

    def __init__(self, database: Database, folder: Path | None) -> None:
        self._database = database
        self._folder = folder
        self._held: dict[tuple[int, str, bool], Index] = {}
        self._lock = threading.Lock()

    def nearest(
        self, problem: int, group: str, vectors: np.ndarray, k: int, state: int, cached: bool
    ) -> list[list[int]]:
        queries = np.asarray(vectors, np.float32)
        if queries.ndim != 2 or not np.isfinite(queries).all():
            raise InputError("The vectors to search for must be rows of finite numbers.")
        faiss.omp_set_num_threads(1)  # a process that forks after a threaded search hangs
        with self._lock, self._database.connect() as connection:
            # It is put back only once whole, so that an interruption cannot leave half an update.
            index = self._held.pop((problem, group, cached), None)
            head = ledger.head(connection)
            file = self._file(problem, group) if cached else None
            if index is None or index.erasure != head["last_erasure"]:
                index = Index(head["last_erasure"])
                if file and (saved := load_file(connection, file)):
                    index.position = saved.position
                    index.extend(saved.keys, saved.vectors)
            if index.position < head["position"]:
                span = {"after": index.position, "until": head["position"]}
                values = {"problem": problem, "group": group, **span}
                index.apply(connection.execute(_CHANGES, values).all())
                index.position = head["position"]
            if file and index.unsaved >= max(WORTH_SAVING, index.size // 10):
                index.unsaved = 0
                content = index.spans[: index.size], index.vectors[: index.size]
                save_file(connection, file, index.erasure, Saved(index.position, *content))
            self._held[problem, group, cached] = index
            return index.search(queries, k, state)

    def _file(self, problem: int, group: str) -> Path | None:
        name = hashlib.sha256(group.encode()).hexdigest()[:32]
        return self._folder and self._folder / f"{problem}-{name}.index"


class FlatIndex:
    """Vectors that are all scanned, by the sum of their differences or by Euclid's distance."""

    def __init__(self, width: int, euclidean: bool) -> None:
        self._euclidean = euclidean
        self._flat = faiss.IndexFlat(width, faiss.METRIC_L2 if euclidean else faiss.METRIC_L1)

    def add(self, vectors: np.ndarray) -> None:
        self._flat.add(vectors)

    def search(self, query: np.ndarray, count: int) -> tuple[np.ndarray, float]:
        """The places of the nearest vectors, and the distance of the furthest of them."""
        faiss.omp_set_num_threads(1)
        distances, places = self._flat.search(query[None], count)
        return places[0], float(distances[0, -1]) ** (0.5 if self._euclidean else 1)
