"""The report's picture of AutoGCL."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from dglgcl._inputs import Inputs
from dglgcl._utils.figures import Picture, ScoreTable, image_of, new_axes
from dglgcl._utils.randomness import Draws

_ACTIONS = {"kept": "#4c78a8", "dropped": "#e45756", "masked": "#f2b843"}
_MOST_GRAPHS = 2000


def actions_by_degree(inputs: Inputs, chances_of: Callable[[Inputs], Tensor]) -> Picture:
    means = {}
    if inputs.members is not None:
        inputs = inputs.take_graphs(Draws(0, "report").subset(len(inputs), _MOST_GRAPHS))
    bands = np.ceil(np.log2(inputs.graph.pattern.indptr.diff().clamp(min=1).numpy()))
    present, chances = np.unique(bands), 100 * chances_of(inputs).numpy()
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
