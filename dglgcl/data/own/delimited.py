"""Delimited text. DuckDB sniffs the dialect and reads the rows; this finds where the table starts."""

import contextlib
import csv
import gzip
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import torch

from ...errors import InputError
from . import words
from .options import ReadOptions

MAX_COLUMNS = 50_000
_MAX_LINE = 2**21
_END = "END"  # A quote that is never closed swallows this line, and DuckDB would not say so.
_CHUNK = 2**22
_SAMPLE_BYTES = 2**18
_TOP_LINES = 200
_SEPARATORS = ("\t", ";", ",", "|")  # The earlier are rarer inside a cell, so they win a tie.
# "# text" is a comment and "#tag" is an id. A line with a quote may be the end of a cell.
_UNREAD = re.compile(r'\n(?:[ \t]+|```\w*|[#%](?:[ \t#%=-][^"\n]*)?)(?=\n)')
_QUOTED = re.compile(r'(?<![^,;|\s])"(?:[^"]|"")*"')
# NetworkX writes "u v {'weight': 2, ...}" by default, and NumPy writes 7 as 7.000000000000000000e+00.
_NETWORKX = re.compile(r"^([^\s,;]+ \S+) \{(?:.*?'weight': (?:np\.\w+\()?([^,)}]+))?(?:(?<=\{)|.*)\}$", re.MULTILINE)
_SAVETXT = re.compile(r"\b[0-9]\.[0-9]{10}0{8}e\+[01][0-9]\b")
_DIALECT = """delim = $separator, quote = '"', escape = '"', comment = '', header = false"""


def _single_spaced(text: str) -> str:
    return re.sub(r"[ \t]{2,}|\t", " ", text).replace("\n ", "\n").replace(" \n", "\n")


class DelimitedFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options, self.separator, self._skipped = path, options, "", options.skip or 0
        self.names: list[str] | None = None

    def _open(self, errors: str = "strict") -> TextIO:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        return opener(self.path, "rt", encoding=self.options.encoding, errors=errors)

    def _chunks(self) -> Iterator[str]:
        """The text with one kind of line end. Lines that are not read are empty, so the others keep their numbers."""
        with self._open() as file:
            yield "\n" * sum(1 for _ in islice(file, self._skipped))
            while chunk := file.read(_CHUNK):
                chunk += (rest := file.readline(_MAX_LINE))
                if len(rest) == _MAX_LINE:
                    raise InputError(f"{self.path} has a line past the limit of {_MAX_LINE:,} characters")
                chunk = _UNREAD.sub("\n", "\n" + chunk.removesuffix("\n") + "\n")
                if "}\n" in chunk:
                    chunk = _NETWORKX.sub(lambda found: f"{found[1]} {found[2] or 1}", chunk)
                if "e+" in chunk:
                    chunk = _SAVETXT.sub(lambda found: f"{float(found[0]):.17g}", chunk)
                yield (_single_spaced(chunk) if self.separator == " " else chunk)[1:]

    def _lines(self) -> Iterator[str]:
        return (f"{line}\n" for chunk in self._chunks() for line in chunk.split("\n")[:-1])

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The first line and the cells of each row. Only the top of the file, and errors, need this."""
        reader, line = csv.reader(self._lines(), delimiter=self.separator, skipinitialspace=True), 1
        try:
            for cells in reader:
                if cells:
                    yield line, [cell.strip() for cell in cells]
                line = reader.line_num + 1
        except csv.Error:
            raise InputError(f"{self.path}, line {line}: a quote is not closed, or a cell is too long") from None

    def line_of(self, row: int) -> int:
        return next(islice(self._records(), row, None), [1])[0]

    def read(self) -> list[pa.ChunkedArray]:
        """The columns, trimmed, with null for an empty cell. A last one holds what a row has too many."""
        settings = {"threads": torch.get_num_threads(), "autoinstall_known_extensions": False}
        try:
            with (
                tempfile.TemporaryDirectory() as folder,
                duckdb.connect(config=settings | {"temp_directory": folder}) as database,
            ):
                database.execute("SET enable_progress_bar = false")
                copy = Path(folder, "table")
                width = self._find_table(self._sniff(database, copy))
                with copy.open("w", encoding="utf-8", newline="") as file:
                    file.writelines(self._chunks())
                    file.write(f"{_END}\n")
                columns = dict.fromkeys(map(str, range(width + 1)), "VARCHAR")
                query = f"""FROM read_csv($file, {_DIALECT}, columns = $columns, auto_detect = false,
                    null_padding = true, parallel = false, hive_partitioning = false)"""
                arguments = {"file": str(copy), "separator": self.separator, "columns": columns}
                table = pa.table(database.sql(query, params=arguments))
        except UnicodeError:
            raise self._not_text() from None
        except (duckdb.Error, pa.ArrowException) as error:
            line = re.search(r"on Line: (\d+)", str(error))
            raise InputError(
                f"{self.path}{f', line {line[1]}' if line else ''}: a quote is not closed, or the row has too many "
                f"cells between {self.separator!r}; if that is not the separator, set {self.options.flag('separator=')}"
            ) from error
        except (gzip.BadGzipFile, EOFError) as error:
            raise InputError(f"{self.path} is cut off or is not gzip: {error}") from error
        if not len(table) or table[0][-1].as_py() != _END:
            raise InputError(f"{self.path}, line {self.line_of(max(0, len(table) - 1))}: a quote is not closed")
        trimmed = (pc.utf8_trim_whitespace(column[:-1].cast(pa.large_string())) for column in table.columns)
        return [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]

    def _not_text(self) -> InputError:
        try:
            with self._open("replace") as file:
                line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), 1)
        except UnicodeError:
            line = 1
        return InputError(
            f"{self.path}, line {line}, is not {self.options.encoding.removesuffix('-sig')} text; save it as UTF-8, "
            f"or name its encoding, as in {self.options.flag('encoding=cp1252', 'encoding=utf-16')}"
        )

    def _sample(self) -> list[str]:
        """The first rows. A line break inside quotes becomes a space."""
        text = "".join(islice((line for line in self._lines() if line.strip(" \t\n,;")), _TOP_LINES))
        if "\0" in text[:2]:
            raise UnicodeError
        rows = _QUOTED.sub(lambda cell: cell[0].replace("\n", " "), text).split("\n")[:-1]
        if not rows:
            raise InputError(f"{self.path} has no rows")
        if max(rows[-1].count(separator) for separator in (*_SEPARATORS, " ")) >= MAX_COLUMNS:
            raise InputError(f"{self.path} is past the limit of {MAX_COLUMNS:,} columns; save it as .npy or .npz")
        return rows

    def _sniff(self, database: duckdb.DuckDBPyConnection, sample: Path) -> int:
        """Sets the separator, and returns the width. The sniffer gets rows from well below any title."""
        top, given = self._sample(), self.options.separator
        whole = [row for row in top if row.count('"') % 2 == 0] or top
        lower = whole[len(whole) // 2 :][-(1 + _SAMPLE_BYTES // len(whole[-1])) :]

        def width(separator: str, ragged: bool) -> int:
            text = "\n".join(["", *lower, ""])
            sample.write_text((_single_spaced(text) if separator == " " else text)[1:], "utf-8", newline="")
            sniffed = f"sniff_csv($file, {_DIALECT}, all_varchar = true, null_padding = {ragged})"
            arguments = {"file": str(sample), "separator": separator}
            with contextlib.suppress(duckdb.InvalidInputException):
                return database.execute(
                    f"SELECT if(SkipRows > 0, 1, len(Columns)) FROM {sniffed}", arguments
                ).fetchall()[0][0]
            return 1

        def share(separator: str, rows: list[str]) -> float:
            return sum(separator in row for row in rows) / len(rows)

        # A space separates only if nothing else does, and a tab among spaces is one of them.
        marks = [one for one in _SEPARATORS if share(one, lower) >= (1 if one == "\t" and share(" ", lower) else 0.5)]
        marks = [given] if given else sorted(marks, key=lambda one: -share(one, top))
        tries = [(one, ragged) for ragged in (False, True) for one in marks]
        if not given and share(" ", lower) + share("\t", lower) >= 0.5:
            tries += [(" ", False), (" ", True)]
        found = ((separator, columns) for separator, ragged in tries if (columns := width(separator, ragged)) > 1)
        self.separator, columns = next(found, (given or ",", 1))
        return columns

    def _line(self, number: int) -> str:
        with self._open() as file:
            return next(islice(file, number - 1, None)) if number else ""

    def _commented_header(self, line: int, width: int) -> list[str] | None:
        """SNAP and NumPy write the names in the last comment."""
        cells = self._line(line - 1).lstrip("#% ").split(None if self.separator == " " else self.separator)
        is_header = words.is_plain_header(cells, ["0"]) or words.position(cells, words.LABEL) is not None
        return [cell.strip() for cell in cells] if len(cells) == width and is_header else None

    def _find_table(self, width: int) -> int:
        """Skips titles, and takes the names from a header that is plainly one. Returns the table's width."""
        top = [(line, cells) for line, cells in islice(self._records(), _TOP_LINES) if any(cells)]
        rows, options = [cells for _, cells in top], self.options
        for at, cells in enumerate(rows[: 30 if options.skip is None else 1] if options.header is not False else []):
            below = rows[at + 1 :]
            # R writes no name above its row numbers.
            short = len(cells) == width - 1 and all(len(row) == width and row[-1] for row in below[:2])
            counted = len(below) > 1 and all(row[0] == str(number) for number, row in enumerate(below, 1))
            is_header = words.is_plain_header(cells, rows[min(at + 2, len(rows) - 1)])
            if is_header or (short and counted and width > 2 and self._line(top[at][0]).startswith('"')):
                ends = Counter(cell for row in rows for cell in row[:2])
                if any(len(row) == width and all(row[:2]) and max(ends[row[0]], ends[row[1]]) > 1 for row in rows[:at]):
                    break  # Edges between nodes that happen to be called "from" and "to".
                self._skipped, self.names = top[at][0] + "".join(cells).count("\n"), [""] * short + cells
                return max(width, len(cells))
        fitting = (
            at
            for at, row in enumerate(rows)
            if len(row) >= width and not any(row[width:]) and sum(map(bool, row)) >= min(2, width)
        )
        first = next(fitting, 0) if options.skip is None else 0
        numbered = all(words.is_number(row[0]) or row[0].startswith("#") for row in rows[first + 1 :])
        for line, cells in top[:first]:
            if sum(map(bool, cells)) > 1 and (words.is_number(cells[0]) or not numbered):
                raise InputError(
                    f"{self.path}, line {line}, has {len(cells)} cells, and the table has {width}; "
                    f"if it is not part of the table, add {options.flag(f'skip={top[first][0] - 1}')}"
                )
        if top:
            self._skipped = top[first][0] - 1
            self.names = None if options.header is not None else self._commented_header(top[first][0], width)
        return width
