"""The files of a run, and how each is written and read."""

import contextlib
import csv
import dataclasses
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglgcl._graph import is_unweighted, to_scipy
from dglgcl._inputs import Inputs, without_type
from dglgcl._storage import STARTED_IN, read_tensors, upgraded_job, write_tensors
from dglgcl._training import Checkpoints, is_checkpoint
from dglgcl._utils.budget import noted
from dglgcl._utils.errors import InputError
from dglgcl._utils.files import atomically, read_json, save_array, write_json
from dglgcl._utils.ranks import Ranks
from dglgcl._utils.versions import FORMAT_VERSION
from dglgcl.data import Dataset
from dglgcl.data.source import Source
from dglgcl.evaluation.answers import Answers
from dglgcl.evaluation.links import first_side
from dglgcl.evaluation.predictor import Predictor
from dglgcl.evaluation.recommender import link_factors
from dglgcl.methods import load
from dglgcl.methods.base import MODEL_FILE, GraphLearner, Method, encode_into, read_model, was_fitted_on, write_model
from dglgcl.methods.base.storage import check_has_own_name
from dglgcl_kernels import Pattern, SparseMatrix

from .stored import CHECKPOINTS, EDGES, EMBEDDINGS, LINKS, METRICS, NODES, PROBE, SETTINGS, StoredRun

_GRAPH = "graph.npz"


def _write_ids(path: Path, count: int, dataset: Dataset) -> None:
    columns: dict[str, Any] = {"id": range(count) if dataset.node_ids is None else dataset.node_ids.tolist()}
    if (types := dataset.node_types) is not None:
        columns = {"id": without_type(types, columns["id"]).to_pylist(), "type": types.tolist()}
    # The csv module would leave a carriage return bare, and readers take that for the end of a line.
    has_returns = any(isinstance(one, str) and "\r" in one for one in columns["id"])
    with atomically(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL if has_returns else csv.QUOTE_MINIMAL)
        writer.writerows(chain([columns], zip(*columns.values(), strict=True)))


def _write_links(folder: Path, inputs: Inputs) -> None:
    """So that queries and smoothing need no data."""
    graph, kinds = inputs.graph.to("cpu"), inputs.types.nodes if inputs.types else None
    arrays: dict[str, Any] = {"indptr": graph.pattern.indptr.numpy(), "indices": graph.pattern.indices.numpy()}
    arrays |= {"weights": graph.values.numpy()} if not is_unweighted(graph) else {}
    with atomically(folder / EDGES) as file:
        np.savez(file, **arrays)
    if (side := first_side(graph.pattern, kinds)) is not None:
        with inputs.runtime.progress.task("Fitting the link score"):
            save_array(folder / LINKS, link_factors(graph.pattern, side).numpy())


