"""The version of what is stored, and which files a folder of the first version has."""

import contextlib
from pathlib import Path

from .errors import InputError
from .files import read_json

FORMAT_VERSION = 2


def check_version(file: Path, version: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{file} has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade dglgcl"
        )


def files_of_format_1(folder: Path) -> list[str]:
    """Such a folder has no manifest, but a run's settings, and a fine-tuning's metrics, say what was written."""
    with contextlib.suppress(OSError, InputError, KeyError, TypeError):
        run = read_json(folder / "settings.json")
        if run["format_version"] == 1 and isinstance(run["settings"], dict):
            names = ["settings.json", "metrics.json", "model.safetensors"]
            report = folder / "report.html"
            names += [report.name] * (report.is_file() and b"dglgcl" in report.read_bytes())
            names += ["embeddings.npy", "nodes.csv"] * bool(run["source"]["data"])
            return names + ["graph.npz"] * (run["method"] == "sublime")
    with contextlib.suppress(OSError, InputError):
        tuned = read_json(folder / "metrics.json")
        if tuned.keys() == {"task", "metric", "classes", "selected_epoch", "scores", "settings"}:
            return ["metrics.json"] + ["predictions.npy"] * (tuned["task"] != "link")
    return []
