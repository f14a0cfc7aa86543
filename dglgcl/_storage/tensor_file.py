"""The file of a model or a checkpoint: safetensors, with a JSON description and a digest. Opening one runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._utils.digests import digest_of
from dglgcl._utils.errors import DamagedFileError
from dglgcl._utils.files import atomically
from dglgcl._utils.versions import FORMAT_VERSION, check_version

_HEADER_KEY = "dglgcl"


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    return {name: tensors[name].contiguous().numpy(force=True) for name in sorted(tensors)}


def write_tensors(file: Path, description: dict[str, Any], tensors: Mapping[str, Tensor]) -> None:
    arrays, description = _arrays(tensors), {"format_version": FORMAT_VERSION, **description}
    header = json.dumps(description | {"digest": digest_of(arrays.values(), description)})
    with atomically(file) as draft:
        draft.touch()
        mode = draft.stat().st_mode  # safetensors would let nobody else read the file.
        try:
            safetensors.numpy.save_file(arrays, draft, {_HEADER_KEY: header})
            with safetensors.safe_open(draft, "pt"):  # It checks the file's length.
                pass
        except safetensors.SafetensorError as error:
            raise OSError(0, str(error)) from error
        draft.chmod(mode)


def read_tensors(file: Path, header_only: bool = False) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        with safetensors.safe_open(file, "pt") as contents:
            description = json.loads(contents.metadata()[_HEADER_KEY])
            version, names = description["format_version"], contents.keys()
            if header_only:
                return description, {}
            tensors = {name: contents.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{file} is damaged or is not a dglgcl model ({error})") from error
    check_version(file, version)
    digest = description.pop("digest", None)
    if (digest or version > 1) and digest != digest_of(_arrays(tensors).values(), description):
        raise DamagedFileError(f"{file} is damaged: it does not match the digest that it was saved with")
    return description, tensors
