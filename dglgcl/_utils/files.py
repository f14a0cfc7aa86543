"""Writing files and folders so that a reader sees all of one or none of it, and no input is lost."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from .errors import InputError

DRAFT_PREFIX = ".draft-dglgcl-"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """What the system refuses becomes an error that names the file, as it would be called outside its draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # It is named already, or is not about a file.
            raise
        named = Path(*(part for part in path.parts if not part.startswith(DRAFT_PREFIX)))
        raise OSError(f"cannot write {named}: {error.strerror}") from error


@contextmanager
def locked(path: Path, wait: bool = False) -> Iterator[None]:
    """Unless it waits, it raises `filelock.Timeout` if another holds the lock. The file goes with it."""
    with FileLock(path, timeout=-1 if wait else 0):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot unlink an open file, and there the release does it.
                path.unlink()


def remove_drafts(folder: Path) -> None:
    """Those that a killed process left. A living one holds its draft's lock."""
    for name in {path.stem for path in folder.glob(f"{DRAFT_PREFIX}*")}:
        with suppress(OSError), locked(folder / f"{name}.lock"):
            shutil.rmtree(folder / name)


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A temporary folder inside `folder`, from which files move there without a copy."""
    folder.mkdir(parents=True, exist_ok=True)
    remove_drafts(folder)
    draft = folder / f"{DRAFT_PREFIX}{secrets.token_hex(6)}"
    with locked(draft.with_suffix(".lock"), wait=True):
        draft.mkdir()
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)  # Windows keeps a mapped file until a later draft removes it.


@contextmanager
def atomically(destination: Path) -> Iterator[Path]:
    """Yields a path to create, which replaces `destination` if the block ends without an error."""
    with writing(destination), drafting(destination.parent) as drafts:
        yield (draft := drafts / destination.name)
        if draft.is_file():  # It must reach the disk before it gets its name, or a power cut could leave half of it.
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(destination)


def save_array(path: Path, array: NDArray[Any]) -> None:
    """`np.save` does not notice when the last bytes fail to reach the file."""
    array = np.asarray(array, order="C")
    with atomically(path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.reshape(-1).view(np.uint8).data)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, "utf-8", errors="replace")


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def check_not_an_input(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(file.exists() and output.samefile(file) for file in inputs):
        raise InputError(f"{output} is an input of this command or of its run, so it stays; choose another --out")
