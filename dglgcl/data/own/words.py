"""The column names that people use, and what counts as a number."""

import re
from collections.abc import Sequence


def _ends(number: int, *words: str) -> tuple[str, ...]:
    named = (word + ending for word in words for ending in ("", "id", "node", "nodeid", "nid", "name"))
    return (*named, *(f"{word}{number}" for word in ("node", "id", "vertex")))


# In each, an earlier word wins.
SOURCE = (*_ends(1, "source", "src", "from", "origin", "head", "start"), "nodea", "u")
TARGET = (*_ends(2, "target", "dst", "dest", "destination", "to", "tgt", "tail", "end"), "nodeb", "v")
WEIGHT = ("weight", "weights", "edgeweight", "w", "wt", "strength")
PLAIN_ID = ("id", "nodeid", "node", "ids", "vertex")
ID = (*PLAIN_ID, "nodename", "name", "key")
INDEX = ("", "unnamed0", "index")
"""What pandas and R call the row numbers that they add."""
LABEL = ("label", "labels", "class", "target", "y")
SPLIT = ("split", "part", "set", "subset")
MISSING = ("", "na", "n/a", "nan", "null", "none", "?", "#n/a", "-")
ID_OF_SOMETHING = re.compile(r"(?i:.*[ _]id)|.*[a-z](Id|ID)")
_NUMBER = re.compile(
    r"[+-]?(?=[.,]?[0-9])[0-9]*([.,'\s][0-9]{3})*([.,][0-9]*)?(e[+-]?[0-9]+)?|true|false|[+-]?inf(inity)?",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"[+-]?[0-9]+([.,]0*)?")


def word(name: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_whole(cell: str) -> bool:
    return bool(_WHOLE.fullmatch(cell))


def position(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """Of the first of the `wanted` words that is among the names."""
    words = [word(name) for name in names]
    return next((words.index(one) for one in wanted if one in words), None)


def names_edges(names: Sequence[str]) -> bool:
    return position(names, SOURCE) is not None and position(names, TARGET) is not None


def is_plain_header(cells: Sequence[str], next_row: Sequence[str]) -> bool:
    """Whether a row can only be a header, wherever it stands."""
    if any(map(is_number, cells)):
        return False
    about_nodes = position(cells, ID) is not None and position(cells, LABEL + SPLIT) is not None
    above_numbers = position(cells, ID[:2]) is not None and any(map(is_number, next_row))
    return names_edges(cells) or about_nodes or above_numbers or position(cells, ["smiles"]) is not None
