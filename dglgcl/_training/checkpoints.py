"""A folder of checkpoints: when to write one, and which to resume from."""

import contextlib
import json
import math
import time
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dglgcl._storage import STARTED_IN, read_checkpoint_of_format_1, read_tensors, upgraded_job, write_tensors
from dglgcl._utils.budget import release_pages
from dglgcl._utils.errors import DamagedFileError, InputError
from dglgcl._utils.files import remove_drafts
from dglgcl._utils.progress import Progress
from dglgcl._utils.ranks import Ranks
from dglgcl._utils.runtime import Runtime
from dglgcl_kernels import copied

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
                if name in ("data", "ids", "columns", "labels", "start")
                else f"{name}={saved[name]}, not {asked[name]}"
            )
            raise InputError(f"cannot resume: {where} was trained with {cause}")


def _read(file: Path, header_only: bool = False) -> tuple[dict[str, Any], dict[str, Tensor]]:
    header, tensors = (read_checkpoint_of_format_1 if file.suffix == ".npz" else read_tensors)(file, header_only)
    if not {"format_version", "job", "state"} <= header.keys():
        raise DamagedFileError(f"{file} is not a checkpoint")
    return header, tensors


def is_checkpoint(file: Path) -> bool:
    try:
        return bool(_read(file, header_only=True))
    except (DamagedFileError, OSError):
        return False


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

    @staticmethod
    def of(given: "Checkpoints | str | PathLike[str] | None") -> "Checkpoints | None":
        return given if given is None or isinstance(given, Checkpoints) else Checkpoints(given)

    def files(self) -> list[Path]:
        """The newest first."""
        return sorted([*self.folder.glob(f"{_NAME}.safetensors"), *self.folder.glob(f"{_NAME}.npz")], reverse=True)

    def job_with_earlier_defaults(self, rows: int, ranks: Ranks) -> dict[str, Any] | None:
        """The saved job, if an earlier release started it. The checkpoints and the run that follow say so too."""
        saved = None
        if self._resumes and ranks.leads and (file := next(filter(is_checkpoint, self.files()), None)):
            header = _read(file, header_only=True)[0]
            with contextlib.suppress(KeyError, TypeError):  # `open` reports what is wrong with it.
                saved = upgraded_job(header["job"], header["format_version"], rows)
        if not (saved := ranks.value_from(0, saved)) or STARTED_IN not in saved:
            return None
        self.job[STARTED_IN] = saved[STARTED_IN]
        return saved

    def open(self, job: dict[str, Any], rows: int, runtime: Runtime) -> dict[str, Any] | None:
        """The newest state that is whole. Only one rank reads, so the others need not see the folder."""
        self.job |= job
        ranks = runtime.ranks
        if ranks.value_from(0, self.job) != self.job:
            raise InputError(f"rank {ranks.rank} has other data or settings than rank 0")
        state, tensors = self._read_newest(rows, runtime.progress) if ranks.leads else ("null", {})

        def with_tensor(item: dict[str, Any]) -> Any:
            """A copy, so that the file is not kept mapped."""
            return copied(ranks.tensor_from(0, tensors.get(str(item["$"])))) if "$" in item else item

        return json.loads(ranks.value_from(0, state), object_hook=with_tensor)

    def _read_newest(self, rows: int, progress: Progress) -> tuple[str, dict[str, Tensor]]:
        remove_drafts(self.folder)
        if not self._resumes:
            if others := [file for file in self.files() if not is_checkpoint(file)]:
                raise InputError(f"{others[0]} is damaged or is no checkpoint of dglgcl's; move it or delete it")
            self.delete()
        files = self.files()
        for at, file in enumerate(files):
            try:
                header, tensors = _read(file)
            except DamagedFileError:
                continue
            check_same_job(self.folder, upgraded_job(header["job"], header["format_version"], rows), self.job)
            if header["threads"] != torch.get_num_threads():
                progress.notice(
                    f"The run had {header['threads']} threads; with another number its last bits may differ"
                )
            for damaged in files[:at]:
                progress.notice(f"{damaged} is damaged, so the run resumes from {file.name}")
                damaged.replace(damaged.with_suffix(".damaged"))
            return header["state"], tensors
        if files:
            raise InputError(f"every checkpoint in {self.folder} is damaged; delete them, and training starts again")
        return "null", {}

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
        return time.monotonic() >= self._saved_at + interval

    def save(self, step: int, state: dict[str, Any], outlive_a_kill: bool = False) -> None:
        """`state` is JSON with tensors in it. An older file goes only once the new one is whole."""
        started, tensors = time.monotonic(), dict[str, Tensor]()

        def refer(tensor: Tensor) -> dict[str, int]:
            tensors[str(len(tensors))] = tensor.cpu().contiguous()
            return {"$": len(tensors) - 1}

        release_pages()
        header = {"threads": torch.get_num_threads(), "state": json.dumps(state, default=refer), "job": self.job}
        write = partial(write_tensors, self.folder / f"step-{step:012}.safetensors", header, tensors)
        if not (outlive_a_kill and outliving_a_kill(write)):  # If the other process fails, a second try says why.
            write()
        for old in filter(is_checkpoint, self.files()[_KEPT:]):
            old.unlink()
        release_pages()
        self._saved_at, self._took = time.monotonic(), time.monotonic() - started
