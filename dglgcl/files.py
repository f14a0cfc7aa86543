"""Writing files and folders so that a reader sees all of one or none of it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A temporary folder inside `folder`, from which files move there without a copy."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
        yield Path(drafts)


@contextmanager
def atomically(destination: Path) -> Iterator[Path]:
    """Yields a path to create, which replaces `destination` if the block ends without an error."""
    with drafting(destination.parent) as drafts:
        yield drafts / destination.name
        (drafts / destination.name).replace(destination)
