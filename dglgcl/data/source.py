"""DATA and its options, as a run remembers them."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..errors import InputError
from .catalog import known_name, load_dataset
from .dataset import Dataset, random_split


def _array(path: Path) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(path, mode="c")
    except ValueError as error:
        raise InputError(f"{path} is not a .npy array of numbers: {error}") from error


@dataclasses.dataclass(frozen=True)
class Source:
    data: str | None
    """None stands for generated graphs."""
    root: Path
    features: Path | None = None
    labels: Path | None = None
    split: int = 0

    def load(self) -> Dataset:
        if self.data is None:
            if self.features or self.labels:
                raise InputError("--features and --labels need DATA")
            return Dataset("generated graphs", None, None)
        dataset = load_dataset(self.data, self.root, split=self.split)
        if self.features:
            dataset = dataclasses.replace(dataset, features=_array(self.features))
        if not self.labels:
            return dataset
        classes, shape = _array(self.labels).squeeze(), (dataset.num_rows,)
        if classes.dtype.kind not in "iub" or classes.shape != shape:
            raise InputError(f"{self.labels} must hold integers of shape {shape}, not {classes.dtype} {classes.shape}")
        labels = torch.from_numpy(classes.astype(np.int64))
        split = dataset.split or random_split(labels, self.split)
        return dataclasses.replace(dataset, labels=labels, split=split, metric="accuracy", ogb_name=None)

    def to_json(self) -> dict[str, Any]:
        """With absolute paths, so that a run can be evaluated from any folder."""
        paths = {
            name: path and str(path.resolve()) for name, path in vars(self).items() if name not in ("data", "split")
        }
        return {
            "data": self.data and (known_name(self.data) or str(Path(self.data).resolve())),
            **paths,
            "split": self.split,
        }

    @staticmethod
    def from_json(saved: dict[str, Any]) -> "Source":
        root, features, labels = (saved[name] and Path(saved[name]) for name in ("root", "features", "labels"))
        return Source(saved["data"], root, features, labels, saved["split"])
