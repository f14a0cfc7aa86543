"""Public data sets by name, and users' own files."""

from .catalog import NAMES
from .dataset import Dataset, Split
from .loading import load_dataset
from .source import Source

__all__ = ["NAMES", "Dataset", "Source", "Split", "load_dataset"]
