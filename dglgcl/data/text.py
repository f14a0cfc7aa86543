"""The small text tables of published benchmarks."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dglgcl._utils.errors import InputError


def text_rows(path: Path, separator: str | None = None) -> list[list[str]]:
    """The cells of each line that is not empty or a comment."""
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: {error}") from error
    rows = [[cell.strip() for cell in line.split(separator)] for line in lines if line and not line.startswith("#")]
    if not rows:
        raise InputError(f"{path} is empty")
    return rows


def id_pairs(path: Path) -> NDArray[Any]:
    """(m, 2) whole numbers, under a header such as "node label" or none."""
    rows = text_rows(path)
    rows = rows[rows[0][0].lower().startswith("node") :]
    for row in rows:
        if len(row) != 2 or not all(cell.removeprefix("-").isdecimal() and len(cell) < 19 for cell in row):
            raise InputError(f"{path} needs two whole numbers in each line, not {' '.join(row)[:60]!r}")
    return np.array(rows, np.int64).reshape(-1, 2)
