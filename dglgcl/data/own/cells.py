"""From a text file to the cells of each line."""

import csv
import gzip
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglgcl._utils.errors import InputError

from .options import ReadOptions

MAX_COLUMNS, TOP_ROWS, _MAX_LINE = 50_000, 200, 2**21
_SEPARATORS = ("\t", ";", ",", "|")  # The earlier are rarer inside a cell, so they win a tie.
_QUOTED = re.compile(r'(?<![^,;|\s])"(?:[^"]|"")*"')
# NetworkX writes "u v {'weight': 2, ...}" by default, and NumPy writes 7 as 7.000000000000000000e+00.
_NETWORKX = re.compile(r"(?m)^([^{\n]+)([ ,;\t])\{(?:(?='.*\}$)(?:.*?'weight': (?:np\.\w+\()?([^,)}]+))?.*)?\}$")
_SAVETXT = re.compile(r"\b[0-9]\.[0-9]{10}0{8}e\+[01][0-9]\b")
_TUPLES = re.compile(r"(?m)^ *(\([^\n\t]*?,[^\n\t]*?\)) (\([^\n\t]*?\))(?: (\{.*\}|[^\s()]+))? *$")


def ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _with_weight(path: Path, edge: re.Match[str]) -> str:
    if edge[2] == " " and edge[1].count(" ") > 1:
        raise InputError(f"{path}: an id in {edge[0][:60]!r} has a space, so write the list with delimiter='\\t'")
    return f"{edge[1]}{edge[2]}{edge[3] or 1}" if edge[1].count(edge[2]) == 1 else edge[0]


def read_lines(path: Path, options: ReadOptions) -> pa.ChunkedArray:
    """Those that `skip` names are empty, so the others keep their numbers."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=options.encoding, errors="surrogateescape") as file:
        pieces = [pa.array(["" for _ in islice(file, options.skip or 0)], pa.large_string())]
        while chunk := file.read(2**22):
            chunk += (rest := file.readline(_MAX_LINE))
            if len(rest) == _MAX_LINE:
                raise InputError(f"{path} has a line past the limit of {_MAX_LINE:,} characters")
            if ("\0" in chunk or not chunk.isascii()) and (odd := re.search("[\0\udc80-\udcff]", chunk)):
                line = sum(map(len, pieces)) + chunk.count("\n", 0, odd.start()) + 1
                cause = f"this is not {options.encoding.removesuffix('-sig')} text, so save it as UTF-8"
                raise options.ask(f"{path}, line {line}", cause, "encoding=cp1252", "encoding=utf-16")
            if "(" in chunk and not (options.role or options.separator or options.is_literal):
                chunk = _TUPLES.sub(lambda ids: "\t".join(filter(None, ids.groups())), chunk)
            chunk = _NETWORKX.sub(partial(_with_weight, path), chunk) if "}" in chunk else chunk
            chunk = _SAVETXT.sub(lambda found: f"{float(found[0]):.17g}", chunk) if "e+" in chunk else chunk
            pieces.append(pc.split_pattern(pa.array([chunk.removesuffix("\n")], pa.large_string()), "\n").values)
    return pa.chunked_array(pieces)


def _each(lines: pa.ChunkedArray) -> Iterator[str]:
    return chain.from_iterable(piece.to_pylist() for piece in lines.chunks)


def find_separator(lines: pa.ChunkedArray, options: ReadOptions) -> str:
    """The one that cuts the rows evenly, well below any title. A space separates only if nothing else does."""
    rows = (line for line in _each(lines) if line.strip(" \t,;") and line[:2] not in ("# ", "% "))
    top = _QUOTED.sub("x", "\n".join(islice(rows, TOP_ROWS))).split("\n")
    lower = top[len(top) // 2 :]

    def share(separator: str, rows: list[str] = lower) -> float:
        return sum(separator in row for row in rows) / len(rows)

    def is_even(separator: str) -> bool:
        return share(separator) == 1 and len({row.strip().count(separator) for row in lower}) == 1

    # MovieLens has it, and so have IPv6 addresses between other separators.
    if is_even("::") and not (options.is_literal or any(map(is_even, (*_SEPARATORS, " ")))):
        return "::"
    marks = [one for one in _SEPARATORS if share(one) >= (1 if one == "\t" and share(" ") else 0.5)]
    marks.sort(key=lambda one: (len({row.count(one) for row in lower}) > 1, -share(one, top)))
    return marks[0] if marks else " " if share(" ") + share("\t") >= 0.5 else ","


def _quoted_rows(path: Path, lines: pa.ChunkedArray, separator: str, options: ReadOptions) -> Iterator[Any]:
    """Each row's first and last line, and its cells. An unclosed quote swallows the extra line at the end."""
    texts = (line.replace("\t", " ").strip(" ") if separator == " " else line for line in _each(lines))
    reader = csv.reader(chain((f"{text}\n" for text in texts), "\n"), delimiter=separator, skipinitialspace=True)
    first, limit, count = 0, csv.field_size_limit(_MAX_LINE), len(lines)
    try:
        for cells in reader:
            if cells and reader.line_num > count:
                raise csv.Error
            yield first, reader.line_num - 1, cells
            first = reader.line_num
    except csv.Error:
        raise options.ask(f"{path}, line {first + 1}", "a quote is not closed, or is text", "quotes=no") from None
    finally:
        csv.field_size_limit(limit)


def split_rows(path: Path, lines: pa.ChunkedArray, separator: str, options: ReadOptions) -> tuple[Any, Any, int]:
    """The cells of each row, the line that it starts in, and how many further lines the rows take."""
    has_text = np.asarray(pc.binary_length(trimmed := pc.utf8_trim_whitespace(lines))) > 0
    if options.quotes is False or separator == "::" or not pc.any(pc.match_substring(lines, '"')).as_py():
        split = pc.ascii_split_whitespace(trimmed) if separator == " " else pc.split_pattern(lines, separator)
        return split if has_text.all() else split.filter(has_text), np.flatnonzero(has_text), 0
    rows, pieces, spans = _quoted_rows(path, lines, separator, options), [], []
    while batch := list(zip(*islice(rows, 512), strict=True)):
        spans.append(np.array(batch[:2]))
        pieces.append(pa.array(batch[2], pa.list_(pa.large_string())))
    (firsts, lasts), split = np.concatenate(spans, 1)[:, :-1], pa.chunked_array(pieces)[:-1]
    for row in np.flatnonzero(lasts > firsts) if options.quotes is None else ():
        ends = (_QUOTED.sub("x", lines[at].as_py()) for at in (firsts[row], lasts[row]))
        if all(len(line.split(separator.strip(" ") or None)) == len(split[row]) for line in ends):
            where = f"{path}, lines {firsts[row] + 1} to {lasts[row] + 1}"
            raise options.ask(where, "these may be rows, or one cell between quotes", "quotes=no", "quotes=yes")
    return split.filter(has_text[firsts]), firsts[has_text[firsts]], int((lasts - firsts).sum())
