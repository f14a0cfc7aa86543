"""The folder that `dglgcl train` writes."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .data import Dataset
from .data.source import Source
from .errors import InputError
from .features import to_scipy
from .files import atomically, drafting
from .methods.base import Method
from .methods.sublime import SUBLIME
from .storage import FORMAT_VERSION, MODEL_FILE

_EMBEDDINGS, _SETTINGS, _METRICS, _GRAPH = "embeddings.npy", "settings.json", "metrics.json", "graph.npz"
_NODES = "nodes.csv"


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomically(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n")


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def claim(self, overwrite: bool) -> None:
        """Refuse, before any work is done, a folder that cannot or should not take the results."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, and --out needs a folder")
        if self.folder.exists() and any(self.folder.iterdir()) and not overwrite:
            raise InputError(f"{self.folder} is not empty; choose another --out, or add --overwrite")
        nearest = next(path for path in [self.folder, *self.folder.absolute().parents] if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {self.folder}: {nearest} is not a writable folder")

    def save(self, model: Method[Any], source: Source, dataset: Dataset, metrics: dict[str, Any]) -> None:
        """An earlier run's files are replaced only when all the new ones are written. Other files stay."""
        settings = {
            "format_version": FORMAT_VERSION,
            "method": model.name,
            "preset": model.preset,
            "source": source.to_json(),
            "settings": model.settings_.model_dump(),
        }
        with drafting(self.folder) as draft:
            model.save(draft / MODEL_FILE)
            if source.data is not None:
                size = len(model.embed(dataset.graph, dataset.features, out=draft / _EMBEDDINGS))
                ids = range(size) if dataset.node_ids is None else dataset.node_ids.tolist()
                (draft / _NODES).write_text("id\n" + "".join(f"{node}\n" for node in ids))
            if isinstance(model, SUBLIME):
                sp.save_npz(draft / _GRAPH, to_scipy(model.network_.graph.matrix), compressed=False)
            write_json(draft / _SETTINGS, settings)
            write_json(draft / _METRICS, metrics)
            for name in self._own_arrays():  # What the new run does not replace would pass for its own.
                if not (draft / name).exists():
                    (self.folder / name).unlink(missing_ok=True)
            for file in list(draft.iterdir()):
                file.replace(self.folder / file.name)

    def _own_arrays(self) -> list[str]:
        try:
            earlier = self._read_json(_SETTINGS)
            return [_GRAPH] * (earlier["method"] == SUBLIME.name) + [_EMBEDDINGS, _NODES] * bool(
                earlier["source"]["data"]
            )
        except (InputError, KeyError, TypeError):
            return []

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self.folder / name).read_bytes())
        except FileNotFoundError:
            raise InputError(f"{self.folder} is not a run: it has no {name}") from None
        except ValueError as error:
            raise InputError(f"{self.folder / name} is damaged: {error}") from error

    def source(self) -> Source:
        return Source.from_json(self._read_json(_SETTINGS)["source"])

    def embeddings(self, shape: tuple[int, int]) -> Tensor:
        path = self.folder / _EMBEDDINGS
        try:
            rows = np.load(path, mmap_mode="c")
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is damaged: {error}") from error
        if rows.shape != shape or rows.dtype != np.float32:
            raise InputError(f"{path} holds {rows.dtype} {rows.shape}, but the run wrote float32 {shape}")
        return torch.from_numpy(rows)

    def metrics(self) -> dict[str, Any]:
        return self._read_json(_METRICS)

    def add_metrics(self, metrics: dict[str, Any]) -> None:
        write_json(self.folder / _METRICS, self.metrics() | metrics)