class RunFolder(StoredRun):
    """It is unfinished for as long as it has checkpoints."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.checkpoint_folder = folder / CHECKPOINTS

    @property
    def is_unfinished(self) -> bool:
        return not self._manifest()["complete"] or any(map(is_checkpoint, Checkpoints(self.checkpoint_folder).files()))

    @property
    def is_finished(self) -> bool:
        return self.folder / SETTINGS in self.files() and not self.is_unfinished

    @property
    def _can_resume(self) -> bool:
        return self.is_finished or self.is_unfinished or bool(Checkpoints(self.checkpoint_folder).files())

    def _is_replaceable(self, name: str) -> bool:
        """A whole model that is not the run's may be the user's own, but a damaged one is no loss."""
        if super()._is_replaceable(name):
            return True
        if name == MODEL_FILE and self.folder / name in self.files():
            try:
                read_model(self.folder / name)
            except InputError:
                return True
        return False

    def model(self, device: str) -> Any:
        """The one that gave the run's embeddings."""
        model = load(self.folder, device=device)
        self.existing(MODEL_FILE)
        return model

    def check_whole(self) -> None:
        for file in self.files():
            if file.suffix != ".html":
                self.existing(file.name)

    def check_can_save(self, model: Method[Any], source: Source) -> None:
        check_has_own_name(model)
        written = dict.fromkeys([MODEL_FILE, SETTINGS, METRICS], True)
        written |= dict.fromkeys([EMBEDDINGS, NODES, EDGES, LINKS, PROBE], source.data is not None)
        written |= {_GRAPH: isinstance(model, GraphLearner), CHECKPOINTS: self.checkpoint_folder.is_file()}
        self.check_can_take(filter(written.get, written), source.files())

    def save(
        self,
        model: Method[Any],
        inputs: Inputs,
        source: Source,
        dataset: Dataset,
        metrics: dict[str, Any],
        job: dict[str, Any],
    ) -> None:
        inputs = inputs.using(dataclasses.replace(inputs.runtime, only_lead_reads_output=True))
        if not inputs.runtime.ranks.leads:
            if source.data is not None:
                encode_into(model, inputs, self.folder / EMBEDDINGS)  # It takes its share, and writes nothing.
            return
        settings = {
            "format_version": FORMAT_VERSION,
            "method": model.name,
            "preset": model.preset,
            "source": source.to_json(),
            "settings": model.settings_.model_dump(),
            "job": job,
        }
        with inputs.runtime.progress.task("Saving"), self.replacing() as draft:
            if source.data is not None:
                encode_into(model, inputs, draft / EMBEDDINGS)
                _write_ids(draft / NODES, len(inputs), dataset)
            if inputs.adjacency is not None and inputs.members is None:
                _write_links(draft, inputs)
            write_model(model, draft / MODEL_FILE)
            if isinstance(model, GraphLearner):
                with atomically(draft / _GRAPH) as file:
                    sp.save_npz(file, to_scipy(model.learned_matrix()), compressed=False)
            write_json(draft / SETTINGS, settings)
            write_json(draft / METRICS, metrics)
        Checkpoints(self.checkpoint_folder).delete()

    def source(self) -> Source:
        try:
            settings = read_json(self.existing(SETTINGS))
            source = Source(**settings["source"])
            return source.as_in_format_1() if settings["format_version"] == 1 else source
        except (KeyError, TypeError) as error:
            raise InputError(f"{self.folder / SETTINGS} does not say where the data came from") from error

    def scored_source(self) -> Source:
        """`evaluate` may have been given other labels than `train`."""
        scored_on = self.metrics().get("scored_on")
        return Source(**scored_on["source"]) if scored_on else self.source()

    @property
    def started_in_format_1(self) -> bool:
        if self.is_finished:
            settings = read_json(self.folder / SETTINGS)
            return settings.get("format_version") == 1 or STARTED_IN in (settings.get("job") or {})
        return Checkpoints(self.checkpoint_folder).job_with_earlier_defaults(2, Ranks()) is not None

    def own_and_data_files(self) -> list[Path]:
        files = [self.folder / MODEL_FILE, *self.files()]
        with contextlib.suppress(InputError):  # A folder with only a model names no data.
            files += self.source().files() + self.scored_source().files()
        return files

    def has_ids_of(self, dataset: Dataset) -> bool:
        was_generated = dataset.graph is None and dataset.features is None
        return was_generated or self.id_texts().equals(dataset.id_texts())

    def training_inputs(self, model: Method[Any], dataset: Dataset) -> Inputs:
        changed = f"of {dataset.name} have changed since {self.folder} was trained"
        try:
            inputs = model.inputs(dataset.graph, dataset.features)
        except InputError as error:
            raise InputError(f"the features {changed}, or one of them now gives the labels: {error}") from error
        if not was_fitted_on(model, inputs):
            raise InputError(f"the graph or features {changed}")
        if not self.has_ids_of(dataset):
            raise InputError(f"the ids {changed}")
        return inputs

    def job(self, rows: int) -> dict[str, Any] | None:
        """All that the results depend on. The earliest runs did not record it."""
        settings = read_json(self.existing(SETTINGS))
        return upgraded_job(settings["job"], settings["format_version"], rows) if settings.get("job") else None

    def embeddings(self, shape: tuple[int, int]) -> Tensor:
        if (rows := self.rows(EMBEDDINGS, shape[0])).shape != shape:
            raise InputError(f"{self.folder / EMBEDDINGS} holds {rows.shape}, but the run wrote {shape}")
        return torch.from_numpy(noted(rows, is_new=True))

    def edges(self) -> SparseMatrix | None:
        """The graph between the rows. A run of format 1 does not hold it, so its data is read."""
        if self.folder / EDGES in self.files():
            with np.load(self.existing(EDGES)) as file:
                arrays = {name: torch.from_numpy(file[name]) for name in file}
            pattern = Pattern(arrays["indptr"], arrays["indices"], len(arrays["indptr"]) - 1, symmetric=True)
            return SparseMatrix(pattern, arrays["weights"]) if "weights" in arrays else SparseMatrix.ones(pattern)
        if read_json(self.existing(SETTINGS))["format_version"] > 1:
            return None
        inputs = self.training_inputs(self.model("cpu"), self.source().load())
        return None if inputs.members else inputs.adjacency

    def save_predictor(self, predictor: Predictor) -> None:
        tensors = {name: value for name, value in vars(predictor).items() if isinstance(value, Tensor)}
        with self.adding(PROBE) as path:
            write_tensors(path, {"answers": dataclasses.asdict(predictor.answers), "hops": predictor.hops}, tensors)

    def predictor(self) -> Predictor | None:
        if self.folder / PROBE not in self.files():
            return None
        about, tensors = read_tensors(self.existing(PROBE))
        return Predictor(**tensors, answers=Answers(**about["answers"]), hops=tuple(about["hops"]))


def files_of(run: Path) -> list[Path]:
    """A run's own files and its data's, or else one model's file."""
    return RunFolder(run).own_and_data_files() if run.is_dir() else [run]
