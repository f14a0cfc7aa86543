"""Bringing descriptions of an older format up to date. Stored tensors never change."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglgcl._utils.errors import DamagedFileError
from dglgcl._utils.versions import FORMAT_VERSION
from dglgcl_kernels import count_blocks

STARTED_IN = "started_in_format"
"""In a job, that it began under the defaults of an earlier release."""

_NODE_METHODS = ("sublime", "ftgcl", "sail", "autogcl")
_NEW_DEFAULTS_IN_2 = ("self_weight", "reweighting", "feature_weight")


def read_checkpoint_of_format_1(file: Path, header_only: bool = False) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """An npz archive, whose checksums are checked as its members are read."""
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            numbers = range(0 if header_only else header["tensors"])
            return header, {str(number): torch.from_numpy(archive[f"arr_{number}"]) for number in numbers}
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # Damage to a zip file can surface as nearly any error.
        raise DamagedFileError(f"{file} is damaged: {error}") from error


def _added_in_2(method: str, resolved: dict[str, Any], steps_per_epoch: int) -> dict[str, Any]:
    """Format 1 had no readout and no proximity features. SUBLIME scaled nothing, and its anchor counted epochs."""
    if method not in _NODE_METHODS:
        return {}
    added = {"proximity_dim": 0, "region_dim": 0, "far_hops": 2, "encoder_dim": resolved["out_dim"]}
    added["readout"] = resolved["readout"] if resolved.get("level") == "graph" else "last"
    added["scaling"] = resolved.get("scaling", "raw")
    if method == "sublime":
        added["anchor_every"] = resolved["anchor_every"] * steps_per_epoch
    return added


def upgraded_model(description: dict[str, Any]) -> dict[str, Any]:
    if description["format_version"] == FORMAT_VERSION:
        return description
    resolved, history = description["resolved_settings"], description["history"]
    steps_per_epoch = max(1, len(history["losses"]) // max(1, len(history["epoch_seconds"])))
    added = _added_in_2(description["method"], resolved, steps_per_epoch)
    # The copies that evaluation fits must be those of the stored model, so defaults that have changed are pinned.
    pinned = {name: resolved[name] for name in _NEW_DEFAULTS_IN_2 if added and name in resolved}
    settings = description["settings"] | pinned | added | ({"encoder_dim": None} if added else {})
    return description | {"settings": settings, "resolved_settings": resolved | added}


def upgraded_job(job: dict[str, Any], version: int, rows: int) -> dict[str, Any]:
    """Of a checkpoint or a run, on data of so many rows."""
    if version == FORMAT_VERSION:
        return job
    steps_per_epoch = math.ceil(count_blocks(rows, job["batch_size"]) / job["ranks"])
    return job | _added_in_2(job["method"], job, steps_per_epoch) | {STARTED_IN: version}
