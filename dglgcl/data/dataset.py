"""What a loader returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._graph import dgl, type_of_each_node
from dglgcl._inputs import as_text, is_heterograph, is_pyg_heterograph, unpacked_graph
from dglgcl._utils.errors import InputError

from .targets import UNLABELLED as UNLABELLED
from .targets import has_label


class Split(NamedTuple):
    train: Tensor
    valid: Tensor
    test: Tensor


@dataclass(frozen=True)
class Dataset:
    name: str
    graph: dgl.DGLGraph | None
    features: Any
    """A dense tensor, a SciPy sparse matrix, or an Arrow table where some cells are no numbers. None without any."""
    labels: Tensor | None = None
    """A class for each node, -1 where it is unknown. Or a column for each value to predict, or of 0 and 1 for each of
    several labels, with NaN where it is unknown."""
    split: Split | None = None
    metric: str = "accuracy"
    """Or "roc_auc" for two classes; "f1", "roc_auc" or "ap" for several labels; "rmse" for regression."""
    ogb_name: str | None = None
    edge_rows: int = 0
    """How many edges the files list, before they are symmetrised and merged."""
    node_ids: NDArray[Any] | None = None
    """Each row's id in the files, where those are not 0, 1, 2 and so on."""

    per_graph: bool = False
    """Whether `graph` is a batch of graphs, and labels and split are of those. A list of graphs always is."""
    class_names: tuple[str, ...] | None = None
    """Of the classes 0, 1, 2 and so on, or of the labels' columns, where the files name them."""
    feature_names: tuple[str, ...] = ()
    """The columns of a table that the features come from."""
    notes: tuple[str, ...] = ()
    """How a user's tables were understood."""

    def __post_init__(self) -> None:
        """A heterograph becomes one graph with types, so that rows are counted and named as a model's are."""
        if not self.per_graph and (is_heterograph(self.graph) or is_pyg_heterograph(self.graph)):
            graph, features = unpacked_graph(self.graph, self.features)
            vars(self).update(graph=graph, features=features)
            if self.node_ids is None:
                vars(self)["node_ids"] = graph.node_ids

    @property
    def is_collection(self) -> bool:
        return self.per_graph or isinstance(self.graph, list | tuple)

    @property
    def node_types(self) -> NDArray[Any] | None:
        """The name of each node's type, where there are several."""
        return type_of_each_node(self.graph)

    @property
    def row_kind(self) -> str:
        return "graphs" if self.is_collection else "nodes"

    @property
    def num_rows(self) -> int:
        """Of the labels and the embeddings."""
        if self.is_collection:
            return self.graph.batch_size if isinstance(self.graph, dgl.DGLGraph) else len(self.graph or ())
        if self.features is not None:
            return np.shape(self.features)[0]
        if self.graph is None:
            raise InputError(f"{self.name} has neither a graph nor features")
        return self.graph.num_nodes()

    def id_texts(self) -> pa.Array:
        return as_text(np.arange(self.num_rows) if self.node_ids is None else self.node_ids)

    @property
    def one_graph(self) -> dgl.DGLGraph | None:
        if self.is_collection:
            raise InputError(f"{self.name} is a collection of graphs, and this needs one graph")
        return self.graph


def random_split(labels: Tensor, seed: int) -> Split:
    """10% / 10% / 80% of the labelled nodes."""
    labelled = has_label(labels).nonzero()[:, 0]
    order = labelled[np.random.default_rng(seed).permutation(len(labelled))]
    tenth = max(1, len(order) // 10)
    return Split(order[:tenth], order[tenth : 2 * tenth], order[2 * tenth :])
