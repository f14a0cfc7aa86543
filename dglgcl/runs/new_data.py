"""Using a trained model on data: embedding it into a file, and predicting its labels."""

from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
from torch import Tensor

from dglgcl._graph import to_adjacency
from dglgcl._utils.errors import InputError
from dglgcl._utils.files import read_json
from dglgcl._utils.progress import Progress, showing_progress
from dglgcl._utils.runtime import Runtime
from dglgcl.data import Source
from dglgcl.evaluation.answers import Answers
from dglgcl.evaluation.predictor import USUAL_HOPS
from dglgcl.finetuning import load_tuned
from dglgcl.methods import load
from dglgcl.methods.base import read_model

from .exports import EMBEDDING_FORMATS, export_embeddings, identities
from .run_folder import RunFolder, files_of
from .scoring import load_data, saved_predictor
from .stored import METRICS, MODEL
from .tables import TABLES, check_out, write_table

_Path = str | PathLike[str]


def _as_it_was_read(run: Path, source: Source) -> Source:
    """A model of format 1 would meet other nodes and columns in files that are read as they are now."""
    return source.as_in_format_1() if read_model(run, header_only=True)[0]["format_version"] == 1 else source


def embed_to_file(
    run: _Path,
    data: Source | _Path,
    out: _Path,
    *,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> None:
    """What `dglgcl embed` does. `run` is a run's folder or a model's file."""
    source, out = Source.of(data), Path(out)
    direct = check_out(out, EMBEDDING_FORMATS, overwrite, files_of(Path(run)) + source.files()) == ".npy"
    model = load(run, device=device)
    with showing_progress(progress) as shown:
        dataset = load_data(_as_it_was_read(Path(run), source), model, shown)
        if direct and dataset.node_ids is not None:
            shown.say("A .npy file has no ids; a .parquet or .csv file would hold them too")
        vectors = model.embed(dataset.graph, dataset.features, out=out if direct else None, progress=shown)
        if not direct:
            export_embeddings(vectors, out, dataset.node_ids, dataset.node_types)
        shown.say(f"Saved {len(vectors):,} x {vectors.shape[1]} embeddings to {out}")


def _table(answers: Answers, predictions: Tensor, ids: Any, types: Any) -> pa.Table:
    nodes = identities(ids, types, len(predictions))
    columns = {"id": nodes["id"]} | answers.columns(predictions)
    return pa.table(columns | ({} if types is None else {"type": nodes["type"]}))


def _by_tuned_network(run: RunFolder, source: Source | None, device: str, shown: Progress) -> pa.Table:
    if (tuned := load_tuned(run.folder, device=device)).task == "link":
        raise InputError(f"{run.folder} predicts pairs; in Python, give them to load_tuned(folder).predict")
    dataset = load_data(source or Source(**read_json(run.existing(METRICS))["source"]), tuned.model, shown)
    return _table(tuned.answers_, tuned.predict(dataset.graph, dataset.features), dataset.node_ids, dataset.node_types)


def _by_probe(run: RunFolder, source: Source | None, smooth: bool | None, device: str, shown: Progress) -> pa.Table:
    predictor = saved_predictor(run, device, Runtime(progress=shown))
    hops = predictor.hops[source is not None]
    hops = hops if smooth is None else (hops or USUAL_HOPS) * smooth
    ids: Any
    if source is None:
        ids, types, graph = run.node_ids(), run.node_types(), run.edges() if hops else None
        vectors = run.embeddings((len(ids), len(predictor.weight)))
    else:
        dataset = load_data(_as_it_was_read(run.folder, source), model := run.model(device), shown)
        ids, types, vectors = (
            dataset.node_ids,
            dataset.node_types,
            model.embed(dataset.graph, dataset.features, progress=shown),
        )
        graph = (
            to_adjacency(dataset.graph) if hops and dataset.graph is not None and not dataset.is_collection else None
        )
    if smooth and graph is None:
        raise InputError("smoothing needs a graph between the rows")
    if graph is not None:
        shown.say(f"The predictions are smoothed over {hops} hop{'s' * (hops > 1)} of the graph")
    return _table(predictor.answers, predictor.predictions(vectors, graph, hops, source is None), ids, types)


def predict(
    run: _Path,
    data: Source | _Path | None = None,
    out: _Path | None = None,
    *,
    smooth: bool | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> pa.Table:
    """What `dglgcl predict` does: a table of id, prediction and confidence.

    Args:
        run: A run that was scored with labels, or the folder that `finetune` wrote.
        data: New data. By default, the run's own rows.
        out: Also write the table, as .csv, .tsv or .parquet.
        smooth: Whether to average a probe's predictions over the graph. By default validation decides.
    """
    files, source = RunFolder(Path(run)), None if data is None else Source.of(data)
    if out:
        check_out(Path(out), TABLES, overwrite, files_of(Path(run)) + (source.files() if source else []))
    is_tuned = files.folder / METRICS in files.files() and files.folder / MODEL not in files.files()
    if is_tuned and smooth:
        raise InputError("smoothing is for a run's probe, and not for a fine-tuned network")
    with showing_progress(progress) as shown:
        if is_tuned:
            table = _by_tuned_network(files, source, device, shown)
        else:
            table = _by_probe(files, source, smooth, device, shown)
        if out:
            write_table(Path(out), [table], table)
            shown.say(f"Saved {len(table):,} predictions to {out}")
    return table
