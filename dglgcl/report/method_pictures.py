"""For each method, the picture that shows what it did. Those that need the data get None without it."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dglgcl_kernels import unit_rows

from ..agreement import sample_edges
from ..inputs import Inputs
from ..methods import FTGCL, SAIL, SUBLIME, AutoGCL, StructuralPretraining
from ..methods.ftgcl.views import cut, rankings
from ..randomness import Draws
from ..score_tables import ScoreTable
from .figures import Picture, image_of, new_axes
from .graph_pictures import compare_graphs

_ACTIONS = {"kept": "#4c78a8", "dropped": "#e45756", "masked": "#f2b843"}
_MOST_GRAPHS = 2000


class Seen(NamedTuple):
    """The data that a run was trained on."""

    inputs: Inputs
    labels: Tensor | None
    vectors: Tensor


@singledispatch
def method_picture(model: Any, seen: Seen | None) -> Picture | None:
    return None


@method_picture.register
def _learned_graph(model: SUBLIME, seen: Seen | None) -> Picture:
    given, labels = (seen.inputs.adjacency, seen.labels) if seen else (None, None)
    caption = "The graph that SUBLIME learned" + (", beside the given one." if given else ".")
    return compare_graphs("The learned graph", caption, {"learned graph": model.network_.graph.matrix}, given, labels)


@method_picture.register
def _views(model: FTGCL, seen: Seen | None) -> Picture | None:
    if seen is None:
        return None
    s, graph = model.settings_, seen.inputs.graph
    ranked = rankings(graph, lambda: model.scaled_features(seen.inputs), s, model.history_.ranks)
    views = {f"{view} view": cut(ids, ids.shape[1], s.direction) for view, ids in ranked.items()}
    caption = "FT-GCL contrasts the given graph with these views, each shown at its largest k."
    return compare_graphs("The views", caption, views, graph, seen.labels)


@method_picture.register
def _smoothness(model: SAIL, seen: Seen | None) -> Picture | None:
    if seen is None or not seen.inputs.graph.pattern.num_entries:
        return None
    inputs, draws, means = seen.inputs, Draws(0, "report"), {}
    sources, targets = sample_edges(inputs.graph, draws)
    ends = torch.stack([sources, targets, draws.integers(len(inputs), len(sources))])
    untrained = model.fitted_copy(inputs, epochs=0).encode(inputs)[ends]
    for axes, (name, rows) in zip(
        new_axes(2), {"untrained": untrained, "trained": seen.vectors[ends]}.items(), strict=True
    ):
        own, neighbors, strangers = map(unit_rows, rows)
        distances = {"neighbours": 1 - (own * neighbors).sum(1), "random nodes": 1 - (own * strangers).sum(1)}
        for kind, values in distances.items():
            axes.hist(values.clamp(0, 2).numpy(), 60, range=(0, 2), alpha=0.6, label=f"to {kind}")
        axes.set(title=f"{name} encoder", xlabel="1 - cosine", yticks=[])
        axes.legend(frameon=False)
        means[f"{name} encoder"] = {kind: float(values.mean()) for kind, values in distances.items()}
    caption = "SAIL should keep a node near its neighbours without pulling all nodes together, which is over-smoothing."
    return Picture("Smoothness", caption, image_of(axes), ScoreTable("Mean distance to", list(distances), means, 3))


@method_picture.register
def _actions(model: AutoGCL, seen: Seen | None) -> Picture | None:
    if seen is None:
        return None
    inputs, means = seen.inputs, {}
    if inputs.members is not None:
        inputs = inputs.take_graphs(Draws(0, "report").subset(len(inputs), _MOST_GRAPHS))
    bands = np.ceil(np.log2(inputs.graph.pattern.indptr.diff().clamp(min=1).numpy()))
    present, chances = np.unique(bands), 100 * model.chances(inputs).numpy()
    for number, (axes, own) in enumerate(zip(new_axes(2), chances, strict=True), 1):
        shares, names = (
            np.stack([own[bands == band].mean(0) for band in present]),
            [f"{2**band:.0f}" for band in present],
        )
        for (action, colour), share, top in zip(_ACTIONS.items(), shares.T, shares.cumsum(1).T, strict=True):
            axes.bar(names, share, bottom=top - share, color=colour, label=action)
        axes.set(title=f"generator {number}", xlabel="degree, up to", ylabel="% of the nodes")
        axes.tick_params("x", labelsize="x-small")
        means[f"generator {number}"] = dict(zip(_ACTIONS, own.mean(0, dtype=np.float64).tolist(), strict=True))
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    caption = "How often each of AutoGCL's two generators keeps, drops and masks a node, by the node's degree."
    return Picture(
        "Kept, dropped and masked nodes", caption, image_of(axes), ScoreTable("Nodes (%)", list(_ACTIONS), means)
    )


@method_picture.register
def _mixtures(model: StructuralPretraining, seen: Seen | None) -> Picture:
    blocks = [f"block {number + 1}" for number in range(model.settings_.num_layers)]
    shares = {
        f"{task} task": dict(zip(blocks, 100 * np.array(row), strict=True))
        for task, row in model.layer_mixtures_.items()
    }
    for axes, (task, row) in zip(new_axes(len(shares), 2.4), shares.items(), strict=True):
        axes.bar(range(1, len(row) + 1), row.values())
        axes.axhline(100 / len(row), color="grey", linestyle=":")
        axes.set(title=task, xlabel="block", ylabel="%", ylim=(0, 100), xticks=range(1, len(row) + 1))
    caption = "The share that each task reads of each block. All start at the dotted line; a later block sees further."
    return Picture("Layer mixtures", caption, image_of(axes), ScoreTable("Share (%)", blocks, shares))
