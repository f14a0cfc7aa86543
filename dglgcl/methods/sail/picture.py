"""The report's picture of SAIL."""

import torch
from torch import Tensor

from dglgcl._graph import sample_edges
from dglgcl._inputs import Inputs
from dglgcl._utils.figures import Picture, ScoreTable, image_of, new_axes
from dglgcl._utils.randomness import Draws
from dglgcl_kernels import unit_rows


def smoothness(inputs: Inputs, untrained: Tensor, vectors: Tensor) -> Picture:
    draws, means = Draws(0, "report"), {}
    sources, targets = sample_edges(inputs.graph, draws)
    ends = torch.stack([sources, targets, draws.integers(len(inputs), len(sources))])
    for axes, (name, rows) in zip(
        new_axes(2), {"untrained": untrained[ends], "trained": vectors[ends]}.items(), strict=True
    ):
        own, neighbors, others = map(unit_rows, rows)
        distances = {"neighbours": 1 - (own * neighbors).sum(1), "random nodes": 1 - (own * others).sum(1)}
        for kind, values in distances.items():
            axes.hist(values.clamp(0, 2).numpy(), 60, range=(0, 2), alpha=0.6, label=f"to {kind}")
        axes.set(title=f"{name} encoder", xlabel="1 - cosine", yticks=[])
        axes.legend(frameon=False)
        means[f"{name} encoder"] = {kind: float(values.mean()) for kind, values in distances.items()}
    caption = "SAIL should keep a node near its neighbours without pulling all nodes together, which is over-smoothing."
    return Picture("Smoothness", caption, image_of(axes), ScoreTable("Mean distance to", list(distances), means, 3))
