"""The model file: safetensors, with a JSON description in its header. Opening one runs no code."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from torch import Tensor

from .digests import is_whole, sealed
from .errors import InputError
from .files import atomically
from .formats import FORMAT_VERSION, check_version

MODEL_FILE = "model.safetensors"
_HEADER_KEY = "dglgcl"


def _model_file(path: str | PathLike[str]) -> Path:
    return Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)


def _arrays(tensors: dict[str, Tensor]) -> dict[str, NDArray[Any]]:
    return {name: tensors[name].contiguous().numpy(force=True) for name in sorted(tensors)}


def write_model(path: str | PathLike[str], description: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    arrays = _arrays(tensors)
    header = json.dumps(sealed({"format_version": FORMAT_VERSION, **description}, arrays.values()))
    with atomically(_model_file(path)) as draft:
        draft.touch()
        mode = draft.stat().st_mode  # safetensors would let nobody else read the file.
        try:
            safetensors.numpy.save_file(arrays, draft, {_HEADER_KEY: header})
            with safetensors.safe_open(draft, "pt"):  # It checks the file's length.
                pass
        except safetensors.SafetensorError as error:
            raise OSError(0, str(error)) from error
        draft.chmod(mode)


def read_model(path: str | PathLike[str]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    file = _model_file(path)
    if not file.is_file():
        raise InputError(f"there is no model at {file}")
    try:
        with safetensors.safe_open(file, "pt") as contents:
            description = json.loads(contents.metadata()[_HEADER_KEY])
            version, names = description["format_version"], contents.keys()
            tensors = {name: contents.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged or is not a dglgcl model ({error})") from error
    check_version(file, version)
    if not is_whole(description, _arrays(tensors).values()):
        raise InputError(f"{file} is damaged: it does not match the digest that it was saved with")
    return description, tensors
