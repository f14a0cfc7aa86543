"""The column names that people use, and what counts as a number."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[Any]


def _ends(number: int, *words: str) -> tuple[str, ...]:
    named = (word + ending for word in words for ending in ("", "id", "node", "nodeid", "nid", "name"))
    return (*named, *(f"{word}{number}" for word in ("node", "id", "vertex")))


# In each, an earlier word wins.
SOURCE = (*_ends(1, "source", "src", "from", "origin", "head", "start"), "nodea", "u")
TARGET = (*_ends(2, "target", "dst", "dest", "destination", "to", "tgt", "tail", "end"), "nodeb", "v")
ENDS = ("source", "target")
VAGUE_ENDS = ("from", "to", "start", "end", "head", "tail", "origin", "u", "v")
"""These name years, positions and speeds too."""
WEIGHT = ("weight", "weights", "edgeweight", "w", "wt", "strength")
SIGNED = ("sign", "rating", "trust", "vote", "polarity", "sentiment", "score", "value", "correlation")
"""These are weights only if some are negative."""
RELATION = (
    "relation",
    "rel",
    "predicate",
    "edgetype",
    "etype",
    "relationtype",
    "reltype",
    "linktype",
    "relationship",
    "relationid",
    "relationname",
    "relationshiptype",
    "interactiontype",
    "metaedge",
)
VAGUE_RELATION = ("interaction", "type", "edgelabel", "label", "kind")
"""These hold relations only if their values are few."""
PLAIN_ID = ("id", "nodeid", "node", "ids", "vertex")
ID = (*PLAIN_ID, "nodename", "name", "key")
INDEX = ("", "unnamed0", "index")
"""What pandas and R call the row numbers that they add."""
LABEL = ("label", "labels", "class", "target", "y")
SPLIT = ("split", "part", "set", "subset")
MISSING = ("", "na", "n/a", "nan", "null", "none", "?", "#n/a", "-")
MISSING_CELLS = pa.array(MISSING)
NO_LABEL = pa.array([*MISSING, "unknown", "unlabelled", "unlabeled", "missing"])
ID_OF_SOMETHING = re.compile(r"(?i:.*[ _]id)|.*[a-z](Id|ID)")
_DIGITS = r"([0-9]+([.,'\s\xa0][0-9]{3})*([.,][0-9]*)?|[.,][0-9]+)"
_NUMBER = re.compile(rf"(?i)^([+-]?({_DIGITS}(e[+-]?[0-9]+)?|inf(inity)?)|true|false)$")
_WHOLE = re.compile(r"[+-]?[0-9]+([.,]0*)?")
_UNIX_TIME = r"([6-9]|1[0-9]|2[01])[0-9]{8}([0-9]{3}){0,3}(\.[0-9]*)?"  # From 1989 to 2039, down to nanoseconds.
_PACKED_DATE = r"(19|20)[0-9]{2}(0[1-9]|1[0-2])[0-3][0-9]([0-9]{6})?"
_DATE = r"([0-9]{1,4}([-/.])[0-9]{1,2}\2[0-9]{1,4}|[0-9]{4}-[0-9]{2}|[0-9]{1,2}:[0-9]{2})([ T:].*)?"
_WORDED_DATE = r"(?i:.*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+[0-9].*)"
_TIME = re.compile("|".join([_DATE, _UNIX_TIME, _PACKED_DATE, _WORDED_DATE]))


def flags(mask: pa.Array | pa.ChunkedArray) -> Mask:
    return np.asarray(mask.fill_null(False))


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    return flags(pc.match_substring_regex(cells, pattern))


def may_be_numbers(cells: pa.Array) -> Mask:
    return matches(cells, _NUMBER.pattern) | flags(pc.is_in(pc.utf8_lower(cells.fill_null("")), MISSING_CELLS))


def word(name: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name).casefold())


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_whole(cell: str) -> bool:
    return bool(_WHOLE.fullmatch(cell))


def is_time(cell: str) -> bool:
    return bool(_TIME.fullmatch(cell))


def position(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """Of the first of the `wanted` words that is among the names."""
    words = [word(name) for name in names]
    return next((words.index(one) for one in wanted if one in words), None)


def names_edges(names: Sequence[str]) -> bool:
    return position(names, SOURCE) is not None and position(names, TARGET) is not None


def is_plain_header(cells: Sequence[str]) -> bool:
    about_nodes = position(cells, ID) is not None and position(cells, LABEL + SPLIT) is not None
    named = names_edges(cells) or about_nodes or position(cells, ["smiles"]) is not None
    return (named or (len(cells) > 1 and position(cells, ID[:3]) is not None)) and not any(map(is_number, cells))
