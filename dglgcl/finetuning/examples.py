"""From a user's graph and features to what a fine-tuned network reads."""

from typing import Any, Literal, NamedTuple

from torch import Tensor

from dglgcl._graph import gcn_operator
from dglgcl._inputs import (
    Inputs,
    Names,
    Scaling,
    TableEncoder,
    choose_scaling,
    encoded,
    in_column_order,
    in_node_order,
    needs_encoding,
    numbers_in,
    unpacked_graph,
)
from dglgcl._utils.errors import InputError
from dglgcl.methods.base import Method, encode
from dglgcl_kernels import Matrix, SparseMatrix, sent, unit_rows

TaskName = Literal["node", "link", "graph"]


class Example(NamedTuple):
    prepared: Inputs
    embedding: Tensor | None = None
    """The readout's, in rows of length one. Fine-tuning leaves it as it is."""
    attributes: Matrix | None = None
    operator: SparseMatrix | None = None
    """What the attributes are propagated with."""
    pairs: Tensor | None = None

    def ends(self, ids: Tensor) -> Tensor:
        """One row of nodes, or for pairs two."""
        return ids[None] if self.pairs is None else self.pairs.index_select(1, sent(ids, self.pairs.device))


class Attributes(NamedTuple):
    """The features that the head reads for a model that reads none itself."""

    width: int
    scaling: Scaling
    names: Names | None
    columns: TableEncoder | None

    @staticmethod
    def of(table: Inputs) -> "Attributes":
        scaling = choose_scaling(table.features, "rms" if table.columns else None)
        return Attributes(table.features.shape[1], scaling, table.feature_names, table.columns)


def attribute_table(model: Method[Any], graph: Any, features: Any, fitted: Attributes | None = None) -> Inputs | None:
    """The features in the nodes' order, and in the columns that were `fitted`."""
    graph, features = unpacked_graph(graph, features)
    if (features := in_node_order(features, graph)) is not None and fitted:
        if fitted.columns:
            features = encoded(features, fitted.columns, None, model.device)
        else:
            numbers = numbers_in(features, fitted.names) if needs_encoding(features) else features
            features = in_column_order(numbers, fitted.names)
    table = None if features is None else Inputs.checked(None, features, model.device)
    if fitted and (table is None or table.features.shape[1] != fitted.width):
        raise InputError(f"this network was fine-tuned with {fitted.width} features for a node")
    if table is not None and len(table) != graph.num_nodes():
        raise InputError(f"features have {len(table)} rows, but the graph has {graph.num_nodes()} nodes")
    return table


def has_readout(model: Method[Any]) -> bool:
    return getattr(model.network_, "readout", None) is not None


def checked_inputs(model: Method[Any], task: TaskName, graph: Any, features: Any) -> Inputs:
    inputs = model.inputs(graph, features)
    if (inputs.members is not None) != (task == "graph"):
        raise InputError(f"the {task} task needs {'a collection of graphs' if task == 'graph' else 'one graph'}")
    return inputs


def example_of(model: Method[Any], inputs: Inputs, table: Inputs | None, pairs: Tensor | None) -> Example:
    return Example(
        model.prepare(inputs) if model.encoder_dim_ else inputs,
        unit_rows(encode(model, inputs)) if has_readout(model) else None,
        None if table is None else table.features,
        None if table is None else gcn_operator(inputs.graph),
        None if pairs is None else pairs.to(model.device),
    )
