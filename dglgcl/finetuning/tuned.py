"""The result of fine-tuning: its predictions, and its file."""

import dataclasses
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from dglgcl._inputs import TableEncoder, row_numbers
from dglgcl._storage import read_tensors, write_tensors
from dglgcl._training import History
from dglgcl._utils.devices import resolve_device
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import seeded_torch
from dglgcl._utils.ranks import joined_ranks
from dglgcl.evaluation import Score
from dglgcl.evaluation.answers import Answers
from dglgcl.methods import method_named
from dglgcl.methods.base import Method, restore_model, stored_model

from .examples import Attributes, TaskName, attribute_table, checked_inputs, example_of
from .network import Downstream
from .settings import FinetuneSettings

TUNED_FILE = "tuned.safetensors"


@dataclasses.dataclass(eq=False, repr=False)
class FineTuned:
    """A network for one task, at the epoch with the best validation score."""

    model: Method[Any]
    """What prepares the network's inputs."""
    task: TaskName
    settings: FinetuneSettings
    network_: Downstream
    attributes_: Attributes | None
    score_: Score
    metric_: str
    answers_: Answers
    """Turns what `predict` gives into names and confidences."""
    classes_: Tensor | None
    """The label of each column of `predict`; None unless the labels are classes."""
    history_: History
    selected_epoch_: int

    def predict(self, graph: Any, features: Any = None, *, pairs: Any = None) -> Tensor:
        """For each node, graph, or one of the (2, m) `pairs`: each class's or label's probability, or the values."""
        if (pairs is None) == (self.task == "link") or (pairs is not None and len(pairs) != 2):
            raise InputError("pairs, two rows of node numbers, are needed for the link task and for no other")
        inputs = checked_inputs(self.model, self.task, graph, features)
        if pairs is not None:
            first, second = (row_numbers(row, len(inputs), "pairs") for row in pairs)
            if len(first) != len(second):
                raise InputError(f"the two rows of pairs have {len(first)} and {len(second)} nodes")
            pairs = torch.stack([first, second])
        table = attribute_table(self.model, graph, features, self.attributes_) if self.attributes_ else None
        ids = torch.arange(len(inputs) if pairs is None else pairs.shape[1])
        return self.answers_.predictions(self.network_.infer(example_of(self.model, inputs, table, pairs), ids))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model and the network as one file, which `load_tuned` opens."""
        if (ranks := joined_ranks()).leads:
            _write(self, _file(path))
        ranks.wait_for_all()


def _file(path: str | PathLike[str]) -> Path:
    return Path(path) / TUNED_FILE if Path(path).is_dir() else Path(path)


def _write(tuned: FineTuned, file: Path) -> None:
    model, weights = stored_model(tuned.model)
    attributes, score = tuned.attributes_, tuned.score_
    columns, arrays = attributes.columns.stored() if attributes and attributes.columns else (None, {})
    description = {
        "model": model,
        "task": tuned.task,
        "settings": tuned.settings.model_dump(),
        "attributes": attributes and attributes._asdict() | {"columns": columns},
        "score": [score.valid, score.test(), score.further(), score.higher_is_better, score.threshold],
        "metric": tuned.metric_,
        "answers": dataclasses.asdict(tuned.answers_),
        "classes": None if tuned.classes_ is None else tuned.classes_.tolist(),
        "history": dataclasses.asdict(tuned.history_),
        "selected_epoch": tuned.selected_epoch_,
    }
    parts = {"model": weights, "network": tuned.network_.state_dict(), "columns": arrays}
    write_tensors(file, description, {f"{part}.{name}": t for part in parts for name, t in parts[part].items()})


def _restored(
    about: dict[str, Any], tensors: dict[str, Tensor], device: torch.device, encoder: nn.Module | None
) -> FineTuned:
    def part(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    model = restore_model(method_named(about["model"]["method"]), about["model"], part("model."), device, encoder)
    attributes, answers = None, Answers(**about["answers"])
    if stored := about["attributes"]:
        columns = stored["columns"] and TableEncoder.restored(stored["columns"], part("columns."))
        attributes = Attributes(stored["width"], stored["scaling"], stored["names"] and tuple(stored["names"]), columns)
    with seeded_torch(0):  # The caller's generator is left as it was.
        base = getattr(model.network_, "encoder", None)
        network = Downstream(model, base, len(answers.names), about["task"] == "link", attributes)
    network.eval().load_state_dict(part("network."))
    valid, test, further, *rest = about["score"]
    return FineTuned(
        model,
        about["task"],
        FinetuneSettings.checked(about["settings"]),
        network,
        attributes,
        Score(valid, lambda: test, further.copy, *rest),
        about["metric"],
        answers,
        about["classes"] and torch.tensor(about["classes"]),
        History(**about["history"]),
        about["selected_epoch"],
    )


def load_tuned(
    path: str | PathLike[str], device: str | torch.device = "auto", *, encoder: nn.Module | None = None
) -> FineTuned:
    """Open what `FineTuned.save` wrote, or the folder of `dglgcl finetune --out`. `encoder` is as for `dglgcl.load`."""
    if not (file := _file(path)).is_file():
        raise InputError(f"there is no fine-tuned network at {file}")
    target, (about, tensors) = resolve_device(device), read_tensors(file)
    if "answers" not in about:
        raise InputError(f"{file} is not a fine-tuned network; dglgcl.load opens a model")
    try:
        return _restored(about, tensors, target, encoder)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the fine-tuned network at {path} cannot be opened: {error}") from error
