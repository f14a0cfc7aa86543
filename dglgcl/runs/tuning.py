"""Fine-tuning a run's model, beside the same network from scratch."""

import contextlib
from os import PathLike
from pathlib import Path
from typing import Any

from dglgcl._training import Checkpoints, check_same_job
from dglgcl._utils.errors import InputError
from dglgcl._utils.files import read_json, save_array, write_json
from dglgcl._utils.runtime import running
from dglgcl.data import Source
from dglgcl.finetuning import FineTuned, FinetuneSettings, load_tuned
from dglgcl.finetuning.tuned import TUNED_FILE
from dglgcl.finetuning.tuning import PRETRAINING, Job, tuning_advice
from dglgcl.methods import load
from dglgcl_kernels import reusing_memory

from .folder import ResultFolder
from .run_folder import RunFolder, files_of
from .score_tables import tuning_tables
from .scoring import check_unrecorded_selection, load_data
from .stored import CHECKPOINTS, METRICS

_PREDICTIONS = "predictions.npy"
_SUBJECTS = ("pretrained", "scratch")


class TuningFolder(ResultFolder):
    """Each subject has a folder of checkpoints, until the results are written."""

    def __init__(self, folder: Path, every: float | None = None) -> None:
        super().__init__(folder)
        self.checkpoints = {name: Checkpoints(folder / CHECKPOINTS / name, every) for name in _SUBJECTS}
        self._all = [Checkpoints(self.checkpoints["pretrained"].folder / PRETRAINING), *self.checkpoints.values()]

    @property
    def has_checkpoints(self) -> bool:
        return any(one.files() for one in self._all)

    @property
    def is_unfinished(self) -> bool:
        return super().is_unfinished or self.has_checkpoints

    @property
    def _can_resume(self) -> bool:
        return self.is_unfinished or self.folder / TUNED_FILE in self.files()

    def delete_checkpoints(self) -> None:
        if self.has_checkpoints:
            for one in self._all:
                one.delete()
            for folder in (*(one.folder for one in self._all), self.folder / CHECKPOINTS):
                with contextlib.suppress(OSError):  # Other files keep the folder.
                    folder.rmdir()

    def is_done(self, job: Job, overwrite: bool) -> bool:
        """Whether it holds this very job's results. Another job's are refused, unless they may be overwritten."""
        if self.is_unfinished or self.folder / TUNED_FILE not in self.files():
            return False
        try:
            check_same_job(self.folder, read_json(self.existing(METRICS))["job"], job.describe())
            self.existing(TUNED_FILE)
        except InputError:
            if not overwrite:
                raise
            return False
        return True

    def save(self, tuned: FineTuned, job: Job, source: Source, scores: dict[str, Any]) -> None:
        classes = None if tuned.classes_ is None else tuned.classes_.tolist()
        about: dict[str, Any] = {"task": tuned.task, "metric": tuned.metric_, "classes": classes, "scores": scores}
        about |= {"selected_epoch": tuned.selected_epoch_, "settings": tuned.settings.model_dump()}
        with self.replacing() as draft:
            if tuned.task != "link":
                save_array(draft / _PREDICTIONS, tuned.predict(job.dataset.graph, job.dataset.features).numpy())
            tuned.save(draft / TUNED_FILE)
            write_json(draft / METRICS, about | {"source": source.to_json(), "job": job.describe()})
        self.delete_checkpoints()


def finetune_run(
    run: str | PathLike[str],
    data: Source | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    task: Any = None,
    settings: dict[str, Any] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    resume: bool = False,
    checkpoint_every: float | None = None,
    progress: bool = False,
) -> FineTuned:
    """What `dglgcl finetune` does. The folder `out` gets the network, the scores and the predictions."""
    model, source, settings = load(run, device=device), Source.of(data), settings or {}
    FinetuneSettings.checked(settings)
    results = TuningFolder(Path(out), checkpoint_every) if out else None
    if not results and (resume or checkpoint_every is not None):
        raise InputError("--resume and --checkpoint-every need --out, where the checkpoints are kept")
    if (
        results
        and not results.has_checkpoints
        and ((held := RunFolder(results.folder)).is_finished or held.is_unfinished)
    ):
        raise InputError(f"{out} holds a run; give --out a folder of its own")
    claim = results.claimed(overwrite, resume) if results else contextlib.nullcontext()
    with claim, running(progress, tuning_advice) as runtime, reusing_memory():
        if results:
            names = [METRICS, _PREDICTIONS, TUNED_FILE] + [CHECKPOINTS] * (results.folder / CHECKPOINTS).is_file()
            results.check_can_take(names, files_of(Path(run)) + source.files())
        dataset = load_data(source, model, runtime.progress)
        check_unrecorded_selection(RunFolder(Path(run)), model, dataset)
        job = Job.checked(model, dataset, task, source.split_number, settings)
        if results and resume and results.is_done(job, overwrite):
            runtime.progress.say(f"{out} is fine-tuned already")
            return load_tuned(results.folder, device)
        if results and not resume:
            results.delete_checkpoints()
        checkpoints = results.checkpoints if results else {}
        subjects = {name: job.run(name == "pretrained", checkpoints.get(name), runtime) for name in _SUBJECTS}
        tuned, scores = subjects["pretrained"], {name: one.score_.to_json() for name, one in subjects.items()}
        runtime.progress.say(*tuning_tables(f"{dataset.name}, {tuned.task} task", tuned.metric_, scores))
        if results:
            results.save(tuned, job, source, scores)
    return tuned
