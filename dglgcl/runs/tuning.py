"""Fine-tuning a run's model, beside the same network from scratch."""

import contextlib
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from dglgcl._utils.errors import InputError
from dglgcl._utils.files import save_array, write_json
from dglgcl._utils.progress import showing_progress
from dglgcl.data import Source
from dglgcl.finetuning import FineTuned, finetune
from dglgcl.finetuning.settings import FinetuneSettings
from dglgcl.methods import load

from .run import files_of
from .run_folder import RunFolder
from .score_tables import tuning_tables
from .scoring import check_unrecorded_selection, load_data

_METRICS, _PREDICTIONS = "metrics.json", "predictions.npy"


def finetune_run(
    run: str | PathLike[str],
    data: Source | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    task: Any = None,
    settings: dict[str, Any] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> FineTuned:
    """What `dglgcl finetune` does. The folder `out` gets the scores and the predictions."""
    model, source, settings = load(run, device=device), Source.of(data), settings or {}
    FinetuneSettings.checked(settings)
    results = RunFolder(Path(out)) if out else None
    if results and (results.is_finished or results.is_unfinished):
        raise InputError(f"{out} holds a run; give --out a folder of its own")
    with showing_progress(progress) as shown, results.claimed(overwrite) if results else contextlib.nullcontext():
        if results:
            results.check_can_take([_METRICS, _PREDICTIONS], files_of(Path(run)) + source.files())
        dataset = load_data(source, model, shown)
        check_unrecorded_selection(RunFolder(Path(run)), model, dataset)
        tune = partial(finetune, model, dataset, task, split=source.split_number, progress=shown, **settings)
        subjects = {"pretrained": (tuned := tune()), "scratch": tune(pretrained=False)}
        scores = {name: one.score_.to_json() for name, one in subjects.items()}
        shown.say(*tuning_tables(f"{dataset.name}, {tuned.task} task", tuned.metric_, scores))
        if results:
            classes = None if tuned.classes_ is None else tuned.classes_.tolist()
            about: dict[str, Any] = {"task": tuned.task, "metric": tuned.metric_, "classes": classes, "scores": scores}
            about |= {"selected_epoch": tuned.selected_epoch_, "settings": tuned.settings.model_dump()}
            with results.replacing() as draft:
                if tuned.task != "link":
                    save_array(draft / _PREDICTIONS, tuned.predict(dataset.graph, dataset.features).numpy())
                write_json(draft / _METRICS, about)
    return tuned
