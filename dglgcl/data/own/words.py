"""The column names that people use, and what counts as a number."""

import re
from collections.abc import Collection, Sequence


def _ends(*words: str) -> frozenset[str]:
    return frozenset(word + ending for word in words for ending in ("", "id", "node", "nodeid", "nid", "name"))


_NUMBERED = ("node", "id", "vertex")
SOURCE = _ends("source", "src", "from", "start", "origin", "head") | {"u", "nodea", *(f"{w}1" for w in _NUMBERED)}
TARGET = _ends("target", "dst", "dest", "destination", "to", "end", "tail", "tgt") | {"v", "nodeb"}
TARGET |= {f"{word}2" for word in _NUMBERED}
WEIGHT = ("weight", "weights", "edgeweight", "w", "wt", "strength")
ID = ("id", "nodeid", "node", "ids", "nodename", "vertex", "name", "key", "index")
INDEX = ("", "unnamed0")
"""What pandas and R call the row numbers that they add."""
LABEL = ("label", "labels", "class", "target", "y")
SPLIT = ("split", "part", "set", "subset")
MISSING = ("", "na", "n/a", "nan", "null", "none", "?", "#n/a", "-")
_NUMBER = re.compile(r"[+-]?(?=[.,]?[0-9])[0-9.,'\s]+(e[+-]?[0-9]+)?|true|false|[+-]?inf(inity)?", re.IGNORECASE)
_WHOLE = re.compile(r"[+-]?[0-9]+([.,]0*)?")


def word(name: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_whole(cell: str) -> bool:
    return bool(_WHOLE.fullmatch(cell))


def position(names: Sequence[str], wanted: Collection[str]) -> int | None:
    """Of the first of the `wanted` words that is among the names."""
    words = [word(name) for name in names]
    found = [words.index(one) for one in wanted if one in words]
    return (found[0] if isinstance(wanted, Sequence) else min(found)) if found else None


def names_edges(names: Sequence[str]) -> bool:
    return position(names, SOURCE) is not None and position(names, TARGET) is not None


def is_plain_header(cells: Sequence[str], next_row: Sequence[str]) -> bool:
    """Whether a row can only be a header, wherever it stands."""
    if any(map(is_number, cells)):
        return False
    about_nodes = position(cells, ID) is not None and position(cells, LABEL + SPLIT) is not None
    above_numbers = position(cells, ID[:2]) is not None and any(map(is_number, next_row))
    return names_edges(cells) or about_nodes or above_numbers or position(cells, ["smiles"]) is not None
