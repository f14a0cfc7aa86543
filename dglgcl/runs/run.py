"""A finished run, and what can be done with it. Each verb imports what it needs, so a query does not wait for torch."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from numpy.typing import NDArray

from dglgcl._utils.progress import showing_progress

from .similar import Similarity
from .stored import MODEL, StoredRun
from .tables import TABLES, check_out, write_table
from .verdict import verdict

if TYPE_CHECKING:
    from torch import Tensor

    from .run_folder import RunFolder

_Path = str | PathLike[str]


class Run:
    """What `train_run` and `open_run` give. With `progress=True`, each method prints what its command does."""

    def __init__(self, folder: _Path, device: str = "auto") -> None:
        self.folder, self._device = Path(folder), device
        self._stored, self._kept = StoredRun(self.folder.absolute()), dict[str, tuple[int, Any]]()

    @property
    def _files(self) -> "RunFolder":
        from .run_folder import RunFolder

        return RunFolder(self._stored.folder)

    def _remembered(self, name: str, read: Callable[[], Any]) -> Any:
        """Until another run replaces this one."""
        written = (self._stored.folder / MODEL).stat().st_mtime_ns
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
        return self._remembered("ids", self._stored.node_ids)

    @property
    def node_types(self) -> NDArray[Any] | None:
        """The name of each row's type, if the graph has several. The ids are then like `user:3`."""
        return self._remembered("types", self._stored.node_types)

    @property
    def embeddings(self) -> "Tensor":
        """Mapped from the run's file, which a change to them does not reach."""
        return self._remembered("rows", lambda: self._files.embeddings((len(self.node_ids), self.model.embedding_dim_)))

    @property
    def metrics(self) -> dict[str, Any]:
        """Times, losses and scores, as in metrics.json."""
        return self._stored.metrics()

    @property
    def verdict(self) -> str:
        """In one sentence, whether training helped."""
        return verdict(self.metrics)

    def similar(
        self,
        ids: Any = None,
        k: int = 10,
        *,
        unlinked: bool = False,
        type: str | None = None,
        out: _Path | None = None,
        overwrite: bool = False,
        progress: bool = False,
    ) -> pa.Table:
        """Each node's top k, the best first, as a table of id, other and score. The score is the cosine.

        Args:
            ids: One id or several. By default all.
            unlinked: Leave out a node's neighbours. A bipartite graph offers the other type, by its link score.
            type: Of the ids. Where an id has another type, such as `user:3`, the type to look among.
            out: Also write the table, as .csv, .tsv or .parquet.
        """
        if out:
            check_out(Path(out), TABLES, overwrite, self._files.own_and_data_files() if Path(out).exists() else [])
        with showing_progress(progress) as shown:
            similarity = self._remembered("similarity", lambda: Similarity(self._stored, self._device))
            table = similarity.top(ids, k, unlinked, type, shown)
            if out:
                write_table(Path(out), [table], table)
                shown.say(f"Saved {len(table):,} pairs to {out}")
        return table

    def predict(self, data: Any = None, *, smooth: bool | None = None, progress: bool = False) -> pa.Table:
        """A table of id, prediction and confidence: for the run's rows, or for new data. See `dglgcl.runs.predict`."""
        from .new_data import predict

        return predict(self._stored.folder, data, smooth=smooth, device=self._device, progress=progress)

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
        from .scoring import score_again

        score_again(self._files, {"root": root, "labels": labels, "split": split}, read, links, self._device, progress)
        return self.metrics

    def export(self, out: _Path, *, graph: bool = False, overwrite: bool = False, progress: bool = False) -> None:
        """Write the embeddings, or the learned `graph`, with your ids. The name's ending picks the format."""
        from .exports import export_run

        export_run(self._files, Path(out), graph, overwrite, progress)

    def report(
        self, out: _Path | None = None, *, root: Path | None = None, overwrite: bool = False, progress: bool = False
    ) -> Path:
        """Write one HTML page, by default report.html in the run. `root` is where named data sets are now."""
        from .report import write_report

        if out:
            check_out(Path(out), (".html", ".htm"), overwrite, [])
        with showing_progress(progress) as shown, shown.task("Drawing the report"):
            shown.say(f"Saved the report to {(page := write_report(self._files.folder, out, root=root))}")
        return page


def open_run(folder: _Path, *, device: str = "auto") -> Run:
    """Open what `train_run` or `dglgcl train` wrote."""
    StoredRun(Path(folder)).existing(MODEL)
    return Run(folder, device)
