"""What a query reads of a run. It needs no torch, whose import would take longer than the query."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from dglgcl._utils.errors import InputError
from dglgcl._utils.files import read_json, write_json
from dglgcl._utils.node_ids import as_node_ids, as_text, with_type

from .folder import ResultFolder

MODEL, EMBEDDINGS, SETTINGS, METRICS = "model.safetensors", "embeddings.npy", "settings.json", "metrics.json"
NODES, EDGES, LINKS, PROBE = "nodes.csv", "neighbors.npz", "links.npy", "probe.safetensors"
CHECKPOINTS = "checkpoints"


class StoredRun(ResultFolder):
    @property
    def is_unfinished(self) -> bool:
        return super().is_unfinished or any(self.folder.glob(f"{CHECKPOINTS}/step-*"))

    def nodes(self) -> pa.Table:
        """The ids as they were typed, and perhaps their types."""
        path = self.existing(NODES)
        in_one_block = pyarrow.csv.ReadOptions(block_size=min(2**31 - 1, path.stat().st_size + 1))
        as_typed = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(["id", "type"], pa.large_string()))
        try:
            return pyarrow.csv.read_csv(path, in_one_block, pyarrow.csv.ParseOptions(newlines_in_values=True), as_typed)
        except pa.ArrowInvalid as error:
            raise InputError(f"{path} is damaged: {error}") from error

    def id_texts(self) -> pa.Array:
        nodes = self.nodes()
        return with_type(nodes["type"], nodes["id"]) if nodes.num_columns > 1 else as_text(nodes.column(0))

    def node_ids(self) -> NDArray[Any]:
        return as_node_ids(self.id_texts())

    def node_types(self) -> NDArray[Any] | None:
        return np.asarray(nodes["type"]) if (nodes := self.nodes()).num_columns > 1 else None

    def rows(self, name: str, count: int) -> NDArray[Any]:
        """Mapped, and copied on writing."""
        path = self.existing(name)
        try:
            rows = np.load(path, mmap_mode="c")
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is damaged: {error}") from error
        if rows.ndim != 2 or len(rows) != count or rows.dtype != np.float32:
            raise InputError(f"{path} holds {rows.dtype} {rows.shape}, but the run wrote {count:,} rows of float32")
        return rows

    def metrics(self) -> dict[str, Any]:
        return read_json(self.existing(METRICS))

    def add_metrics(self, metrics: dict[str, Any]) -> None:
        write_json(self.folder / METRICS, self.metrics() | metrics)
