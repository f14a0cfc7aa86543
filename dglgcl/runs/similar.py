"""The nodes that are most like some, or that they are likeliest to link to.

A few are answered by NumPy alone. What needs torch is imported only then.
"""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dglgcl._utils.errors import InputError
from dglgcl._utils.node_ids import as_text, places, plain_ids, with_type
from dglgcl._utils.progress import Progress

from .stored import EDGES, EMBEDDINGS, LINKS, StoredRun

Array = NDArray[Any]
_SCORES_AT_ONCE = 2**24
_SEARCH_FROM = 2000  # Queries. For fewer, a plain product is quicker than building an index.
_MOST_SPARE = 100
_MOST_RESULTS = 2**31


def _top(scores: Array, k: int) -> tuple[Array, Array]:
    best = np.argpartition(scores, -k, 1)[:, -k:]
    best.sort(1)
    order = np.argsort(-(values := np.take_along_axis(scores, best, 1)), 1, kind="stable")
    return np.take_along_axis(best, order, 1), np.take_along_axis(values, order, 1)


class Similarity:
    """It keeps what it has read, so that a second query is quick."""

    def __init__(self, files: StoredRun, device: str) -> None:
        self._files, self._device, nodes = files, device, files.nodes()
        self._texts, self._vectors = as_text(nodes["id"]), files.rows(EMBEDDINGS, len(nodes))
        self._ids, self._types = plain_ids(self._texts), None
        if nodes.num_columns > 1:
            self._types = as_text(nodes["type"]).dictionary_encode()

    @cached_property
    def _kinds(self) -> Array:
        return np.zeros(len(self._texts), np.int32) if self._types is None else np.asarray(self._types.indices)

    @cached_property
    def _scales(self) -> Array:
        return np.einsum("ij,ij->i", self._vectors, self._vectors).clip(1e-30) ** -0.5

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        if self._files.folder / EDGES not in self._files.files():
            from .run_folder import RunFolder

            graph = RunFolder(self._files.folder).edges()
            if graph is None:
                raise InputError(f"{self._files.folder} has no graph of its rows, so they have no links")
            return graph.pattern.indptr.numpy(), graph.pattern.indices.numpy()
        with np.load(self._files.existing(EDGES)) as arrays:
            return arrays["indptr"], arrays["indices"]

    @cached_property
    def _link_factors(self) -> Array | None:
        has_them = self._files.folder / LINKS in self._files.files()
        return self._files.rows(LINKS, len(self._texts)) if has_them else None

    def _kind_named(self, name: str) -> int:
        names = [] if self._types is None else self._types.dictionary.to_pylist()
        if name not in names:
            raise InputError(f"there is no node type {name!r}; this run has {', '.join(names) or 'only one type'}")
        return names.index(name)

    def _rows(self, ids: Any, kind: str | None) -> Array:
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        wanted = as_text([str(one) for one in ([ids] if isinstance(ids, str | Integral) else ids)])
        rows = places(wanted, self._texts) if self._types is None else self._typed_rows(wanted, kind)
        if (rows < 0).any():
            unknown = wanted.filter(rows < 0).to_pylist()
            more = f" and {len(unknown) - 10:,} more" * (len(unknown) > 10)
            raise InputError(f"there is no node with the id {', '.join(map(repr, unknown[:10]))}{more}")
        return rows

    @cached_property
    def _full_ids(self) -> pa.Array:
        return with_type(self._types, self._texts)

    def _typed_rows(self, wanted: pa.Array, kind: str | None) -> Array:
        """An id may say its type, or have the given one, or belong to one type only."""
        rows = places(wanted, self._full_ids)
        if kind is not None:
            rows = np.where(rows < 0, places(with_type(kind, wanted), self._full_ids), rows)
        if (rows < 0).any():
            first, last = places(wanted, self._texts), len(self._texts) - 1 - places(wanted, self._texts[::-1])
            if (shared := (rows < 0) & (first >= 0) & (first != last)).any():
                at = int(shared.argmax())
                choices = " or ".join(self._full_ids[int(row)].as_py() for row in (first[at], last[at]))
                raise InputError(f"more than one type has the id {wanted[at].as_py()!r}; write {choices}")
            rows = np.where(rows < 0, first, rows)
        return rows

    def _linked(self, rows: Array) -> tuple[Array, Array]:
        """The place in `rows`, and the node, of each of their edges."""
        indptr, indices = self._edges
        counts = indptr[rows + 1] - indptr[rows]
        owner = np.repeat(np.arange(len(rows)), counts)
        return owner, indices[np.arange(len(owner)) + (indptr[rows] - counts.cumsum() + counts)[owner]]

    def _scanned(self, rows: Array, allowed: Array | None, k: int, unlinked: bool, factors: Array | None) -> Any:
        if factors is None:
            scores = (self._vectors[rows] * self._scales[rows, None]) @ self._vectors.T
            scores *= self._scales
        else:
            scores = factors[rows] @ factors.T
        if allowed is not None:
            np.copyto(scores, -np.inf, where=~allowed)
        scores[np.arange(len(rows)), rows] = -np.inf
        if unlinked:
            scores[self._linked(rows)] = -np.inf
        return _top(scores, k)

    def _searched(self, rows: Array, k: int, unlinked: bool, progress: Progress) -> tuple[Array, Array]:
        """Among themselves, by the approximate search. A row comes back short if it is linked to most of them."""
        from .search import nearest_rows

        spare = min(_MOST_SPARE, int(np.quantile(np.diff(self._edges[0])[rows], 0.99))) if unlinked else 0
        found, scores = nearest_rows(self._vectors, rows, min(k + spare, len(rows) - 1), self._device, progress)
        for start in range(0, len(rows), 2**14) if unlinked else ():
            some, size = slice(start, start + 2**14), len(self._texts)
            owner, linked = self._linked(rows[some])
            pairs = np.arange(len(found[some]))[:, None] * size + found[some]
            scores[some][np.isin(pairs, owner * size + linked)] = -np.inf
        best, scores = _top(scores, k)
        return np.take_along_axis(found, best, 1), scores

    def _answer(self, rows: Array, allowed: Array | None, k: int, unlinked: bool, progress: Progress) -> Any:
        size = len(self._texts)
        found, scores = np.zeros((len(rows), k), np.int32), np.full((len(rows), k), -np.inf, np.float32)
        by_links = np.zeros(len(rows), bool)
        if unlinked and self._link_factors is not None and allowed is not None and not allowed[rows[0]]:
            by_links = np.diff(self._edges[0])[rows] > 0  # Only its features can speak for a node without edges.
        elif len(rows) > max(_SEARCH_FROM, k) and np.array_equal(
            rows, np.arange(size)[... if allowed is None else allowed]
        ):
            found, scores = self._searched(rows, k, unlinked, progress)
        height = max(1 if len(rows) < 32 else 32, _SCORES_AT_ONCE // size)
        for chosen, factors in ((by_links, self._link_factors if unlinked else None), (~by_links, None)):
            left = np.flatnonzero(chosen & np.isinf(scores[:, -1]))
            for start in progress.track(range(0, len(left), height), "Ranking"):
                some = left[start : start + height]
                found[some], scores[some] = self._scanned(rows[some], allowed, k, unlinked, factors)
        return found, scores

    def _candidates(self, kind: int, told: int | None, unlinked: bool) -> Array | None:
        if told is not None and told != kind:
            return self._kinds == told
        if unlinked:
            return None if self._link_factors is None else self._kinds != kind
        return None if self._types is None else self._kinds == kind

    def top(self, ids: Any, k: int, unlinked: bool, kind: str | None, progress: Progress) -> pa.Table:
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number from 1, not {k!r}")
        told, k = None if kind is None else self._kind_named(kind), min(k, len(self._texts))
        if ids is not None:
            rows = self._rows(ids, kind)
        else:
            rows = np.arange(len(self._texts)) if told is None else np.flatnonzero(self._kinds == told)
        if len(rows) * k > _MOST_RESULTS:
            raise InputError(f"{len(rows) * k:,} results are past the limit of {_MOST_RESULTS:,}; lower k")
        found, scores = np.zeros((len(rows), k), np.int32), np.zeros((len(rows), k), np.float32)
        for own in np.unique(self._kinds[rows]):
            some = self._kinds[rows] == own
            allowed = self._candidates(own, told, unlinked)
            found[some], scores[some] = self._answer(rows[some], allowed, k, unlinked, progress)
        kept = np.isfinite(scores)
        ends = np.repeat(rows, kept.sum(1)), found[kept]
        columns = {"id": self._ids.take(ends[0]), "other": self._ids.take(ends[1]), "score": scores[kept]}
        for name, side in zip(("type", "other_type"), ends, strict=True) if self._types is not None else ():
            columns[name] = as_text(self._types.take(side))
        return pa.table(columns)
