"""Between a fitted model and its file."""

import dataclasses
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor

from dglgcl._inputs import TableEncoder, TypeSchema
from dglgcl._storage import read_tensors, upgraded_model, write_tensors
from dglgcl._training import History
from dglgcl._utils.errors import InputError
from dglgcl._utils.versions import FORMAT_VERSION

from .arguments import Arguments, over_preset
from .fit import Fit
from .hooks import Hooks
from .trainer import build_network

MODEL_FILE = "model.safetensors"
_SELECTED_ON, _COLUMNS = "selected_on", "columns."


def _model_file(path: str | PathLike[str]) -> Path:
    return Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)


def check_has_own_name(model: Hooks[Any]) -> None:
    if "name" not in vars(kind := type(model)):
        raise InputError(f"{kind.__name__} would be loaded as {model.title}; give it a `name`, and register it")


def stored_model(model: Hooks[Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    check_has_own_name(model)
    columns, arrays = model.columns_.stored() if model.columns_ else (None, {})
    description = {
        "method": model.name,
        "preset": model.preset,
        "settings": model.settings.model_dump(),
        "resolved_settings": model.settings_.model_dump(),
        "num_features": model.num_features_,
        "feature_names": model.feature_names_,
        "structural_features": model.structural_features_,
        "columns": columns,
        "types": model.types_,
        "own_encoder": type(model.parts["encoder"]).__name__ if "encoder" in model.parts else None,
        "selected_epoch": model.selected_epoch_,
        "history": dataclasses.asdict(model.history_),
    }
    marked = {} if model.selected_on_ is None else {_SELECTED_ON: model.selected_on_}
    marked |= {_COLUMNS + name: array for name, array in arrays.items()}
    return {"format_version": FORMAT_VERSION} | description, model.network_.state_dict() | marked


def write_model(model: Hooks[Any], path: str | PathLike[str]) -> None:
    write_tensors(_model_file(path), *stored_model(model))


def read_model(path: str | PathLike[str], header_only: bool = False) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not (file := _model_file(path)).is_file():
        raise InputError(f"there is no model at {file}")
    return read_tensors(file, header_only)


def restore_model(
    method: Any, description: dict[str, Any], tensors: dict[str, Tensor], device: Any, encoder: Any
) -> Any:
    if (encoder is None) == bool(kind := description.get("own_encoder")):
        raise InputError(f"it needs encoder=, a {kind} of the same shape" if kind else "it takes no encoder=")
    description = upgraded_model(description)
    parts, stored = (
        {} if encoder is None else {"encoder": encoder},
        method.settings_type.checked(description["settings"]),
    )
    # What the preset and the defaults give anyway counts as not given, so that `set_params` can change the preset.
    preset = description["preset"] if description["preset"] in method.presets else None
    model = method(device=device, preset=preset)
    changed = {name: value for name, value in stored if value != getattr(model.settings, name)}
    enough = (
        method.settings_type.checked(over_preset(method.presets.get(preset, {}), changed, method.displaces)) == stored
    )
    given = {"preset": preset, "device": device} | (changed if enough else dict(stored)) | parts
    model._arguments = Arguments(given, description["preset"], device, parts, stored)
    arrays = {name.removeprefix(_COLUMNS): tensors.pop(name) for name in list(tensors) if name.startswith(_COLUMNS)}
    model._fit = Fit(
        model._arguments,
        (method.resolved_type or method.settings_type).checked(description["resolved_settings"]),
        description["num_features"],
        tuple(description.get("feature_names") or ()) or None,
        description.get("structural_features", False),
        History(**description["history"]),
        description["selected_epoch"],
        tensors.pop(_SELECTED_ON, None),
        TableEncoder.restored(description["columns"], arrays) if description.get("columns") else None,
        TypeSchema(*description["types"]) if description.get("types") else None,
    )
    build_network(model)
    model.network_.load_state_dict(tensors)
    return model
