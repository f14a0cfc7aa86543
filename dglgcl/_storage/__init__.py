"""The file that holds a model or a checkpoint, and the versions of its format."""

from .formats import (
    STARTED_IN,
    read_checkpoint_of_format_1,
    upgraded_job,
    upgraded_model,
)
from .tensor_file import read_tensors, write_tensors
