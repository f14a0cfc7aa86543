"""AutoGCL's settings, and the defaults that come from the data."""

from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor

from dglgcl._inputs import MAX_CATEGORIES, Inputs, choose_scaling
from dglgcl._utils.errors import InputError
from dglgcl.methods.base import ReadoutSettings, ResolvedInput, encoder_width, node_defaults, self_weight_for
from dglgcl.settings import BatchSize, Count, Counts, NonNegative, Positive, Rate, check_fanouts
from dglgcl_kernels import MIN_TEMPERATURE

Readout = Literal["multiscale", "last", "sums", "mean"]
Negatives = Literal["both_views", "other_view"]

_NAIVE = {"lr": 0.001, "similarity_weight": 0, "temperature": 0.2}
_FROM_THE_BASIS = {"steps": 40, "hidden_dim": 128, "out_dim": 256, "temperature": 1}
_JOINT = {"steps": 200, "lr": 0.005, "similarity_weight": 0.1}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "graph": _NAIVE
    | {"steps": 100, "num_layers": 5, "hidden_dim": 128, "generator_dim": 128, "negatives": "both_views"},
    "node": _NAIVE | {"steps": 200, "num_layers": 2, "hidden_dim": 256, "generator_dim": 32, "negatives": "other_view"},
}
# OGB's atom and bond vocabularies, by their columns. Fine-tuning may meet values that pre-training did not.
_MOLECULE_CATEGORIES = {9: (119, 5, 12, 12, 10, 6, 6, 2, 2), 3: (5, 6, 2)}


class AutoGclSettings(ReadoutSettings):
    steps: Count | None = None  # type: ignore[assignment]
    """The least number of steps. By default 100 on a collection and 40 on one graph; 200 with labels, or on one graph
    with `readout="last"`."""
    lr: Positive | None = None  # type: ignore[assignment]
    """Adam's learning rate. By default 0.001, or 0.005 with labels."""
    max_degree: Annotated[int, Field(ge=0, le=MAX_CATEGORIES)] = 100
    """A collection's features get the degree, and a one-hot degree up to this. 0 adds neither."""
    num_layers: Count | None = None
    """Of the encoder. By default 5 on a collection, and 2 on one graph."""
    hidden_dim: Count | None = None
    """The layers' width. By default 128, or 256 on one graph with `readout="last"`."""
    out_dim: Count | None = None
    """The output's width. By default `hidden_dim`, or 256 for the multi-scale readout."""
    proj_dim: Count = 128
    """The projection head's width."""
    readout: Readout | None = None  # type: ignore[assignment]
    """On a collection, `sums` of every layer side by side, or the last layer's `mean`. On one graph `multiscale`, or
    `last`, which the other two then mean. By default `sums` and `multiscale`."""
    fanouts: Counts | None = None
    """On one graph, the neighbours sampled at each hop from the seeds, -1 for all. By default 5 at each."""
    self_weight: Rate | None = None
    """On one graph, the share of its state that a node keeps at each hop. By default 0.15 to 0.4."""
    generator_dim: Count | None = None
    """The generators' width. By default 128 on a collection, and 32 on one graph."""
    masking: bool = True
    """False leaves two actions, keep and drop."""
    pool_dropped: bool = False
    """True keeps dropped nodes in the readout, as the authors' code does."""
    temperature: Annotated[float, Field(ge=MIN_TEMPERATURE)] | None = None
    """Of the loss; at least 0.02. By default 0.2, or 1 for the multi-scale readout."""
    negatives: Negatives | None = None
    """`both_views` is the paper's loss and the default on a collection; `other_view` is its code's."""
    contrast_batch_size: BatchSize = 512
    """Negatives come from random blocks of this size."""
    similarity_weight: NonNegative | None = None
    """Penalises the share of nodes on which the generators agree. By default 0, or 0.1 with labels."""
    labels_alone: bool = False
    """With labels, train on them and nothing else: the baseline for the joint strategy."""
    labelled_batch_size: BatchSize = 32
    """Labelled graphs in a semi-supervised step."""


