"""What `dglgcl train` does."""

import contextlib
import dataclasses
import time
from dataclasses import dataclass
from typing import Any

from .. import ranks
from ..checkpoints import Checkpoints, check_same_job
from ..data import Dataset
from ..data.source import Source
from ..errors import InputError
from ..evaluation import Task, split_edges
from ..evaluation.graph_suite import with_training_labels
from ..evaluation.suite import selection_score
from ..formats import STARTED_IN
from ..inputs import Inputs
from ..limits import peak_memory
from ..methods import method_named
from ..methods.autogcl import AutoGCL
from ..methods.base import Method
from ..progress import showing_progress
from ..runs import Run
from .commands import load_data, score, score_links, score_ranking
from .tables import describe_training, say


@dataclass
class Train:
    source: Source
    run: Run
    select_by_validation: bool
    evaluate: bool
    links: bool
    semi_supervised: bool
    overwrite: bool
    resume: bool
    checkpoint_seconds: float | None

    def __call__(self, method: str, preset: str | None, device: str, settings: dict[str, Any]) -> None:
        # The other ranks stay until the scores are done, as torchrun waits only five minutes for a late one.
        with ranks.together(device), contextlib.ExitStack() as held:
            started, leads = time.perf_counter(), ranks.leads()
            model = method_named(method)(preset=preset, device=device, **settings)
            if self.semi_supervised and not isinstance(model, AutoGCL):
                raise InputError("--semi-supervised is for autogcl")
            checkpoints = Checkpoints(self.run.checkpoint_folder, self.checkpoint_seconds, resume=self.resume)
            if leads:
                held.enter_context(self.run.claimed(self.overwrite, self.resume))
                held.enter_context(showing_progress())
            dataset = load_data(self.source, model)
            task = self._task(dataset)
            inputs = model.training_inputs(dataset.graph, dataset.features)
            known = with_training_labels(inputs, task) if task and self.semi_supervised else inputs
            if task and self.select_by_validation:
                checkpoints.job["labels"] = task.digest()
            if ranks.value_from(0, leads and self._is_done(model, dataset, known, checkpoints)):
                say(f"{self.run.folder} is trained already")
                model = self.run.model(device) if leads else model
            else:
                if leads:
                    self.run.check_can_save(model, self.source)
                model = self._fit_and_save(model, dataset, known, task, checkpoints, time.perf_counter() - started)
            if leads:
                with ranks.alone():
                    self._score(model, dataset, inputs, task)

    def _task(self, dataset: Dataset) -> Task | None:
        """What would stop the scoring is refused before training."""
        if self.links:
            split_edges(dataset.one_graph, self.source.split_number)
        scored = self.evaluate and dataset.labels is not None and not dataset.has_properties
        return Task(dataset) if scored or self.select_by_validation or self.semi_supervised else None

    def _is_done(self, model: Method[Any], dataset: Dataset, inputs: Inputs, checkpoints: Checkpoints) -> bool:
        if not (self.resume and self.run.is_finished):
            return False
        try:
            if not (saved := self.run.job(len(inputs))):
                raise InputError(f"cannot resume: {self.run.folder} is a finished run that has no job; use evaluate")
            model = model.continuing(saved) if STARTED_IN in saved else model
            model.start(inputs)
            check_same_job(self.run.folder, saved, checkpoints.job | model.job(inputs, self.select_by_validation))
            self.run.check_whole()
            if not self.run.has_ids_of(dataset):
                raise InputError(f"cannot resume: {self.run.folder} was trained with other ids")
        except InputError:
            if not self.overwrite:
                raise
            return False
        return True

    def _fit_and_save(
        self,
        model: Method[Any],
        dataset: Dataset,
        inputs: Inputs,
        task: Task | None,
        checkpoints: Checkpoints,
        load_seconds: float,
    ) -> Method[Any]:
        started, picks = time.perf_counter(), task if self.select_by_validation else None
        model = model.fitted_copy(
            inputs, (lambda now: selection_score(now, inputs, picks).valid) if picks else None, checkpoints
        )
        fitted = time.perf_counter()
        metrics = {
            "data": dataset.name,
            "rows": len(inputs),
            "select": "valid" if picks else "last",
            "selected_epoch": model.selected_epoch_,
            "steps": len(model.history_.losses),
            "load_seconds": load_seconds,
            "fit_seconds": fitted - started,
            **dataclasses.asdict(model.history_),
        }
        self.run.save(model, inputs, self.source, dataset.node_ids, metrics, checkpoints.job)
        if ranks.leads():
            self.run.add_metrics({"save_seconds": time.perf_counter() - fitted, "peak_memory_bytes": peak_memory()})
        say(f"{describe_training(model, fitted - started)}\nSaved to {self.run.folder}")
        return model

    def _score(self, model: Method[Any], dataset: Dataset, inputs: Inputs, task: Task | None) -> None:
        if self.evaluate and task:
            score(self.run, model, dataset, inputs, task, self.source)
        if self.evaluate and self.source.data is None and model.settings_.rank_weight:
            score_ranking(self.run, model)
        if self.links:
            score_links(self.run, model, dataset, self.source.split_number)
