"""A folder of results. Its manifest lists the files that dglgcl wrote there, and no other is ever touched."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import Timeout

from dglgcl._utils.digests import file_digest
from dglgcl._utils.errors import InputError
from dglgcl._utils.files import (
    DRAFT_PREFIX,
    check_not_an_input,
    drafting,
    locked,
    read_json,
    remove_drafts,
    write_json,
    write_text,
    writing,
)
from dglgcl._utils.versions import FORMAT_VERSION, check_version, files_of_format_1

MANIFEST = "dglgcl.json"
_LOCK = ".dglgcl.lock"


def _digest(path: Path) -> str | None:
    """None for JSON, which evaluation adds to."""
    return None if path.suffix == ".json" else file_digest(path)


class ResultFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _manifest(self) -> dict[str, Any]:
        if not (path := self.folder / MANIFEST).exists():
            return {"complete": True, "files": dict.fromkeys(files_of_format_1(self.folder))}
        manifest = read_json(path)
        files = manifest.get("files")
        if not isinstance(files, dict) or "complete" not in manifest or any(Path(name).name != name for name in files):
            raise InputError(f"{path} is damaged, or is not the list of a run's files")
        check_version(path, manifest.get("format_version"))
        return manifest

    def _record(self, files: dict[str, str | None], complete: bool = True) -> None:
        write_json(self.folder / MANIFEST, {"format_version": FORMAT_VERSION, "complete": complete, "files": files})

    def files(self) -> list[Path]:
        return [self.folder / name for name in self._manifest()["files"]]

    def _is_as_written(self, name: str) -> bool:
        files = self._manifest()["files"]
        return name in files and (files[name] is None or files[name] == file_digest(self.folder / name))

    @property
    def is_unfinished(self) -> bool:
        return not self._manifest()["complete"]

    @property
    def _can_resume(self) -> bool:
        return False

    def _is_replaceable(self, name: str) -> bool:
        return (self.folder / name).is_file() and self._is_as_written(name)

    def existing(self, name: str) -> Path:
        path = self.folder / name
        if not (self._manifest()["complete"] and path in self.files() and path.exists()):
            state = "is unfinished; train it with --resume" if self.is_unfinished else f"is not a run with {name}"
            raise InputError(f"{self.folder} {state}")
        if not self._is_as_written(name):
            raise InputError(f"{path} is damaged, or has changed since the run wrote it")
        return path

    def check_replaceable(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        inputs = list(inputs)
        for name in names:
            check_not_an_input(path := self.folder / name, inputs)
            if os.path.lexists(path) and not self._is_replaceable(name):
                cause = "has changed since the run wrote it" if path in self.files() else "was not written by a run"
                raise InputError(f"{path} {cause}, so it is not replaced; move it, or choose another --out")

    def _check_free(self, overwrite: bool, resume: bool) -> None:
        taken = any(not file.name.startswith((DRAFT_PREFIX, _LOCK)) for file in self.folder.iterdir())
        if taken and not overwrite and not (resume and self._can_resume):
            state = "holds an unfinished run; add --resume to go on," if self.is_unfinished else "is not empty;"
            state = "is not empty, and holds no run to resume;" if resume else state
            raise InputError(f"{self.folder} {state} choose another --out, or add --overwrite")

    @contextlib.contextmanager
    def claimed(self, overwrite: bool, resume: bool = False) -> Iterator[None]:
        """Refuse, before any work is done, a folder that cannot or should not take the results, and lock it."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, and --out needs a folder")
        nearest = next(path for path in [self.folder, *self.folder.absolute().parents] if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {self.folder}: {nearest} is not a writable folder")
        self.folder.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as held:
            if nearest != self.folder:
                held.callback(lambda: None if any(self.folder.iterdir()) else self.folder.rmdir())
            try:
                held.enter_context(locked(self.folder / _LOCK))
            except Timeout:
                raise InputError(f"another run is writing to {self.folder}") from None
            remove_drafts(self.folder)
            self._check_free(overwrite, resume)
            yield

    def check_can_take(self, names: Iterable[str], inputs: Iterable[Path]) -> None:
        """New results replace the files of these names, and remove the earlier results' other files."""
        self.check_replaceable([*names, *(file.name for file in self.files())], inputs)

    @contextlib.contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yields a folder to fill. The earlier results go only when all the new ones are written."""
        with writing(self.folder), drafting(self.folder) as draft:
            yield draft
            new = {path.name: _digest(path) for path in sorted(draft.iterdir())}
            self.check_can_take(new, [])  # Hours may have passed since the first check.
            earlier = [file.name for file in self.files()]
            self._record(dict.fromkeys([*earlier, *new]), complete=False)
            for name in earlier - new.keys():
                (self.folder / name).unlink(missing_ok=True)
            for name in new:
                (draft / name).replace(self.folder / name)
            self._record(new)

    @contextlib.contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """Yields where to write one more file, which goes when these results do."""
        self.check_replaceable([name])
        with writing(self.folder / name), drafting(self.folder) as draft:
            yield draft / name
            files = self._manifest()["files"]
            self._record(files | {name: None})
            (draft / name).replace(self.folder / name)
        self._record(files | {name: _digest(self.folder / name)})

    def add(self, name: str, text: str) -> None:
        with self.adding(name) as path:
            write_text(path, text)
