"""The folder that `dglgcl train` writes."""

import contextlib
import csv
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from torch import Tensor

from . import ranks
from .checkpoints import Checkpoints
from .data import Dataset
from .data.naming import as_node_ids
from .data.source import Source
from .errors import InputError
from .features import to_scipy
from .files import DRAFT_PREFIX, atomically, drafting, flush, remove_drafts
from .formats import FORMAT_VERSION, upgraded_job
from .inputs import Inputs
from .methods.base import Method
from .methods.sublime import SUBLIME
from .progress import task
from .storage import MODEL_FILE

_EMBEDDINGS, _SETTINGS, _METRICS, _GRAPH = "embeddings.npy", "settings.json", "metrics.json", "graph.npz"
_NODES, _CHECKPOINTS, _LOCK = "nodes.csv", "checkpoints", ".lock"


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomically(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n")


class Run:
    """It is unfinished for as long as it has a folder of checkpoints."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.checkpoint_folder = folder, folder / _CHECKPOINTS

    @property
    def has_results(self) -> bool:
        return (self.folder / _SETTINGS).exists()

    @property
    def is_finished(self) -> bool:
        return self.has_results and not self._is_unfinished

    @property
    def _is_unfinished(self) -> bool:
        if not self.checkpoint_folder.is_dir():
            return False
        return bool(Checkpoints(self.checkpoint_folder).files()) or not self._has_other_checkpoints

    @property
    def _has_other_checkpoints(self) -> bool:
        """Whether the user keeps files of their own in a folder of that name."""
        return not all(file.name.startswith(("step-", ".")) for file in self.checkpoint_folder.iterdir())

    def _check_free(self, overwrite: bool, resume: bool) -> None:
        taken = any(not file.name.startswith((DRAFT_PREFIX, _LOCK)) for file in self.folder.iterdir())
        if taken and not overwrite and not (resume and (self.is_finished or self._is_unfinished)):
            state = "holds an unfinished run; add --resume to go on," if self._is_unfinished else "is not empty;"
            raise InputError(f"{self.folder} {state} choose another --out, or add --overwrite")

    @contextlib.contextmanager
    def claimed(self, overwrite: bool, resume: bool = False) -> Iterator[None]:
        """Refuse, before any work is done, a folder that cannot or should not take the results, and lock it."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, and --out needs a folder")
        nearest = next(path for path in [self.folder, *self.folder.absolute().parents] if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {self.folder}: {nearest} is not a writable folder")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / _LOCK).acquire(timeout=0)
        except Timeout:
            raise InputError(f"another run is writing to {self.folder}") from None
        try:
            self._check_free(overwrite, resume)
            remove_drafts(self.folder)
            yield
        finally:
            with lock:
                (self.folder / _LOCK).unlink(missing_ok=True)
            if nearest != self.folder and not any(self.folder.iterdir()):
                self.folder.rmdir()

    def save(
        self,
        model: Method[Any],
        inputs: Inputs,
        source: Source,
        ids: NDArray[Any] | None,
        metrics: dict[str, Any],
        job: dict[str, Any],
    ) -> None:
        """An earlier run's files are replaced only when all the new ones are written. Other files stay."""
        if not ranks.leads():
            if source.data is not None:
                model.encode_into(self.folder / _EMBEDDINGS, inputs)
            return model.save(self.folder / MODEL_FILE)  # It takes part in both, and writes neither.
        settings = {
            "format_version": FORMAT_VERSION,
            "method": model.name,
            "preset": model.preset,
            "source": source.to_json(),
            "settings": model.settings_.model_dump(),
            "job": job,
        }
        with task("Saving", None), drafting(self.folder) as draft:
            if source.data is not None:
                model.encode_into(draft / _EMBEDDINGS, inputs)
                with (draft / _NODES).open("w", encoding="utf-8", newline="") as file:
                    rows = zip(["id", *(range(len(inputs)) if ids is None else ids.tolist())])
                    csv.writer(file, lineterminator="\n").writerows(rows)
            model.save(draft / MODEL_FILE)
            if isinstance(model, SUBLIME):
                sp.save_npz(draft / _GRAPH, to_scipy(model.network_.graph.matrix), compressed=False)
            write_json(draft / _SETTINGS, settings)
            write_json(draft / _METRICS, metrics)
            for path in draft.iterdir():
                flush(path)
            self.checkpoint_folder.mkdir(exist_ok=True)
            for name in self._own_files():  # What the new run does not replace would pass for its own.
                if not (draft / name).exists():
                    (self.folder / name).unlink(missing_ok=True)
            for path in list(draft.iterdir()):
                path.replace(self.folder / path.name)
            if self._has_other_checkpoints:
                Checkpoints(self.checkpoint_folder).delete()
            else:  # In one step, as an emptied folder would mean that training has yet to start.
                self.checkpoint_folder.rename(draft / _CHECKPOINTS)

    def _own_files(self) -> list[str]:
        try:
            earlier = self._read_json(_SETTINGS)
            has_graph, has_rows = earlier["method"] == SUBLIME.name, bool(earlier["source"]["data"])
        except (InputError, KeyError, TypeError):
            return []
        return [self.report_file.name, *[_GRAPH] * has_graph, *[_EMBEDDINGS, _NODES] * has_rows]

    @property
    def report_file(self) -> Path:
        return self.folder / "report.html"

    def _existing(self, name: str) -> Path:
        if not (self.folder / name).exists():
            state = "is unfinished; train it with --resume" if self._is_unfinished else f"is not a run with {name}"
            raise InputError(f"{self.folder} {state}")
        return self.folder / name

    def _read_json(self, name: str) -> dict[str, Any]:
        path = self._existing(name)
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged: {error}") from error

    def source(self) -> Source:
        try:
            return Source.from_json(self._read_json(_SETTINGS)["source"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{self.folder / _SETTINGS} does not say where the data came from") from error

    def training_inputs(self, model: Method[Any], dataset: Dataset) -> Inputs:
        inputs = model.inputs(dataset.graph, dataset.features)
        if not model.was_fitted_on(inputs):
            raise InputError(f"the graph or features of {dataset.name} have changed since {self.folder} was trained")
        return inputs

    def job(self, rows: int) -> dict[str, Any]:
        """All that the results depend on."""
        if not (job := (settings := self._read_json(_SETTINGS)).get("job")):
            raise InputError(f"cannot resume: {self.folder} is a finished run of an earlier release; use evaluate")
        return upgraded_job(job, settings["format_version"], rows)

    def node_ids(self) -> NDArray[Any]:
        with self._existing(_NODES).open(encoding="utf-8", newline="") as file:
            return as_node_ids(pa.array([row[0] for row in csv.reader(file) if row][1:], pa.large_string()))

    def embeddings(self, shape: tuple[int, int]) -> Tensor:
        path = self._existing(_EMBEDDINGS)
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
