"""Public data sets, by name or by path."""

from .catalog import NAMES, load_dataset
from .dataset import Dataset, Split

__all__ = ["NAMES", "Dataset", "Split", "load_dataset"]
