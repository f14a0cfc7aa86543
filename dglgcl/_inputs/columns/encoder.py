"""A table's columns as features. What is fitted is plain text and arrays, so a model's file can hold it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._inputs.features import check_features
from dglgcl._inputs.scaling import Scaler, Scaling, choose_scaling
from dglgcl._inputs.schema import row_ids
from dglgcl._utils.digests import digest_of
from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import require_memory
from dglgcl._utils.node_ids import as_text
from dglgcl._utils.randomness import Draws

from .kinds import Kind, as_table, is_day_first, kind_of, number_rows, seconds, texts
from .text import TEXT_WIDTH, by_model, by_words, fit_words

_FITTED_ROWS, _ROWS_AT_ONCE = 60_000, 2**17
_CATEGORY_WIDTH, _MOST_CATEGORIES = 64, 50_000
_PERIODS = 86_400 * np.array([365.2425, 7, 1])  # A year, a week and a day.
_CYCLE_WEIGHT = 0.5
_LONG_TAIL = 5  # A standard deviation over a median.


def _levels(column: pa.ChunkedArray) -> pa.Array:
    return pc.utf8_lower(pc.utf8_normalize(texts(column), "NFKC"))


def _knees(values: NDArray[Any]) -> NDArray[Any]:
    """The median size in each column with a long tail, as of prices or bytes, and NaN for the others."""
    knees = np.full(values.shape[1], np.nan, np.float32)
    for at, cells in enumerate(values.T):
        sizes = np.abs(cells[np.isfinite(cells) & (cells != 0)], dtype=float)
        if len(sizes) and sizes.std() > _LONG_TAIL * (median := np.median(sizes)):
            knees[at] = median
    return knees


@dataclass
class _Block:
    """One column, or all those of numbers. An empty cell gets the column's mean."""

    kind: Kind
    names: list[str]
    text_model: str | None = None
    day_first: bool = True
    scaling: Scaling = "raw"
    terms: list[str] = field(default_factory=list)
    """The words or categories that it knows."""
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def _learn_terms(self, table: pa.Table) -> None:
        column = table[self.names[0]]
        if self.kind == "numbers":
            self.arrays["knees"] = _knees(number_rows([table[name] for name in self.names], self.names))
        elif self.kind == "text" and not self.text_model:
            self.terms, self.arrays = fit_words(texts(column).drop_null())
        elif self.kind == "categories":
            counts = pa.Table.from_struct_array(pc.value_counts(_levels(column).drop_null()))
            ranked = counts.sort_by([("counts", "descending"), ("values", "ascending")])
            self.terms = ranked["values"][:_MOST_CATEGORIES].to_pylist()
            codes = np.eye(min(len(self.terms), _CATEGORY_WIDTH))
            if len(self.terms) > _CATEGORY_WIDTH:  # Random codes are nearly orthogonal too.
                codes = Draws(0, "categories").normal(len(self.terms), _CATEGORY_WIDTH).numpy()
            self.arrays["codes"] = codes.astype(np.float16)
        elif self.kind == "dates":
            self.day_first = is_day_first(column)
            times = seconds(column, self.day_first)
            self.arrays["span"] = np.array([np.nanmean(times), max(1, np.nanstd(times))])

    def _values(self, table: pa.Table, device: torch.device) -> NDArray[Any]:
        """NaN where a cell is empty or unknown."""
        column = table[self.names[0]]
        if self.kind in ("numbers", "vectors"):
            rows = number_rows([table[name] for name in self.names], self.names)
            if (knees := self.arrays.get("knees")) is not None:  # Or a few giants would make all other rows alike.
                rows[:, knees > 0] = np.arcsinh(rows[:, knees > 0] / knees[knees > 0])
            return rows
        if self.kind == "dates":
            times, (mean, spread) = seconds(column, self.day_first)[:, None], self.arrays["span"]
            angles = 2 * np.pi * (times / _PERIODS % 1)
            return np.hstack([(times - mean) / spread, *(_CYCLE_WEIGHT * wave(angles) for wave in (np.sin, np.cos))])
        if self.kind == "categories":
            places, rows = pc.index_in(_levels(column), as_text(self.terms)), self.arrays["codes"]
        else:
            coded = texts(column).dictionary_encode()
            places, distinct = coded.indices, coded.dictionary if len(coded.dictionary) else as_text([""])
            model = self.text_model
            rows = by_model(distinct, model, device) if model else by_words(distinct, self.terms, self.arrays)
        return np.vstack([rows, np.full_like(rows[:1], np.nan)], dtype=np.float32)[np.asarray(places.fill_null(-1))]

    def _scaled(self, values: NDArray[Any]) -> Tensor:
        fill = torch.from_numpy(self.arrays["fill"])
        if values.shape[1] not in (0, len(fill)):
            raise InputError(f"the column {self.names[0]!r} has {values.shape[1]} numbers; the model takes {len(fill)}")
        rows = torch.from_numpy(values).float() if values.shape[1] else torch.full((len(values), len(fill)), torch.nan)
        scaler, empty = Scaler(self.scaling, len(fill)), rows.isnan()
        scaler.load_state_dict({name: torch.from_numpy(self.arrays[name]) for name in scaler.state_dict()})
        if self.kind not in ("numbers", "vectors"):
            return torch.where(empty, 0, rows - fill)
        return scaler(torch.where(empty, fill, rows)).masked_fill_(empty.all(1, keepdim=True), 0)

    def fit(self, table: pa.Table, device: torch.device) -> float:
        """Returns the mean square length of its rows."""
        has_gaps = self.kind == "categories" and texts(table[self.names[0]]).null_count > 0
        if len(self.names) == 1 and table[self.names[0]].null_count:
            table = table.select(self.names).drop_null()
        if len(table) > _FITTED_ROWS:
            table = table.select(self.names).take(np.sort(Draws(0, "columns").subset(len(table), _FITTED_ROWS).numpy()))
        self._learn_terms(table)
        # A mean and a length need few rows, and a text model is slow.
        values = self._values(
            table.take(np.arange(0, len(table), 1 + len(table) // 4096)) if self.kind == "text" else table, device
        )
        present = ~np.isnan(values)
        self.arrays["fill"] = (np.nansum(values, 0, float) / present.sum(0).clip(1)).astype(np.float32)
        if has_gaps and len(self.terms) == 1:  # A flag, such as "yes" or nothing, would equal its mean.
            self.arrays["fill"][:] = 0
        values = values[present.any(1)]
        if self.kind in ("numbers", "vectors"):
            rows = check_features(np.where(np.isnan(values), self.arrays["fill"], values))
            # Empty cells, as of another node type, must not make these look like sparse counts.
            self.scaling = choose_scaling(check_features(np.resize(values[~np.isnan(values)], values.shape)), None)
            scaler = Scaler(self.scaling, values.shape[1])
            scaler.fit(rows.to_dense(), may_be_constant=True)
            self.arrays |= {name: tensor.numpy() for name, tensor in scaler.state_dict().items()}
        return float(self._scaled(values).square().sum(1).mean())

    @property
    def width(self) -> int:
        return len(self.arrays["fill"])

    @property
    def share(self) -> float:
        """Of a row's square length. A text has far more to tell than a number, but must not drown it."""
        return 1 if self.kind == "dates" else min(self.width, TEXT_WIDTH) ** 0.5


class _Weighed(NamedTuple):
    block: _Block
    factor: float


@dataclass(frozen=True)
class TableEncoder:
    """Rows have a mean square length of about one."""

    blocks: list[_Weighed]

    @staticmethod
    def fitted(table: pa.Table, text_model: str | None, device: torch.device) -> "TableEncoder":
        kinds = {one.name: kind_of(one, column) for one, column in zip(table.schema, table.columns, strict=True)}
        numbers = [name for name, kind in kinds.items() if kind == "numbers"]
        blocks = [_Block("numbers", numbers)] * bool(numbers)
        blocks += [
            _Block(kind, [name]) for name, kind in kinds.items() if kind not in ("numbers", "ids", "labels", "empty")
        ]
        for block in blocks:
            block.text_model = text_model if block.kind == "text" else None
        sized = [(block, size) for block in blocks if (size := block.fit(table, device)) > 1e-10]
        if not sized:
            raise InputError(f"no column can be a feature: {', '.join(kinds)} hold ids, labels or one value")
        total = sum(block.share for block, _ in sized)
        return TableEncoder([_Weighed(block, (block.share / total / size) ** 0.5) for block, size in sized])

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: block.kind for block, _ in self.blocks for name in block.names}

    def __call__(self, table: pa.Table, device: torch.device) -> Tensor:
        """Columns are found by name, and others are ignored."""
        if missing := [name for name in self.kinds if name not in table.column_names]:
            raise InputError(f"the features lack the column {missing[0]!r}, which the model was fitted on")
        widths = [block.width for block, _ in self.blocks]
        require_memory(4 * len(table) * sum(widths), f"{len(table):,} x {sum(widths):,} features", "use fewer columns")
        out = torch.empty(len(table), sum(widths), dtype=torch.float32)
        for (block, factor), columns in zip(self.blocks, out.split(widths, 1), strict=True):
            for start in range(0, len(table), _ROWS_AT_ONCE):
                some = table.select(block.names).slice(start, _ROWS_AT_ONCE)
                columns[start : start + _ROWS_AT_ONCE] = block._scaled(block._values(some, device)).mul_(factor)
        return out

    def stored(self) -> tuple[list[dict[str, Any]], dict[str, Tensor]]:
        about = [vars(block) | {"arrays": list(block.arrays), "factor": factor} for block, factor in self.blocks]
        return about, {
            f"{at}.{name}": torch.from_numpy(array)
            for at, (block, _) in enumerate(self.blocks)
            for name, array in block.arrays.items()
        }

    @staticmethod
    def restored(about: list[dict[str, Any]], tensors: dict[str, Tensor]) -> "TableEncoder":
        blocks = []
        for at, fields in enumerate(map(dict, about)):
            arrays = {name: tensors[f"{at}.{name}"].numpy() for name in fields.pop("arrays")}
            factor = fields.pop("factor")
            blocks.append(_Weighed(_Block(**fields, arrays=arrays), factor))
        return TableEncoder(blocks)


class Encoded(NamedTuple):
    rows: Tensor
    encoder: TableEncoder
    digest: Tensor
    """Of the cells, as the last bits of what is made of them may differ between machines."""
    ids: Any


def encoded(features: Any, encoder: TableEncoder | None, text_model: str | None, device: torch.device) -> Encoded:
    """Without an `encoder`, one is fitted."""
    table = as_table(features)
    encoder = encoder or TableEncoder.fitted(table, text_model, device)
    rows, parts = encoder(table, device), []
    for name, kind in encoder.kinds.items():
        if kind in ("numbers", "vectors"):
            parts.append(digest_of([np.nan_to_num(number_rows([table[name]], [name]))]))
        else:
            parts.append(digest_of([], texts(table[name]).to_pylist()))
    digest = torch.tensor(list(bytes.fromhex(digest_of([], [encoder.kinds, parts]))), dtype=torch.uint8)
    return Encoded(rows, encoder, digest, row_ids(features))
