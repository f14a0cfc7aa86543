"""Checkpoint files: npz archives, with one JSON member that describes the rest and holds a digest of it all."""

import contextlib
import errno
import json
import math
import time
import zipfile
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import ranks
from .digests import is_whole, sealed
from .errors import InputError
from .files import atomically, remove_drafts
from .formats import FORMAT_VERSION, STARTED_IN, check_version, upgraded_job
from .progress import notice, task
from .signals import outliving_a_kill

_NAME = "step-" + 12 * "[0-9]"
_KEPT = 2
_WRITING_SHARE = 0.05  # Of the time, at most, with the default interval.
_DEFAULT_SECONDS = 30


def check_same_job(where: object, saved: dict[str, Any], asked: dict[str, Any]) -> None:
    asked = json.loads(json.dumps(asked))
    for name in asked:
        if name in saved and saved[name] != asked[name]:
            cause = (
                f"other {name}"
                if name in ("data", "ids", "columns", "labels")
                else f"{name}={saved[name]}, not {asked[name]}"
            )
            raise InputError(f"cannot resume: {where} was trained with {cause}")


def _header_of(file: Path) -> dict[str, Any] | None:
    with contextlib.suppress(Exception), zipfile.ZipFile(file) as archive:  # Damage can surface as nearly any error.
        header = json.loads(np.lib.format.read_array(archive.open("header.npy")).tobytes())
        return header if {"format_version", "job", "state"} <= header.keys() else None
    return None


def is_checkpoint(file: Path) -> bool:
    return _header_of(file) is not None


def _with_tensors(description: Any, tensor_at: Callable[[int], Tensor]) -> Any:
    return json.loads(description, object_hook=lambda item: tensor_at(item["$"]) if "$" in item else item)


class Checkpoints:
    """A folder that `fit` saves to, and resumes from if it holds the same job.

    `every` is in seconds. By default it is 30, or longer if writing would take over 5% of the time.
    With `resume=False`, what the folder holds is deleted when training starts.
    """

    def __init__(self, folder: str | PathLike[str], every: float | None = None, *, resume: bool = True) -> None:
        if every is not None and not 0 <= every < math.inf:
            raise InputError(f"the seconds between checkpoints must be a number from 0 up, not {every}")
        self.folder, self._every, self._resumes = Path(folder), every, resume
        self.job: dict[str, Any] = {}
        """What a resumed run must have in common with the first. `open` adds to it."""
        self._saved_at, self._took = time.monotonic(), 0.0

    def files(self) -> list[Path]:
        """The newest first."""
        return sorted(self.folder.glob(f"{_NAME}.npz"), reverse=True)

    def job_with_earlier_defaults(self, rows: int) -> dict[str, Any] | None:
        """The saved job, if an earlier release started it. The checkpoints and the run that follow say so too."""
        saved = None
        for file in self.files() if self._resumes and ranks.leads() else []:
            if header := _header_of(file):  # `open` reports what is wrong with the others.
                with contextlib.suppress(KeyError, TypeError):
                    saved = upgraded_job(header["job"], header["format_version"], rows)
                break
        if not (saved := ranks.value_from(0, saved)) or STARTED_IN not in saved:
            return None
        self.job[STARTED_IN] = saved[STARTED_IN]
        return saved

    def open(self, job: dict[str, Any], rows: int) -> dict[str, Any] | None:
        """The newest state that is whole. Only one rank reads, so the others need not see the folder."""
        self.job |= job
        if ranks.value_from(0, self.job) != self.job:
            raise InputError(f"rank {ranks.own()} has other data or settings than rank 0")
        description, tensors = self._read_newest(rows) if ranks.leads() else (None, [])
        description = ranks.value_from(0, description)
        if description is None:
            return None
        return _with_tensors(description, lambda at: ranks.tensor_from(0, tensors[at] if tensors else None))

    def _read_newest(self, rows: int) -> tuple[str | None, list[Tensor]]:
        remove_drafts(self.folder)
        if not self._resumes:
            if others := [file for file in self.files() if not is_checkpoint(file)]:
                raise InputError(f"{others[0]} is damaged or is no checkpoint of dglgcl's; move it or delete it")
            self.delete()
        files = self.files()
        for at, file in enumerate(files):
            try:
                with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                    if not archive.zip or archive.zip.testzip():
                        raise zipfile.BadZipFile
                    header = json.loads(archive["header"].tobytes())
                    check_version(file, header["format_version"])
                    arrays = [archive[f"arr_{n}"] for n in range(header["tensors"])]
                    if not is_whole(header, arrays):
                        raise zipfile.BadZipFile
                    check_same_job(self.folder, upgraded_job(header["job"], header["format_version"], rows), self.job)
            except (InputError, MemoryError):
                raise
            except Exception as error:  # Damage to a zip file can surface as nearly any error.
                if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                    raise
                continue
            if header["threads"] != torch.get_num_threads():
                notice(f"The run had {header['threads']} threads; with another number its last bits may differ")
            for damaged in files[:at]:
                notice(f"{damaged} is damaged, so the run resumes from {file.name}")
                damaged.replace(damaged.with_suffix(".damaged"))
            return header["state"], [torch.from_numpy(array) for array in arrays]
        if files:
            raise InputError(f"every checkpoint in {self.folder} is damaged; delete them, and training starts again")
        return None, []

    def delete(self) -> None:
        """The newest goes last, so that a kill meanwhile loses no step."""
        files = [*self.folder.glob(f"{_NAME}.damaged"), *filter(is_checkpoint, self.files()[::-1])]
        for file in files:
            file.unlink()
        if files:
            with contextlib.suppress(OSError):  # Other files keep the folder.
                self.folder.rmdir()

    def is_due(self) -> bool:
        interval = max(_DEFAULT_SECONDS, self._took / _WRITING_SHARE) if self._every is None else self._every
        return ranks.leads() and time.monotonic() >= self._saved_at + interval

    def save(self, step: int, state: dict[str, Any], stopping: bool = False) -> None:
        """`state` is JSON with tensors in it. An older file goes only once the new one is whole."""
        if not ranks.leads():
            return
        started, arrays = time.monotonic(), []

        def refer(tensor: Tensor) -> dict[str, int]:
            arrays.append(tensor.numpy(force=True))
            return {"$": len(arrays) - 1}

        described: dict[str, Any] = {"threads": torch.get_num_threads(), "state": json.dumps(state, default=refer)}
        described |= {"format_version": FORMAT_VERSION, "job": self.job, "tensors": len(arrays)}

        def write() -> None:
            header = json.dumps(sealed(described, arrays))
            with atomically(self.folder / f"step-{step:012}.npz") as draft:
                np.savez(draft, *arrays, header=np.frombuffer(header.encode(), np.uint8))

        with task("Saving a checkpoint", None):
            # torchrun kills a rank 30 s after SIGTERM. If the other process fails, a second try says why.
            if not (stopping and ranks.count() > 1 and outliving_a_kill(write)):
                write()
        for old in filter(is_checkpoint, self.files()[_KEPT:]):
            old.unlink()
        self._saved_at, self._took = time.monotonic(), time.monotonic() - started
