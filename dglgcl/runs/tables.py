"""Tables as files for other programs and for spreadsheets."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dglgcl._utils.errors import InputError
from dglgcl._utils.files import atomically, check_not_an_input
from dglgcl._utils.node_ids import is_text

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
TABLES = (*_SEPARATORS, ".parquet")
_FORMULA = "^(\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"


def checked_format(path: Path, formats: tuple[str, ...]) -> str:
    if path.suffix.lower() not in formats:
        raise InputError(f"the name of the file must end in one of {', '.join(formats)}, not be {path.name!r}")
    return path.suffix.lower()


def check_out(out: Path, formats: tuple[str, ...], overwrite: bool, inputs: Iterable[Path]) -> str:
    suffix = checked_format(out, formats)
    check_not_an_input(out, inputs)
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or add --overwrite")
    return suffix


def _with_plain_cells(table: pa.Table) -> pa.Table:
    """A list becomes `a|b`."""
    columns = (
        pc.binary_join(one.cast(pa.large_list(pa.string())), "|") if pa.types.is_nested(one.type) else one
        for one in table.columns
    )
    return pa.table(list(columns), table.column_names)


def _for_a_spreadsheet(table: pa.Table) -> pa.Table:
    """An apostrophe keeps text from running as a formula."""
    columns = _with_plain_cells(table).columns
    safe = [pc.replace_substring_regex(one, _FORMULA, "'\\1") if is_text(one) else one for one in columns]
    return pa.table(safe, table.column_names)


def as_csv(table: pa.Table) -> str:
    """As a .csv file would hold it."""
    pyarrow.csv.write_csv(_for_a_spreadsheet(table), text := pa.BufferOutputStream())
    return text.getvalue().to_pybytes().decode()


def write_table(path: Path, pieces: Iterable[pa.Table], texts: pa.Table) -> None:
    """`texts` has all the text that the pieces have."""
    separator = _SEPARATORS.get(path.suffix.lower())
    rest = map(_for_a_spreadsheet, pieces) if separator else iter(pieces)
    first = next(rest)
    with atomically(path) as draft, draft.open("wb") as file:
        if separator:
            columns = filter(is_text, _with_plain_cells(texts).columns)
            if any(pc.any(pc.invert(pc.string_is_ascii(one))).as_py() for one in columns):
                file.write("\ufeff".encode())  # Without it, Excel garbles accents.
            options = pyarrow.csv.WriteOptions(delimiter=separator)
            writer = pyarrow.csv.CSVWriter(file, first.schema, write_options=options)
        else:
            from pyarrow.parquet import ParquetWriter

            writer = ParquetWriter(file, first.schema, use_dictionary=False)
        with writer:
            for piece in chain([first], rest):
                writer.write_table(piece)
