"""A sample of the embeddings in two dimensions."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, colors
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from torch import Tensor

from dglgcl._utils.randomness import Draws
from dglgcl_kernels import unit_rows

MOST_POINTS = 2000
_GREY = "#b0b0b0"
_COLOURS = [colors.to_hex(colormaps["tab20"](at)) for shade in (0, 1) for at in range(shade, 20, 2) if at // 2 != 7]


class EmbeddingMap(NamedTuple):
    points: list[tuple[float, float, str, str]]
    """Two coordinates from 0 to 1, a colour and the text under the pointer."""
    legend: dict[str, str]


def _layout(vectors: Tensor) -> NDArray[Any]:
    rows = unit_rows(vectors)
    scores, strengths, _ = np.linalg.svd((rows - rows.mean(0)).numpy(), full_matrices=False)
    reduced = np.pad((scores * strengths)[:, :50], ((0, 0), (0, 2)))
    if len(rows) < 10 or strengths[0] < 1e-4:
        return reduced[:, :2]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About rows that are equal.
        return TSNE(perplexity=min(30, len(rows) // 4), random_state=0).fit_transform(reduced)


def embedding_map(
    vectors: Tensor, ids: NDArray[Any], labels: Tensor | None, names: Sequence[str] | None
) -> EmbeddingMap:
    """The largest classes get a colour each."""
    chosen = Draws(0, "map").subset(len(vectors), MOST_POINTS).sort().values
    places = _layout(vectors[chosen])
    places = (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9)
    if labels is None:
        return EmbeddingMap(
            [(x, y, _COLOURS[0], str(ids[row])) for (x, y), row in zip(places, chosen.tolist(), strict=True)], {}
        )
    classes, counts = labels[labels >= 0].unique(return_counts=True)
    colour_of = dict(zip(classes[counts.argsort(descending=True, stable=True)].tolist(), _COLOURS, strict=False))

    def name(label: int) -> str:
        return "no label" if label < 0 else names[label] if names else f"class {label}"

    rows = zip(places, chosen.tolist(), labels[chosen].tolist(), strict=True)
    points = [(x, y, colour_of.get(label, _GREY), f"{ids[row]}: {name(label)}") for (x, y), row, label in rows]
    rest = {_GREY: "other or none"} if any(point[2] == _GREY for point in points) else {}
    return EmbeddingMap(points, {colour: name(label) for label, colour in colour_of.items()} | rest)
