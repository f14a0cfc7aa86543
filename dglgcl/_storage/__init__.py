"""The file that holds a model or a checkpoint, and the versions of its format."""

from .formats import (
    FORMAT_VERSION,
    STARTED_IN,
    check_version,
    files_of_format_1,
    read_checkpoint_of_format_1,
    upgraded_job,
    upgraded_model,
)
from .tensor_file import read_tensors, write_tensors
