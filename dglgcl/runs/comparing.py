"""Comparing methods on one split, over seeds."""

import contextlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor

from dglgcl._inputs import Inputs
from dglgcl._training import Checkpoints
from dglgcl._utils.digests import digest_of, file_digest
from dglgcl._utils.errors import InputError
from dglgcl._utils.files import read_json
from dglgcl._utils.limits import watching_memory
from dglgcl._utils.runtime import running
from dglgcl.data import Dataset, Source
from dglgcl.evaluation import Task, link_scores, probe_score, split_edges
from dglgcl.methods import METHODS, method_named
from dglgcl.methods.base import Method, NodeMethod, encode, fitted_copy

from .folder import ResultFolder
from .standings import REPORT, TABLE, Standings
from .summaries import describe_data
from .verdict import LINK_AUC, METRIC_NAMES

_RESULTS = "results.json"
_Judge = Callable[[Tensor], dict[str, float]]


def _suited(dataset: Dataset) -> list[str]:
    if dataset.is_collection:
        return ["autogcl", "structural"]
    if dataset.graph is None:
        return ["sublime"]
    return ["sail", "ftgcl", "sublime", "autogcl", *["structural"] * (dataset.features is None)]


def _judge(dataset: Dataset, seed: int) -> tuple[Dataset, _Judge, str, int, str]:
    """What the methods may see, what scores them, its metric's name, its validation rows, and a digest of those."""
    if dataset.labels is not None:
        task = Task(dataset)

        def by_labels(vectors: Tensor) -> dict[str, float]:
            return {"valid": (score := probe_score(vectors, task)).valid, "test": score.test()}

        return dataset, by_labels, METRIC_NAMES[task.metric], len(task.split.valid), task.digest()
    if dataset.graph is None or dataset.is_collection:
        raise InputError(f"{dataset.name} has neither labels nor one graph's links to rank the methods by")
    edges = split_edges(dataset.graph, seed)

    def by_links(vectors: Tensor) -> dict[str, float]:
        return {part: link_scores(vectors, getattr(edges, part))["auc"] for part in ("valid", "test")}

    return replace(dataset, graph=edges.graph), by_links, LINK_AUC, len(edges.valid.is_edge), str(seed)


def _measured(model: Method[Any], inputs: Inputs, seed: int, judge: _Judge, folder: Path) -> dict[str, Any]:
    # A copy, so that no method's time is shortened by what another has left with the inputs.
    inputs, started, checkpoints = replace(inputs), time.perf_counter(), Checkpoints(folder)
    with watching_memory() as peak:
        fitted = fitted_copy(model, inputs, None, checkpoints, seed=seed)
        vectors = encode(fitted, inputs)
    result = {"seconds": time.perf_counter() - started, "peak_memory_bytes": peak()} | judge(vectors)
    is_trained = bool(fitted.history_.losses)
    del fitted, vectors
    if is_trained and seed == model.settings.seed:
        result["untrained"] = judge(encode(fitted_copy(model, inputs, epochs=0), inputs))["valid"]
    return result


def _models(methods: Sequence[Any], dataset: Dataset, options: dict[str, Any]) -> dict[str, Method[Any]]:
    """By their names in the table."""
    wanted, models = [*(methods or _suited(dataset))], dict[str, Method[Any]]()
    if not dataset.is_collection and not any(getattr(one, "name", one) == "propagation" for one in wanted):
        wanted.append("propagation")
    for one in wanted:
        if isinstance(one, Method):
            models[repr(one) if one.preset is None else f"{one!r}, {one.preset}"] = one.__sklearn_clone__()
        else:
            known = {"device", *(kind := method_named(one)).settings_type.model_fields}
            models[kind.title] = kind(**{name: value for name, value in options.items() if name in known})
    if refused := [one.title for one in models.values() if dataset.is_collection and not one.takes_collections]:
        raise InputError(f"{dataset.name} is a collection of graphs, which {refused[0]} does not take")
    return models


