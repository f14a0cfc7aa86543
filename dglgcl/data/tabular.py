"""scikit-learn's tables, which have no graph, with the splits of the LDS benchmark."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from dglgcl._utils.errors import InputError
from dglgcl._utils.files import atomically

from .assembly import Arrays, feature_arrays, reading, split_arrays

SPLIT_SIZES = {"wine": (10, 20), "cancer": (10, 20), "digits": (50, 100), "20news": (100, 200)}

_NEWS_GROUPS = [
    "alt.atheism",
    "comp.sys.ibm.pc.hardware",
    "misc.forsale",
    "rec.autos",
    "rec.sport.hockey",
    "sci.crypt",
    "sci.electronics",
    "sci.med",
    "sci.space",
    "talk.politics.guns",
]


def _news(path: Path) -> tuple[Any, Any]:
    """scikit-learn keeps its download as a pickle, which could run code, so it gets a folder that is thrown away."""
    from sklearn.datasets import fetch_20newsgroups
    from sklearn.feature_extraction.text import TfidfVectorizer

    if not path.exists():
        with atomically(path) as draft:
            try:
                news = fetch_20newsgroups(data_home=draft.parent, subset="all", categories=_NEWS_GROUPS)
            except OSError as error:
                raise InputError(f"could not download 20news into {path.parent}: {error}") from error
            features = TfidfVectorizer(stop_words="english", min_df=0.05).fit_transform(news.data)
            np.savez(draft, features=features.toarray(), labels=news.target)
    with reading(path), np.load(path) as file:
        return sp.csr_matrix(file["features"]), file["labels"]


def _table(name: str, root: Path) -> tuple[Any, Any]:
    from sklearn import datasets, preprocessing

    if name == "digits":
        return datasets.load_digits(return_X_y=True)
    if name == "20news":
        return _news(root / name / "tf-idf.npz")
    features, labels = (datasets.load_wine if name == "wine" else datasets.load_breast_cancer)(return_X_y=True)
    return preprocessing.scale(features), labels


def read(name: str, root: Path, split: int) -> Arrays:
    from sklearn.model_selection import train_test_split

    (features, labels), (train_size, valid_size) = _table(name, root), SPLIT_SIZES[name]
    train, rest = train_test_split(np.arange(len(labels)), train_size=train_size, stratify=labels, random_state=split)
    valid, test = train_test_split(rest, train_size=valid_size, stratify=labels[rest], random_state=split)
    return {**feature_arrays(features), **split_arrays((train, valid, test)), "labels": labels}
