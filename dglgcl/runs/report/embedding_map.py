"""A sample of the embeddings in two dimensions."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, colors
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from torch import Tensor

from dglgcl._graph import node_types_of
from dglgcl._utils.randomness import Draws
from dglgcl.data import Dataset
from dglgcl.data.targets import kind_of
from dglgcl_kernels import unit_rows

MOST_POINTS = 2000
_GREY = "#b0b0b0"
_COLOURS = [colors.to_hex(colormaps["tab20"](at)) for shade in (0, 1) for at in range(shade, 20, 2) if at // 2 != 7]


class EmbeddingMap(NamedTuple):
    points: list[tuple[float, float, str, str]]
    """Two coordinates from 0 to 1, a colour and the text under the pointer."""
    legend: dict[str, str]
    coloured_by: str


def _layout(vectors: Tensor) -> NDArray[Any]:
    rows = unit_rows(vectors)
    scores, strengths, _ = np.linalg.svd((rows - rows.mean(0)).numpy(), full_matrices=False)
    reduced = np.pad((scores * strengths)[:, :50], ((0, 0), (0, 2)))
    if len(rows) < 10 or strengths[0] < 1e-4:
        return reduced[:, :2]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About rows that are equal.
        return TSNE(perplexity=min(30, len(rows) // 4), random_state=0).fit_transform(reduced)


def _by_group(groups: Tensor, name: Callable[[int], str]) -> tuple[list[str], dict[str, str]]:
    """The largest groups get a colour each. A negative number is none."""
    present, counts = groups[groups >= 0].unique(return_counts=True)
    colour_of = dict(zip(present[counts.argsort(descending=True, stable=True)].tolist(), _COLOURS, strict=False))
    colours = [colour_of.get(group, _GREY) for group in groups.tolist()]
    rest = {_GREY: "other or none"} if _GREY in colours else {}
    return colours, {colour: name(group) for group, colour in colour_of.items()} | rest


def _by_value(values: NDArray[Any]) -> tuple[list[str], dict[str, str]]:
    """By rank, so that a few large values do not leave all others one colour."""
    known = np.sort(values[~np.isnan(values)])

    def colour(value: float) -> str:
        rank = (known.searchsorted(value) + known.searchsorted(value, "right")) / 2
        return _GREY if np.isnan(value) else colors.to_hex(colormaps["viridis"](rank / len(known)))

    steps = np.quantile(known, np.linspace(0, 1, 5), method="nearest") if len(known) else []
    rest = {_GREY: "no value"} if len(known) < len(values) else {}
    return list(map(colour, values)), {colour(step): f"{step:.6g}" for step in steps} | rest


def _by_label(dataset: Dataset, labels: Tensor) -> tuple[list[str], dict[str, str], str, list[str]]:
    """Each row's colour, the legend, what the colours show, and each row's text."""
    kind, names = kind_of(labels, dataset.metric), dataset.class_names

    def name(label: int) -> str:
        return (
            "no label"
            if label < 0
            else names[label]
            if names
            else f"{'class' if kind == 'classes' else 'label'} {label}"
        )

    if kind == "classes":
        return *_by_group(labels, name), "class", list(map(name, labels.tolist()))
    if kind == "regression":
        texts = [
            ", ".join("no value" if np.isnan(one) else f"{one:.6g}" for one in row) for row in labels[:, :8].tolist()
        ]
        return *_by_value(labels[:, 0].numpy()), "value" + " of the first target" * (labels.shape[1] > 1), texts
    # The commonest label would paint most nodes alike, so a node shows its rarest among those that have a colour.
    present = labels == 1
    coloured = present.sum(0).argsort(descending=True, stable=True)[: len(_COLOURS)].flip(0)
    groups = coloured[present[:, coloured].int().argmax(1)].masked_fill(~present[:, coloured].any(1), -1)
    lists = [row.nonzero()[:, 0].tolist() or [-1] for row in present]
    texts = [", ".join(map(name, own[:8])) + ", ..." * (len(own) > 8) for own in lists]
    return *_by_group(groups, name), f"the rarest that a row has of the {len(coloured)} commonest labels", texts


def embedding_map(vectors: Tensor, ids: NDArray[Any], dataset: Dataset | None) -> EmbeddingMap:
    """Coloured by the labels, or else by the nodes' types."""
    chosen = Draws(0, "map").subset(len(vectors), MOST_POINTS).sort().values
    places = _layout(vectors[chosen])
    places = (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9)
    texts, colours, meaning = list(map(str, ids[chosen.numpy()])), [_COLOURS[0]] * len(chosen), ""
    legend: dict[str, str] = {}
    if dataset and (typed := node_types_of(dataset.graph)) and not dataset.is_collection:
        types, names = typed[0][chosen], typed[1]
        (colours, legend), meaning = _by_group(types, names.__getitem__), "node type"
        kinds = (names[one] for one in types.tolist())
        texts = [f"{text.removeprefix(f'{kind}:')} ({kind})" for text, kind in zip(texts, kinds, strict=True)]
    if dataset and dataset.labels is not None:
        colours, legend, meaning, labels = _by_label(dataset, dataset.labels[chosen])
        texts = [f"{text}: {label}" for text, label in zip(texts, labels, strict=True)]
    return EmbeddingMap(list(zip(*places.T, colours, texts, strict=True)), legend, meaning)
