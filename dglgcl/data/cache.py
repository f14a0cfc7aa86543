"""Parsed arrays, kept in the user's cache folder and memory-mapped afterwards."""

import contextlib
import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from dglgcl._utils.array_cache import cache_folder, short_digest
from dglgcl._utils.budget import expect, noted, require_disk
from dglgcl._utils.digests import digest_of
from dglgcl._utils.files import atomically, save_array
from dglgcl._utils.progress import Progress

from .assembly import Arrays

_CHECKSUMS = "checksums.json"
_LAYOUT = 8  # Raise it when a reader's arrays change.


def _mapped(entry: Path) -> Arrays:
    """The kernels trust these arrays, so one wrong bit could crash a run or change it unseen."""
    checksums = json.loads((entry / _CHECKSUMS).read_bytes())
    # Copy-on-write: torch wants writable arrays, and no write reaches the file.
    arrays = {name: noted(np.load(entry / f"{name}.npy", mmap_mode="c"), is_new=True) for name in checksums}
    expect(sum(array.nbytes for array in arrays.values()))
    if any(digest_of([array]) != checksums[name] for name, array in arrays.items()):
        raise ValueError("a checksum differs")
    return arrays


def cached(
    source: Path, files: Sequence[Path], parse: Callable[[], Arrays], progress: Progress, options: object = None
) -> Arrays:
    """The arrays of `source`, parsed again only if one of its `files` changed or the entry is damaged."""
    versions = cache_folder() / "parsed" / short_digest((str(source.resolve()), options))
    stamps = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    entry = versions / short_digest((_LAYOUT, stamps))
    versions.parent.mkdir(parents=True, exist_ok=True)
    with progress.task(f"Reading {source.name}"), FileLock(versions.with_suffix(".lock")):
        with contextlib.suppress(Exception):  # Damage to a header can surface as nearly any error.
            return _mapped(entry)
        if entry.exists():
            progress.notice(f"The cached copy of {source} is damaged, so it is read again")
        shutil.rmtree(versions, ignore_errors=True)
        expect(sum(stamp[1] for stamp in stamps))
        arrays = parse()
        require_disk(sum(array.nbytes for array in arrays.values()), f"the cache of {source.name}", versions.parent)
        with atomically(entry) as draft:
            draft.mkdir()
            for name, array in arrays.items():
                save_array(draft / f"{name}.npy", array)
            (draft / _CHECKSUMS).write_text(json.dumps({name: digest_of([array]) for name, array in arrays.items()}))
        del arrays
        return _mapped(entry)
