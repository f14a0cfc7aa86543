"""A finished run, and what can be done with it."""

import dataclasses
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from torch import Tensor

from dglgcl._utils.errors import InputError
from dglgcl._utils.files import check_not_an_input
from dglgcl._utils.progress import showing_progress
from dglgcl._utils.runtime import running
from dglgcl.data import Source
from dglgcl.evaluation import Task
from dglgcl.methods import load
from dglgcl.methods.base import MODEL_FILE, GraphLearner

from .exports import EMBEDDING_FORMATS, GRAPH_FORMATS, checked_format, export_embeddings, export_graph
from .report import write_report
from .run_folder import RunFolder
from .scoring import check_unrecorded_selection, load_data, score_labels, score_links, score_without_data

_Path = str | PathLike[str]


def files_of(run: Path) -> list[Path]:
    """A run's own files and its data's, or else one model's file."""
    return RunFolder(run).own_and_data_files() if run.is_dir() else [run]


def _check_out(out: Path, formats: tuple[str, ...], overwrite: bool, inputs: list[Path]) -> str:
    suffix = checked_format(out, formats)
    check_not_an_input(out, inputs)
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or add --overwrite")
    return suffix


class Run:
    """What `train_run` and `open_run` give. With `progress=True`, each method prints what its command does."""

    def __init__(self, folder: _Path, device: str = "auto") -> None:
        self.folder, self._device = Path(folder), device
        self._files, self._kept = RunFolder(self.folder.absolute()), dict[str, tuple[int, Any]]()

    def _remembered(self, name: str, read: Callable[[], Any]) -> Any:
        """Until another run replaces this one."""
        written = (self._files.folder / MODEL_FILE).stat().st_mtime_ns
        if self._kept.get(name, [None])[0] != written:
            self._kept[name] = written, read()
        return self._kept[name][1]

    @property
    def model(self) -> Any:
        """The fitted model."""
        return self._remembered("model", lambda: self._files.model(self._device))

    @property
    def node_ids(self) -> NDArray[Any]:
        """Your own id for each row of `embeddings`."""
        return self._remembered("ids", self._files.node_ids)

    @property
    def node_types(self) -> NDArray[Any] | None:
        """The name of each row's type, if the graph has several. The ids are then like `user:3`."""
        return self._remembered("types", self._files.node_types)

    @property
    def embeddings(self) -> Tensor:
        """Mapped from the run's file, which a change to them does not reach."""
        return self._remembered("rows", lambda: self._files.embeddings((len(self.node_ids), self.model.embedding_dim_)))

    @property
    def metrics(self) -> dict[str, Any]:
        """Times, losses and scores, as in metrics.json."""
        return self._files.metrics()

    def evaluate(
        self,
        *,
        root: _Path | None = None,
        labels: _Path | None = None,
        split: int | _Path | None = None,
        read: dict[str, Any] | None = None,
        links: bool = False,
        progress: bool = False,
    ) -> dict[str, Any]:
        """Score it on the data that it was trained on, perhaps with other labels, and return the new `metrics`."""
        model, files, trained_on = self._files.model(self._device), self._files, self._files.source()
        named = {"root": root, "labels": labels, "split": split}
        changes: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
        kept = {name: value for name, value in trained_on.read.items() if name.partition(".")[0] not in changes}
        source = dataclasses.replace(trained_on, read=kept | (read or {}), **changes)
        with running(progress, lambda: "open the run with device='cpu'") as runtime:
            if source.data is None:
                if not score_without_data(files, model, runtime):
                    raise InputError("this run has no data, and with rank_weight=0 nothing else to be scored on")
                return self.metrics
            dataset = load_data(source, model, runtime.progress)
            inputs = files.training_inputs(model, dataset).using(runtime)
            check_unrecorded_selection(files, model, dataset)
            if dataset.labels is not None or not links:
                score_labels(files, model, inputs, Task(dataset), source)
            if links:
                score_links(files, model, dataset, source.split_number, runtime)
        return self.metrics

    def export(self, out: _Path, *, graph: bool = False, overwrite: bool = False, progress: bool = False) -> None:
        """Write the embeddings, or the learned `graph`, with your ids. The name's ending picks the format."""
        _check_out(Path(out), GRAPH_FORMATS if graph else EMBEDDING_FORMATS, overwrite, files_of(self._files.folder))
        ids, model = self._files.node_ids(), self._files.model("cpu")
        with showing_progress(progress) as shown, shown.task(f"Writing {Path(out).name}"):
            if not graph:
                export_embeddings(self._files.embeddings((len(ids), model.embedding_dim_)), out, ids, self.node_types)
            elif isinstance(model, GraphLearner):
                export_graph(model.learned_graph_, out, ids, self.node_types)
            else:
                raise InputError(f"only SUBLIME learns a graph, and {self.folder} is a run of {model.title}")
            shown.say(f"Saved the {'learned graph' if graph else 'embeddings'} of {len(ids):,} ids to {out}")

    def report(
        self, out: _Path | None = None, *, root: Path | None = None, overwrite: bool = False, progress: bool = False
    ) -> Path:
        """Write one HTML page, by default report.html in the run. `root` is where named data sets are now."""
        if out:
            _check_out(Path(out), (".html", ".htm"), overwrite, [])
        with showing_progress(progress) as shown, shown.task("Drawing the report"):
            shown.say(f"Saved the report to {(page := write_report(self._files.folder, out, root=root))}")
        return page


def open_run(folder: _Path, *, device: str = "auto") -> Run:
    """Open what `train_run` or `dglgcl train` wrote."""
    RunFolder(Path(folder)).existing(MODEL_FILE)
    return Run(folder, device)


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
    direct = _check_out(out, EMBEDDING_FORMATS, overwrite, files_of(Path(run)) + source.files()) == ".npy"
    model = load(run, device=device)
    with showing_progress(progress) as shown:
        dataset = load_data(source, model, shown)
        if direct and dataset.node_ids is not None:
            shown.say("A .npy file has no ids; a .parquet or .csv file would hold them too")
        vectors = model.embed(dataset.graph, dataset.features, out=out if direct else None, progress=shown)
        if not direct:
            export_embeddings(vectors, out, dataset.node_ids, dataset.node_types)
        shown.say(f"Saved {len(vectors):,} x {vectors.shape[1]} embeddings to {out}")
