"""Text as vectors: TF-IDF and a truncated SVD, or a sentence-transformers model."""

import unicodedata
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from dglgcl._utils.array_cache import BoundedCache, cache_folder
from dglgcl._utils.digests import digest_of
from dglgcl._utils.errors import InputError

TEXT_WIDTH = 128
_MOST_WORDS = 50_000
_CACHED_BYTES = 2**32
# A word with its vowel marks or, in scripts that put no spaces between words, one character.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = f"[{_UNSPACED}]|(?:[^\\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _counts(texts: list[str], vocabulary: list[str] | None = None) -> tuple[Any, list[str]]:
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(preprocessor=_folded, token_pattern=_WORD, vocabulary=vocabulary, dtype=np.float32)
    return counter.fit_transform(texts), vocabulary or counter.get_feature_names_out().tolist()


def fit_words(texts: list[str]) -> tuple[list[str], dict[str, NDArray[Any]]]:
    """The commonest words that two texts share, their weights, and their coordinates."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    counts, words = _counts([*texts, "_"])  # No vocabulary may be empty.
    texts_with = np.bincount(counts.indices)
    kept = np.argsort(-texts_with, kind="stable")[: np.clip((texts_with > 1).sum(), 1, _MOST_WORDS)]
    weigher = TfidfTransformer(sublinear_tf=True)
    weighed = weigher.fit_transform(counts[:, kept])
    _, strengths, axes = randomized_svd(weighed, TEXT_WIDTH, n_iter=4, random_state=0)
    axes = axes[strengths >= 1e-4 * strengths[0]].T.astype(np.float16)
    return [words[at] for at in kept], {"idf": weigher.idf_.astype(np.float32), "axes": axes}


def by_words(texts: list[str], words: list[str], arrays: dict[str, NDArray[Any]]) -> NDArray[Any]:
    """Rows of length one. Unknown words count for nothing, and a text of only those is NaN."""
    from sklearn.preprocessing import normalize

    counts = _counts(texts, words)[0]
    counts.data = 1 + np.log(counts.data)
    rows = normalize(counts @ sp.diags_array(arrays["idf"]) @ arrays["axes"].astype(np.float32))
    rows[np.diff(counts.indptr) == 0] = np.nan
    return rows


def by_model(texts: list[str], name: str, device: torch.device) -> NDArray[Any]:
    """A transformer takes minutes where all else takes seconds, so its vectors are cached."""
    cache, key = BoundedCache(cache_folder() / "text", _CACHED_BYTES), digest_of([], [name, texts])
    if (rows := cache.get(key)) is None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise InputError("a text model needs an extra: pip install 'dglgcl[text]'") from error
        try:
            model = SentenceTransformer(name, device=str(device))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load the text model {name!r}: {error}") from error
        cache.put(key, rows := model.encode(texts, batch_size=64, normalize_embeddings=True).astype(np.float16))
    return rows.astype(np.float32)