def compare(
    data: Source | str | PathLike[str],
    out: str | PathLike[str],
    *,
    methods: Sequence[str | Method[Any]] = (),
    seeds: int = 3,
    settings: dict[str, Any] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> Standings:
    """What `dglgcl compare` does. The same call goes on from what `out` holds, also with more methods or seeds.

    Args:
        data: A data set's name, a path, or a `dglgcl.data.Source`.
        out: A folder for the table and the report.
        methods: Names, or models with your settings. By default those that suit the data. `Propagation` is added.
        seeds: Fits of each method. The split stays the same.
        settings: For each of the named methods that has them.
        overwrite: Start again, or use a folder that is not empty.
    """
    if not isinstance(seeds, Integral) or not 1 <= seeds <= 1000:
        raise InputError(f"seeds must be a whole number from 1 to 1,000, not {seeds!r}")
    methods = methods.split(",") if isinstance(methods, str) else methods
    methods = [method_named(one.strip()).name if isinstance(one, str) else one for one in methods]
    if unknown := (settings or {}).keys() - {
        name for one in METHODS.values() for name in one.settings_type.model_fields
    }:
        raise InputError(f"no method has the setting {min(unknown)!r}")
    source, folder = Source.of(data), ResultFolder(Path(out))
    resumes = folder.folder / _RESULTS in folder.files() and not overwrite
    with folder.claimed(overwrite or resumes), running(progress, lambda: "leave methods out") as runtime:
        if folder.files() and folder.folder / _RESULTS not in folder.files():
            raise InputError(f"{out} holds a run; give --out a folder of its own")
        folder.check_replaceable([_RESULTS, TABLE, REPORT], source.files())
        dataset, inputs = source.load(runtime.progress), dict[Any, Inputs]()
        models = _models(methods, dataset, {"device": device} | (settings or {}))
        seen, judge, metric, rows, judged_by = _judge(dataset, source.split_number)

        def inputs_of(model: Method[Any]) -> Inputs:
            kind = (
                isinstance(model, NodeMethod) or model.name,
                getattr(model.settings, "text_model", None),
                model.device,
            )
            if kind not in inputs:
                inputs[kind] = model.training_inputs(seen.graph, seen.features).using(runtime)
            return inputs[kind]

        files = [(file.name, file_digest(file)) for file in source.files() if file.is_file()]
        about = digest_of([], [dataset.name, files, source.to_json()["read"], judged_by])
        stored = read_json(folder.existing(_RESULTS)) if resumes else {"data": about, "fits": {}}
        if stored["data"] != about:
            raise InputError(f"{out} compares other data, labels or split; choose another --out, or add --overwrite")
        folder.add(_RESULTS, json.dumps(stored, indent=2))
        results = {name: list[dict[str, Any]]() for name in models}
        for at, name in runtime.progress.track([(at, name) for at in range(seeds) for name in models], "Comparing"):
            model = models[name]
            key = f"{model.name}-{digest_of([], [name, model.settings.model_dump()])[:8]}-{at}"
            if "error" in stored["fits"].get(key, ["error"]) and not any("error" in one for one in results[name]):
                saving = folder.folder / f"checkpoints-{key}"
                if overwrite:
                    Checkpoints(saving).delete()
                with runtime.progress.task(f"{name}, seed {(seed := model.settings.seed + at)}"):
                    try:
                        stored["fits"][key] = _measured(model, inputs_of(model), seed, judge, saving)
                    except (InputError, MemoryError) as error:
                        stored["fits"][key] = {"error": str(error)}
                folder.add(_RESULTS, json.dumps(stored, indent=2))
                Checkpoints(saving).delete()
                with contextlib.suppress(OSError):
                    saving.rmdir()
            results[name] += [stored["fits"][key]] if key in stored["fits"] else []
        standings = Standings.of(dataset.name, metric, rows, results)
        standings.write(folder, describe_data(dataset))
        runtime.progress.say(standings, "", describe_data(dataset), f"Saved to {folder.folder / REPORT}")
    return standings
