"""Which lines of a text file are the table's rows. Every other line is counted, with its cause."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglgcl._inputs import as_text
from dglgcl._utils.errors import InputError

from . import words
from .cells import MAX_COLUMNS, TOP_ROWS, find_separator, read_lines, split_rows
from .options import ReadOptions
from .words import Mask, matches


class DelimitedFile:
    """`columns` are trimmed, with null for an empty cell. `kept` marks their rows that belong to the table."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options, lines = path, options, read_lines(path, options)
        self.separator = options.separator or find_separator(lines, options)
        self.first_line = "".join(lines[:1].to_pylist())
        split, self.lines, continued = split_rows(path, lines, self.separator, options)
        self.skipped = Counter({"by skip=": len(lines.chunk(0)), "inside a quoted cell": continued})
        self.skipped["empty"] = len(lines) - len(self.lines) - self.skipped.total()
        marked = matches(lines, r"^\s*(#|%|```)")[self.lines] & (options.comments is not False)
        self._counts = counts = np.asarray(pc.list_value_length(split), np.int64)
        self._starts, self._cells = counts.cumsum() - counts, as_text(pc.utf8_trim_whitespace(pc.list_flatten(split)))
        if not (present := np.asarray(pc.binary_length(self._cells)) > 0).any():
            raise InputError(f"{path} has no rows")
        filled = np.add.reduceat(present, self._starts, dtype=np.int32)
        top = np.flatnonzero((filled > 0) & (~marked | marked[filled > 0].all()))[:TOP_ROWS]
        header = next((row for row in top[:30] if words.is_plain_header(self._row(row))), None)
        width = int(counts[top[len(top) // 2 :]].max())
        # R quotes its header and the names of its rows, and writes nothing above those.
        from_r = counts[top[0]] + 1 == width > 2 and header in (None, top[0])
        from_r = from_r and matches(lines.take(self.lines[top[:2]]), '^"').all()
        del split, lines
        if (width := int(counts[header]) if header == top[0] and not from_r else width) > MAX_COLUMNS:
            raise InputError(f"{path} is past the limit of {MAX_COLUMNS:,} columns; save it as .npy or .npz")
        self.columns, inside = [], np.zeros_like(filled)
        for at in range(width):
            places = np.minimum(self._starts + at, len(present) - 1)
            inside += (has_cell := (counts > at) & present[places])
            self.columns.append(self._cells.take(pa.array(places, mask=~has_cell)))
        self.kept, fits = np.ones(len(counts), bool), (inside == filled) & (filled >= min(2, width))
        self._skip((filled == 0) & (counts * width > 1), "empty")  # In one column, a cell keeps the others in place.
        self._skip(comments := self._comments(marked, fits, top[0] if header == top[0] else 0), "comment")
        start = top[0] if from_r else self._start(fits & (counts >= width), filled, header)
        self.names = ["", *self._row(start)] if from_r else self._commented_header(start, comments)
        self._skip(np.arange(len(counts)) < start + from_r, "header" if from_r else "title")
        if (too_long := self.kept & (inside < filled)).any():
            cause = "the row has more cells than the others"
            raise self._ask(int(too_long.argmax()), cause, *self._as_lists(header), "separator=")

    def _as_lists(self, header: int | None) -> list[str]:
        """The option for rows of many lengths, where those may be a node and its neighbours."""
        return [] if self.options.role or header is not None else ["kind=adjacency"]

    def _skip(self, rows: Mask, cause: str) -> None:
        self.skipped[cause] += int((self.kept & rows).sum())
        self.kept &= ~rows

    def _ask(self, row: int, cause: str, *assignments: str) -> InputError:
        return self.options.ask(f"{self.path}, line {self.lines[row] + 1}", cause, *assignments)

    def _row(self, row: int) -> list[str]:
        return self._cells[self._starts[row] : self._starts[row] + self._counts[row]].to_pylist()

    def _comments(self, marked: Mask, fits: Mask, header: int) -> Mask:
        """A line that starts with # or % is a row if it fits below the header, with numbers where others have them."""
        rows, others, first = marked & fits, np.flatnonzero(fits & ~marked), self.columns[0]
        rows[:header] = False
        if self.options.comments or not rows.any():
            return marked
        rows[rows.argmax()] = not words.is_plain_header(self._row(int(rows.argmax())))
        sample = others[len(others) > 1 :]
        numeric = cache(lambda at: len(sample) > 0 and bool(words.may_be_numbers(self.columns[at].take(sample)).all()))
        worded = matches(first, "^(```|[#%]($|[ \t#%=-]))")
        rows &= ~(worded & numeric(0))
        for at in range(1, len(self.columns)):
            rows &= words.may_be_numbers(self.columns[at]) if rows.any() and numeric(at) else True
        doubtful = matches(first, "^.-?[0-9.]*$" if numeric(0) else "^.$")
        doubtful |= words.flags(pc.is_in(pc.utf8_ltrim(first, "#% "), first.take(others))) & worded
        doubtful |= worded & ((rows & worded).any() and not any(map(numeric, range(1, len(self.columns)))))
        if (doubtful & rows).any():
            cause = "this may be a comment or a row"
            raise self._ask(int((doubtful & rows).argmax()), cause, "comments=yes", "comments=no")
        return marked & ~rows

    def _start(self, whole: Mask, filled: Mask, header: int | None) -> int:
        """The first whole row. Those above are titles, unless they could be rows that lack a cell."""
        top = np.flatnonzero(self.kept)[:TOP_ROWS]
        if self.options.skip is not None or not whole[top].any() or len(self.columns) == 1:
            return 0
        start, ends = top[whole[top].argmax()], Counter(cell for row in top for cell in self._row(row)[:2])
        # Nodes that happen to be called "from" and "to" have other edges too, or the rows above have.
        above = [cell for row in top[top <= (header or 0)] for cell in self._row(row)[:2] if cell]
        if header and header > start and self.options.header is not False and all(ends[cell] == 1 for cell in above):
            cause = "this looks like a header, but rows above it fit the table"
            raise self._ask(header, cause, f"skip={self.lines[header]}", "header=no")
        numbered = all(words.is_number(self._row(row)[0]) for row in top[top > start])
        for row in top[top < start] if start != header else ():
            is_prose = numbered and filled[row] + 1 != len(self.columns) and not words.is_number(self._row(row)[0])
            if filled[row] > 1 and not is_prose:
                cause = f"it has {filled[row]} cells and the table {len(self.columns)}, so it is a title or lacks one"
                as_lists, is_row = self._as_lists(header), ends[self._row(row)[0]] > 1
                if as_lists and (is_row or all(map(words.is_number, self._row(row)))):  # Skipping it would lose edges.
                    cause = f"it has {filled[row]} cells, and other rows have {len(self.columns)}"
                    raise self._ask(row, f"{cause}, so it is broken or a list of neighbours", *as_lists)
                raise self._ask(row, cause, *as_lists, f"skip={self.lines[start]}")
        return start

    def _commented_header(self, start: int, comments: Mask) -> list[str] | None:
        """SNAP and NumPy write the names in a comment. Words between spaces must be known ones, or over features."""
        first = self._row(at := start + int(self.kept[start:].argmax()))
        over_numbers = any(map(words.is_number, first)) and (self.separator != " " or bool(self.options.role))
        for row in np.flatnonzero(comments[:at])[:-4:-1] if self.options.header is None else ():
            cells = " ".join(self._row(row)).lstrip("#% ").split() if self.separator == " " else self._row(row)
            cells[:1] = [cell.lstrip("#% ") for cell in cells[:1]]
            named = words.is_plain_header(cells) or words.position(cells, words.LABEL) is not None
            named = named or (over_numbers and all(re.fullmatch(r"[^\W\d]\S*", cell) for cell in cells))
            if named and len(cells) == len(self.columns) and not words.is_plain_header(first):
                return cells
        return None