class Resolved(ResolvedInput, AutoGclSettings):
    """The settings that training sees, and the shape of the data."""

    readout: Readout
    encoder_dim: Count
    num_layers: Count
    hidden_dim: Count
    out_dim: Count
    fanouts: Counts
    self_weight: Rate
    generator_dim: Count
    negatives: Negatives
    steps: Count
    lr: Positive
    similarity_weight: NonNegative
    temperature: Annotated[float, Field(ge=MIN_TEMPERATURE)]

    level: Literal["graph", "node"]
    node_categories: Counts = ()
    edge_categories: Counts = ()
    """For each column of whole numbers, how many values it has."""
    edge_columns: int = 0
    num_classes: int = 0


def _categories(values: Tensor, name: str) -> tuple[int, ...]:
    if len(values) and not 0 <= values.min() <= values.max() < MAX_CATEGORIES:
        raise InputError(
            f"whole-number {name} features are categories, from 0 to {MAX_CATEGORIES - 1}, but these go from "
            f"{int(values.min())} to {int(values.max())}; give quantities as floats"
        )
    least = _MOLECULE_CATEGORIES.get(values.shape[1], (1,) * values.shape[1])
    seen = values.amax(0).tolist() if len(values) else [0] * len(least)
    return tuple(max(int(highest) + 1, size) for highest, size in zip(seen, least, strict=True))


def _shape_of_collection(s: AutoGclSettings, inputs: Inputs) -> dict[str, Any]:
    edges, degrees = inputs.edge_features, inputs.graph.pattern.indptr.diff()
    if s.readout == "multiscale":
        raise InputError("readout='multiscale' is for the nodes of one graph; a collection takes 'sums' or 'mean'")
    return {
        "readout": "mean" if s.readout == "mean" else "sums",
        "batch_size": s.batch_size or (None if s.full_graph else 128 if inputs.labels is None else 64),
        "scaling": "raw" if inputs.categorical else choose_scaling(inputs.features, s.scaling or "mean"),
        "self_weight": 0,
        "max_degree": 0 if inputs.categorical and edges is not None else min(s.max_degree, int(degrees.max())),
        "node_categories": _categories(inputs.features.to_dense(), "node") if inputs.categorical else (),
        "edge_categories": () if edges is None or edges.is_floating_point() else _categories(edges, "edge"),
        "edge_columns": 0 if edges is None else edges.shape[1],
        "num_classes": 0 if inputs.labels is None else int(inputs.labels.max()) + 1,
    }


def resolve(s: AutoGclSettings, inputs: Inputs) -> Resolved:
    if s.labels_alone and inputs.labels is None:
        raise InputError("labels_alone=True needs labels")
    level = "node" if inputs.members is None else "graph"
    given = {name: value for name, value in s.model_dump().items() if value is not None}
    readout = "multiscale" if level == "node" and s.readout in (None, "multiscale") else "last"
    special = _JOINT if inputs.labels is not None else _FROM_THE_BASIS if readout == "multiscale" else {}
    chosen: dict[str, Any] = _DEFAULTS[level] | special | {"level": level} | given
    chosen = {"out_dim": chosen["hidden_dim"], "fanouts": (5,) * chosen["num_layers"]} | chosen
    chosen |= node_defaults(s, inputs, readout, chosen["out_dim"]) | {"readout": readout}
    chosen["encoder_dim"] = encoder_width(s, chosen["out_dim"], readout)
    if level == "graph":
        chosen |= _shape_of_collection(s, inputs)
    elif s.self_weight is None:
        chosen["self_weight"] = self_weight_for(inputs, chosen["scaling"])
    try:
        check_fanouts(chosen["fanouts"], chosen["num_layers"], f"num_layers={chosen['num_layers']}")
    except ValueError as error:
        raise InputError(str(error)) from None
    return Resolved.checked(chosen)
