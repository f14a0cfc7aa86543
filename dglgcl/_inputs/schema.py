"""Which column is which, and whose each row is: features are matched by name and id wherever both sides have them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._graph import dgl
from dglgcl._utils.errors import InputError
from dglgcl._utils.node_ids import as_node_ids, as_text, packed, places, repeated, unpacked

Names = tuple[str, ...]
ROW_IDS = "(id)"
"""The column of an Arrow table that says whose each row is."""


def describe_features(features: Tensor, names: Names, ids: NDArray[Any] | None) -> None:
    """Let a table's tensor carry its header and ids, in forms that `torch.load` opens. Its copies have neither."""
    vars(features)["feature_names"] = names
    if ids is not None:
        vars(features)["packed_ids"] = torch.tensor(packed("ids", ids)["ids"] if ids.dtype == object else ids)


def column_names(features: Any) -> Names | None:
    """A name that is repeated gets its number."""
    seen, names = Counter[str](), []
    if isinstance(features, Tensor):
        given = vars(features).get("feature_names", ())
    else:  # Arrow's tables, and those of pandas and Polars.
        given = features.column_names if isinstance(features, pa.Table) else getattr(features, "columns", ())
    for name in given:
        seen[name := unicodedata.normalize("NFC", str(name).strip())] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(names) or None


def _some(names: Sequence[Any]) -> str:
    return ", ".join(map(repr, names[:5])) + f" and {len(names) - 5:,} more" * (len(names) > 5)


def _differences(missing: Sequence[Any], extra: Sequence[Any]) -> str:
    return "; ".join(f"{kind}: {_some(names)}" for kind, names in (("missing", missing), ("extra", extra)) if names)


def in_column_order(features: Any, wanted: Names | None) -> Any:
    """pandas' default names, 0, 1, 2 and so on, are matched only with their like."""
    given = column_names(features)
    if given is None or wanted is None or given == wanted:
        return features
    place, known = {name: at for at, name in enumerate(given)}, set(wanted)
    if known != place.keys():
        if tuple(map(str, range(len(given)))) in (given, wanted):
            return features
        differences = _differences(
            [one for one in wanted if one not in place], [one for one in given if one not in known]
        )
        advice = "; --read features.ignore=NAME leaves a file's column out" * (
            isinstance(features, Tensor) and known < place.keys()
        )
        raise InputError(f"the features' columns are not those that the model was fitted on; {differences}{advice}")
    order = [place[name] for name in wanted]
    if not isinstance(features, Tensor):
        if isinstance(features, pa.Table):
            return features.select(order)
        return getattr(features, "iloc", features)[:, order]
    vars(ordered := features[:, order]).update(vars(features), feature_names=wanted)
    return ordered


def id_texts(ids: Any) -> pa.Array:
    """NetworkX and pandas allow any object as an id."""
    try:
        return as_text(ids.numpy(force=True) if isinstance(ids, Tensor) else ids)
    except (pa.ArrowException, OverflowError):
        return as_text([str(one) for one in ids])


def graph_ids(graph: Any) -> NDArray[Any] | None:
    """None where the nodes are only numbered."""
    ids = getattr(graph, "node_ids", None)
    return (
        None
        if ids is None or len(ids) != graph.num_nodes() or getattr(graph, "is_numbered", False)
        else np.asarray(ids)
    )


def row_ids(features: Any) -> NDArray[Any] | None:
    """None for an array, and for a DataFrame with the index that pandas gives by default."""
    if isinstance(features, Tensor) and "packed_ids" in vars(features):
        ids = vars(features)["packed_ids"].numpy()
        return as_node_ids(unpacked(ids)) if ids.dtype == np.uint8 else ids
    if isinstance(features, pa.Table) and ROW_IDS in features.column_names:
        return as_node_ids(as_text(features[ROW_IDS]))
    if not hasattr(features, "iloc"):
        return None
    ids = features.index.to_numpy()
    return None if features.index.name is None and np.array_equal(ids, np.arange(len(ids))) else ids


def _is_reordered_range(ids: Any) -> bool:
    texts, numbers = id_texts(ids), as_text(np.arange(len(ids)))
    return not texts.equals(numbers) and bool((places(numbers, texts) >= 0).all())


def in_node_order(features: Any, graph: Any) -> Any:
    """A row for each node of one graph."""
    nodes, rows = graph_ids(graph), row_ids(features)
    if nodes is None or rows is None:
        ids = rows if nodes is None else nodes
        if hasattr(features, "iloc") and ids is not None and _is_reordered_range(ids):
            by_index = "sort_index()" if nodes is None else "rename_axis('id')"
            raise InputError(
                "the DataFrame's rows may go with the nodes in order, or by its index; "
                f"pass features.to_numpy() for the first, or features.{by_index} for the second"
            )
        return features
    nodes, rows = id_texts(nodes), id_texts(rows)
    if nodes.equals(rows):
        return features
    if (again := repeated(rows)).any():
        raise InputError(f"the features have more than one row for the id {_some(rows.filter(again).to_pylist())}")
    found = places(nodes, rows)
    if len(nodes) != len(rows) or found.min(initial=0) < 0:
        differences = _differences(
            nodes.filter(found < 0).to_pylist(), rows.filter(places(rows, nodes) < 0).to_pylist()
        )
        raise InputError(f"the ids of the features' rows are not the graph's node_ids; {differences}")
    if not isinstance(features, Tensor):
        return features.take(found)
    describe_features(ordered := features[torch.tensor(found)], vars(features)["feature_names"], None)
    return ordered


def rows_with_ids(ids: Any, known: Any, size: int) -> NDArray[Any]:
    """Without `known` ids, a row's id is its number."""
    if isinstance(ids, str) or not hasattr(ids, "__len__") or getattr(ids, "ndim", 1) != 1 or not len(ids):
        raise InputError(f"ids must be a non-empty list of ids, not {ids!r}")
    wanted = id_texts(ids if isinstance(ids, Tensor) else list(ids))
    found = places(wanted, id_texts(np.arange(size) if known is None else known))
    if found.min() < 0:
        numbers = f"; this data has no ids of its own, so they are 0 to {size - 1}" * (known is None)
        raise InputError(f"there is no row with the id {_some(wanted.filter(found < 0).to_pylist())}{numbers}")
    return found


def node_keys(graph: dgl.DGLGraph) -> Tensor | None:
    """A number for each node that outlasts renumbering: from its id in a file or table, or in a parent graph."""
    if (ids := graph_ids(graph)) is None:
        keys = graph.ndata.get(dgl.NID)
    elif ids.dtype.kind in "iu":
        keys = torch.from_numpy(ids.astype("int64"))
    else:
        keys = torch.tensor([_key_of(str(one)) for one in ids])
    return keys.long() if keys is not None and len(keys.unique()) == len(keys) else None


def _key_of(text: str) -> int:
    """A file's whole numbers are held as text once one other id joins them, and must keep their keys."""
    is_number = text.isdecimal() and len(text) < 19 and text == str(int(text))
    return int(text) if is_number else xxhash.xxh64_intdigest(text.encode()) >> 1
