"""The report's picture of structural pre-training."""

import numpy as np

from dglgcl._utils.figures import Picture, ScoreTable, image_of, new_axes


def mixture_bars(mixtures: dict[str, list[float]], num_blocks: int) -> Picture:
    blocks = [f"block {number + 1}" for number in range(num_blocks)]
    shares = {f"{task} task": dict(zip(blocks, 100 * np.array(row), strict=True)) for task, row in mixtures.items()}
    for axes, (task, row) in zip(new_axes(len(shares), 2.4), shares.items(), strict=True):
        axes.bar(range(1, len(row) + 1), row.values())
        axes.axhline(100 / len(row), color="grey", linestyle=":")
        axes.set(title=task, xlabel="block", ylabel="%", ylim=(0, 100), xticks=range(1, len(row) + 1))
    caption = "The share that each task reads of each block. All start at the dotted line; a later block sees further."
    return Picture("Layer mixtures", caption, image_of(axes), ScoreTable("Share (%)", blocks, shares))
