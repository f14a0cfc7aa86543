"""Public data sets by name, and users' own files."""

from .catalog import NAMES
from .dataset import Dataset, Split
from .loading import load_dataset

__all__ = ["NAMES", "Dataset", "Split", "load_dataset"]
