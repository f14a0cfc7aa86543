"""Training on from a fitted model. Only the encoder moves, so embeddings stay comparable with the earlier ones."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dglgcl._inputs import Inputs
from dglgcl._utils.errors import InputError
from dglgcl.objective import Schedule
from dglgcl.settings import TrainingSettings

from .fit import fit_of
from .hooks import Hooks
from .node_settings import ReadoutSettings

_SHARE_OF_STEPS, _LEAST_STEPS = 4, 10
_OF_THE_OUTPUT = {*ReadoutSettings.model_fields, "hops", "num_layers", "encoder", "learner", "mode", "self_weight"}


def continued(model: Hooks[Any], earlier: Hooks[Any], inputs: Inputs) -> tuple[Any, Schedule]:
    """The resolved settings, with what the user has changed since; and by default a short schedule."""
    if model.name != earlier.name:
        raise InputError(f"a warm start needs a model of {model.title}, and this one is of {earlier.title}")
    asked, before = model.settings, earlier.settings
    changed = {
        name: value
        for name, value in asked
        if value is not None and value not in (getattr(before, name), getattr(earlier.settings_, name))
    }
    for name in changed.keys() - TrainingSettings.model_fields.keys():
        if name in _OF_THE_OUTPUT or name.endswith("_dim"):
            raise InputError(f"a warm start keeps {name}={getattr(earlier.settings_, name)}; for another, fit anew")
    epochs = asked.epochs if model.trains else 0
    kept = earlier.settings_.model_dump() | changed
    if inputs.members is None or asked.full_graph:  # A graph that has grown may now need batches.
        kept["batch_size"] = asked.batch_size
    settings = type(earlier.settings_).checked(kept | {"epochs": epochs, "full_graph": asked.full_graph})
    schedule = Schedule.of(settings, len(inputs), inputs.runtime.ranks.count)
    if epochs is not None or "steps" in changed:
        return settings, schedule
    steps = min(settings.steps, max(_LEAST_STEPS, settings.steps // _SHARE_OF_STEPS))
    return settings, replace(schedule, epochs=math.ceil(steps / schedule.steps_per_epoch), most_steps=steps)


def inputs_reader(model: Hooks[Any], earlier: Hooks[Any] | None) -> Callable[[Any, Any], Inputs]:
    """A warm start reads a graph and its features as the earlier model would to embed them."""

    def read(graph: Any, features: Any) -> Inputs:
        if earlier is None or (graph is None and features is None):
            return model.training_inputs(graph, features)
        reader = copy.copy(earlier)
        reader._fit = copy.copy(fit_of(earlier))
        reader._fit.arguments = replace(earlier._current_arguments, device=model.device)
        return reader.inputs(graph, features)

    return read
