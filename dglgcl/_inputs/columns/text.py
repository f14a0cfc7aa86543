"""Text as vectors: TF-IDF and a truncated SVD, or a sentence-transformers model."""

from typing import Any

import llvmlite.binding
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from dglgcl._utils.array_cache import BoundedCache, cache_folder
from dglgcl._utils.digests import digest_of
from dglgcl._utils.errors import InputError
from dglgcl._utils.node_ids import as_text

TEXT_WIDTH = 128
_MOST_WORDS = 50_000
_CACHED_BYTES = 2**32
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}])"  # Each such character counts as a word.
_BETWEEN_WORDS = r"[^\pL\pN\pM]+"


def _counts(texts: pa.Array, words: pa.Array | None = None) -> tuple[Any, pa.Array]:
    """Arrow cuts text into words several times as fast as scikit-learn does."""
    spaced = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), _UNSPACED, r" \1 ")
    tokens = pc.split_pattern(pc.replace_substring_regex(spaced, _BETWEEN_WORDS, " "), " ")
    found = tokens.flatten()
    words = pc.unique(found.filter(pc.not_equal(found, ""))).sort() if words is None else words
    columns = np.asarray(pc.index_in(found, words).fill_null(-1))
    places = np.asarray(pc.list_parent_indices(tokens))[columns >= 0], columns[columns >= 0]
    return sp.csr_array((np.ones(len(places[0]), np.float32), places), (len(texts), len(words))), words


def fit_words(texts: pa.Array) -> tuple[list[str], dict[str, NDArray[Any]]]:
    """The commonest words that two texts share, their weights, and their coordinates."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    counts, words = _counts(pa.concat_arrays([texts, as_text(["0"])]))  # No vocabulary may be empty.
    texts_with = np.bincount(counts.indices)
    kept = np.argsort(-texts_with, kind="stable")[: np.clip((texts_with > 1).sum(), 1, _MOST_WORDS)]
    weigher = TfidfTransformer(sublinear_tf=True)
    weighed = weigher.fit_transform(counts[:, kept])
    _, strengths, axes = randomized_svd(weighed, TEXT_WIDTH, n_iter=3, random_state=0)
    axes = axes[strengths >= 1e-4 * strengths[0]].T.astype(np.float16)
    return words.take(kept).to_pylist(), {"idf": weigher.idf_.astype(np.float32), "axes": axes}


def by_words(texts: pa.Array, words: list[str], arrays: dict[str, NDArray[Any]]) -> NDArray[Any]:
    """Rows of length one. Unknown words count for nothing, and a text of only those is NaN."""
    counts = _counts(texts, as_text(words))[0]
    counts.data = (1 + np.log(counts.data)) * arrays["idf"][counts.indices]
    rows = counts @ arrays["axes"].astype(np.float32, order="C")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, np.nan)


def by_model(cells: pa.Array, name: str, device: torch.device) -> NDArray[Any]:
    """A transformer takes minutes where all else takes seconds, so its vectors are cached."""
    cache, texts = BoundedCache(cache_folder() / "text", _CACHED_BYTES), cells.to_pylist()
    key = digest_of([], [name, texts])
    if (rows := cache.get(key)) is None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise InputError("a text model needs an extra: pip install 'dglgcl[text]'") from error
        try:
            model = SentenceTransformer(name, device=str(device))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load the text model {name!r}: {error}") from error
        if device.type == "cpu" and llvmlite.binding.get_host_cpu_features().get("avx512bf16"):
            model.bfloat16()  # Over twice as fast there.
        cache.put(key, rows := model.encode(texts, batch_size=64, normalize_embeddings=True).astype(np.float16))
    return rows.astype(np.float32)
