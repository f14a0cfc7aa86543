"""The types of the nodes at an edge's ends, so that user 3 is not item 3."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dglgcl._graph.types import MAX_NODE_TYPES
from dglgcl._inputs import numbered

from . import words
from .relations import konect_words
from .table import Table

_PEOPLE = "user customer client buyer shopper visitor reader viewer listener reviewer author actor person member"
_THINGS = (
    "item product sku asin movie film book isbn song track artist album game app video show anime business restaurant "
    "hotel place venue store shop merchant order basket session group club community event course school company "
    "organization project repo paper article publication journal document doc post tweet subreddit news ad job skill "
    "tag hashtag word term keyword topic genre category recipe ingredient drug compound disease symptom gene protein "
    "pathway"
)
_ROLES = (
    "friend follower followee following followed follows neighbor neighbour sender receiver recipient caller callee "
    "parent child citing cited citer reference rater ratee trustor trustee truster voter votee ego alter who whom "
    "winner loser manager partner contact coauthor retweeter retweeted mentioned payer payee dependency"
)
PEOPLE, THINGS, ROLES = (set(text.split()) for text in (f"{_PEOPLE} student patient player", _THINGS, _ROLES))
_SIDES = "source src from origin head start subject target tgt dst dest destination to tail end object left right"
_FILLERS = {*_SIDES.split(), "first", "second", "other", "node", "vertex", "row", "col", "column", "in", "out"}
_ID_ENDINGS = r"[ _.-]?(ids?|idx|index|name|key|number)$"
_TYPED_ENDS = [(first, second) for first in words.SOURCE for second in words.TARGET]
_TYPED_ENDS += [("x", "y"), ("subject", "object")]


def _type_name(column: str) -> str:
    return re.sub(_ID_ENDINGS, "", column.strip().lower())


def _thing(column: str) -> str:
    """What a column is about: `user` for from_user_id, and nothing for node1."""
    parts = re.findall(r"[^\W\d_]{2,}", _type_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)))
    last = next((part for part in parts[::-1] if part not in _FILLERS and part != "id"), "")
    return last[:-1] if last.removesuffix("s") != last and last[:-1] in PEOPLE | THINGS | ROLES else last


def names_two_kinds(columns: Sequence[str]) -> bool:
    things = set(map(_thing, columns))
    return len(things) == 2 and things <= PEOPLE | THINGS and not things <= PEOPLE


def _names_one_kind(columns: Sequence[str]) -> bool:
    things = set(map(_thing, columns))
    return len(things) == 1 or "" in things or bool(things & ROLES and not things & THINGS)


def typed_sides(table: Table) -> tuple[str, str] | None:
    """Such as source and target, where the columns source_type and target_type exist."""
    if table.options.bipartite is False:
        return None
    stems = {word.removesuffix("type") for word in map(words.word, table.names or []) if word.endswith("type")}
    return next((pair for pair in _TYPED_ENDS if stems >= {*pair}), None) if stems else None


def _look_like_ratings(table: Table, pairs: NDArray[Any], weights: NDArray[Any] | None) -> bool:
    """Stars with a time; or stars where some would rate themselves, between two sides of different sizes."""
    if table.separator == "::":
        return True
    if weights is None or not 0 <= weights.min() < weights.max() <= 10 or (weights[:1000] * 2 % 1).any():
        return False
    if table.width > 3 and table.holds_times(3):
        return True
    if len(table) < 20 or not (pairs[0] == pairs[1]).any():
        return False
    fewer, more = sorted(np.count_nonzero(np.bincount(side)) for side in pairs)
    return bool(more > 1.25 * fewer)


def _is_bipartite(table: Table, ends: list[int], pairs: NDArray[Any], weights: NDArray[Any] | None) -> bool:
    if table.options.bipartite is not None:
        return table.options.bipartite
    if konect := konect_words(table):
        return konect[0] == "bip"
    names, numbers = [table.name(at) for at in ends], all(table.kind(at) == "whole" for at in ends)
    if _names_one_kind(names) if table.names else not (numbers and _look_like_ratings(table, pairs, weights)):
        return False
    shared = bool(np.isin(pairs[0], pairs[1], kind="table").any())
    if names_two_kinds(names):  # A gene and its protein may have one name, and be meant as one node.
        return numbers or not shared or bool({*map(_thing, names)} & PEOPLE)
    if shared and numbers:
        cause = f"columns {table.listing(ends)} may number two kinds of node, as users and items, or one kind"
        raise table.error(0, cause, "bipartite=yes", "bipartite=no")
    return False


def end_types(
    table: Table, ends: list[int], pairs: NDArray[Any], weights: NDArray[Any] | None
) -> tuple[NDArray[Any], list[str], list[int]] | None:
    """A type for each of `pairs`, the types' names, and the columns that held them. None where there is one type."""
    if sides := typed_sides(table):
        columns = [at for side in sides if (at := table.named([f"{side}type"])) is not None]
        distinct, types = numbered(pa.chunked_array([table.ids(at) for at in columns]))
        if len(distinct) > MAX_NODE_TYPES:
            cause = f"columns {table.listing(columns)} hold over {MAX_NODE_TYPES:,} node types"
            raise table.error(0, cause, "bipartite=no")
        return (types.reshape(2, -1), distinct.to_pylist(), columns) if len(distinct) > 1 else None
    if not _is_bipartite(table, ends, pairs, weights):
        return None
    names = [_type_name(table.names[at]) if table.names else "" for at in ends]
    types = np.broadcast_to(np.arange(2, dtype=np.int32)[:, None], pairs.shape)
    return types, names if all(names) and names[0] != names[1] else ["source", "target"], []


def kept_apart(nodes: NDArray[Any], types: NDArray[Any], count: int) -> tuple[NDArray[Any], ...]:
    """New numbers for `nodes`, which are below `count`, sorted by type; and each new node's type and old number."""
    coded = pa.array(types.astype(np.int64) * count + nodes).dictionary_encode()
    keys, ranks = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    return ranks.astype(np.int32)[coded.indices.to_numpy()], *np.divmod(keys, count)
