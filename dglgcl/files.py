"""Writing files and folders so that a reader sees all of one or none of it."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DRAFT_PREFIX = ".draft-"


def _outside_drafts(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if DRAFT_PREFIX not in str(path))


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A temporary folder inside `folder`, from which files move there without a copy."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder) as drafts:
            yield Path(drafts)
    except OSError as error:
        short_write = error.errno is None and " written" in str(error)  # NumPy's, which has no number.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not short_write:
            raise
        raise OSError(f"no space left to write in {_outside_drafts(folder)}; nothing there was replaced") from error


def remove_drafts(folder: Path) -> None:
    """Those that a killed process left. The caller must have the folder to itself."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True)


def flush(draft: Path) -> None:
    """A file must reach the disk before it gets its name, or a power cut could leave that name on half of it."""
    if draft.is_file():
        with draft.open("r+b") as file:
            os.fsync(file.fileno())


@contextmanager
def atomically(destination: Path) -> Iterator[Path]:
    """Yields a path to create, which replaces `destination` if the block ends without an error."""
    with drafting(destination.parent) as drafts:
        yield drafts / destination.name
        flush(drafts / destination.name)
        (drafts / destination.name).replace(destination)


def save_array(path: Path, array: NDArray[Any]) -> None:
    with atomically(path) as draft, draft.open("wb") as file:
        np.save(file, array)
