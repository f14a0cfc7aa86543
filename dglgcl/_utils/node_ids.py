"""Nodes' own ids. They are text, and stay as typed; only those that are plain integers are held as numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_PLAIN_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"


def is_text(column: pa.Array | pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(ids: Any) -> pa.Array:
    array = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids)
    text = array.cast(pa.large_string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def plain_ids(ids: pa.Array) -> pa.Array:
    """int64 if that loses nothing."""
    return ids.cast(pa.int64()) if pc.all(pc.match_substring_regex(ids, _PLAIN_INTEGER)).as_py() else ids


def as_node_ids(ids: pa.Array) -> NDArray[Any]:
    return plain_ids(ids).to_numpy(zero_copy_only=False, writable=True)


def match_key(ids: pa.Array) -> pa.Array:
    """An accent may be stored as part of its letter or after it, and nobody can see which."""
    return ids if pc.all(pc.string_is_ascii(ids)).as_py() else pc.utf8_normalize(ids, "NFD")


def places(ids: pa.Array, among: pa.Array) -> NDArray[Any]:
    """Where each id stands in `among`, or -1."""
    if len(ids) == 1 and not ids.null_count:  # A scan is far quicker than building a hash table.
        return np.array([pc.index(match_key(among), match_key(ids)[0].cast(among.type)).as_py()], np.int32)
    return pc.index_in(match_key(ids), match_key(among)).fill_null(-1).to_numpy()


def repeated(ids: pa.Array) -> NDArray[Any]:
    """Which ids stand at an earlier place too."""
    return places(ids, ids) != np.arange(len(ids))


def numbered(ids: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, NDArray[Any]]:
    """The distinct ids, and each one's place among them. Integers come first, by value, and then the rest by text."""
    coded = as_text(ids).dictionary_encode()
    spellings, keys = coded.dictionary, match_key(coded.dictionary)
    values = pc.if_else(pc.match_substring_regex(keys, _PLAIN_INTEGER), keys, None).cast(pa.int64())
    order = pc.sort_indices(pa.table({"value": values, "key": keys}), [("value", "ascending"), ("key", "ascending")])
    ranked = keys.take(order)
    is_new = np.ones(len(order), bool)
    is_new[1:] = pc.not_equal(ranked[1:], ranked[:-1]).to_numpy(zero_copy_only=False)
    place = np.empty(len(order), np.int32)
    place[order.to_numpy()] = is_new.cumsum() - 1
    return spellings.take(order.filter(is_new)), place[coded.indices.to_numpy()]


def with_type(types: str | pa.Array, ids: Any) -> pa.Array:
    """`user:3`, so that no two nodes of a graph with several types have one id."""
    kinds = pa.scalar(types, pa.large_string()) if isinstance(types, str) else as_text(types)
    return pc.binary_join_element_wise(kinds, as_text(ids), pa.scalar(":", pa.large_string()))


def without_type(types: Any, ids: Any) -> pa.Array:
    """The ids as they were typed. One that does not start with its type stays whole."""
    coded, plain = as_text(types).dictionary_encode(), as_text(ids)
    for number, name in enumerate(coded.dictionary.to_pylist()):
        starts = pc.and_(pc.equal(coded.indices, number), pc.starts_with(plain, f"{name}:"))
        plain = pc.if_else(starts, pc.utf8_slice_codeunits(plain, len(name) + 1), plain)
    return plain


def packed_table(table: pa.Table) -> NDArray[Any]:
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(stream.getvalue(), np.uint8)


def unpacked_table(array: NDArray[Any]) -> pa.Table:
    return pa.ipc.open_stream(pa.py_buffer(array)).read_all()


def packed(name: str, text: Any) -> dict[str, NDArray[Any]]:
    """For the cache. NumPy's own strings would all be as wide as the longest."""
    return {name: packed_table(pa.table({"text": as_text(text)}))}


def unpacked(array: NDArray[Any]) -> pa.Array:
    return as_text(unpacked_table(array)["text"])
