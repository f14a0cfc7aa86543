"""Fitting: from a method's hooks and its inputs, through the training loop, to a fitted copy of the model."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, SupportsFloat, TypeVar

import torch
from torch import Tensor

from dglgcl._graph import fingerprint
from dglgcl._inputs import Inputs, id_texts
from dglgcl._training import Callback, Checkpoints, History, Selection, Training
from dglgcl._utils.devices import CPU, explaining_out_of_memory
from dglgcl._utils.digests import digest_of
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws, seeded_torch
from dglgcl.encoders import describe_part
from dglgcl.objective import Objective, Schedule
from dglgcl_kernels import reusing_memory

from .collapse import check_not_collapsed
from .embedding import encode
from .fit import Fit, fit_of
from .hooks import Hooks
from .memory import check_large_job, check_memory
from .pieces import InPieces, plan_pieces
from .warm_start import continued

_M = TypeVar("_M", bound=Hooks[Any])
Select = Callable[[Any], float]
_CHECKED_ROWS = 256


def unfitted_copy(model: _M, **changes: Any) -> _M:
    """With the arguments that the model was fitted with, and some changes to its settings."""
    settings, twin = model.settings_type.checked(model.settings.model_dump() | changes), copy.copy(model)
    twin._arguments, twin._fit = replace(model._current_arguments, settings=settings), None
    return twin


def with_earlier_defaults(model: _M, job: dict[str, Any]) -> _M:
    """A copy for a job that started under other defaults. It keeps those that the user does not name."""
    left_open = model.settings_type.model_fields.keys() & job.keys() - model._current_arguments.given.keys()
    return unfitted_copy(model, **{name: job[name] for name in left_open if job["method"] == model.name})


def fitted_copy(
    model: _M,
    inputs: Inputs,
    select: Select | None = None,
    checkpoints: Checkpoints | None = None,
    callbacks: Sequence[Callback] = (),
    warm_from: Hooks[Any] | None = None,
    **changes: Any,
) -> _M:
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise InputError(f"callbacks must be a list of functions, not {callbacks!r}")
    earlier = checkpoints.job_with_earlier_defaults(len(inputs), inputs.runtime.ranks) if checkpoints else None
    model, searches = with_earlier_defaults(model, earlier) if earlier else unfitted_copy(model, **changes), set[str]()
    inputs = inputs.using(runtime := replace(inputs.runtime, searches=searches))
    with reusing_memory(), explaining_out_of_memory(model._memory_advice):
        with runtime.progress.task("Preparing"):
            schedule = start(model, inputs, warm_from)
        if schedule.epochs or model.finishes_untrained:
            _train(model, inputs, schedule, select, checkpoints, callbacks)
        elif checkpoints:
            checkpoints.open(describe_job(model, inputs, select is not None), len(inputs), runtime)
        with runtime.progress.task("Finishing"):
            rows = None if warm_from else model.after_training(inputs)
            if rows is None and schedule.epochs and not (warm_from and getattr(model.network_, "readout", None)):
                rows = encode(model, inputs, Draws(0, "collapse").subset(len(inputs), _CHECKED_ROWS))
    if rows is not None:
        check_not_collapsed(rows, inputs)
    model.history_.searches, model.history_.is_warm = sorted(searches), warm_from is not None
    return model


def start(model: Hooks[Any], inputs: Inputs, warm_from: Hooks[Any] | None = None) -> Schedule:
    """Give the model its untrained network for these inputs, or a copy of an earlier model's."""
    if not len(inputs.features):
        raise InputError("every graph of the collection is empty")
    if len(inputs) < 2:
        raise InputError(f"{model.title} needs at least 2 {'graphs' if inputs.members else 'nodes'}, not {len(inputs)}")
    if warm_from:
        settings, schedule = continued(model, warm_from, inputs)
    else:
        schedule = Schedule.of(settings := model.resolve(inputs), len(inputs), inputs.runtime.ranks.count)
    settings = settings.model_copy(update={"epochs": schedule.epochs, "batch_size": schedule.batch_size})
    if model.device == CPU:
        check_memory(settings, inputs)
        check_large_job(settings, inputs, plan_pieces(model, inputs, settings, schedule)[1])
    if warm_from:
        _take_over(model, warm_from, settings, inputs)
        return schedule
    columns = inputs.features.shape[1], inputs.feature_names, inputs.structural
    model._fit = Fit(model._current_arguments, settings, *columns, History(device=str(model.device)))
    model._fit.columns_, model._fit.types_ = inputs.columns, model.type_schema(inputs, settings)
    build_network(model)
    model.network_.fitted_on = _digest(model, inputs)
    model.network_.scaler.fit(inputs.features, may_be_constant=inputs.structural)
    with torch.no_grad():
        model.before_training(inputs)
    return schedule


def _take_over(model: Hooks[Any], earlier: Hooks[Any], settings: Any, inputs: Inputs) -> None:
    state, history = earlier.network_.state_dict(), History(device=str(model.device))
    weights = digest_of(tensor.numpy(force=True) for _, tensor in sorted(state.items()))
    changes = {"arguments": model._current_arguments, "settings_": settings, "history_": history, "table": None}
    model._fit = replace(fit_of(earlier), **changes, selected_epoch_=None, warm_from=weights)
    build_network(model)
    try:
        model.network_.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(f"a warm start keeps the network, and these settings change it: {error}") from error
    model._check_features(inputs)
    with torch.no_grad():
        model.before_warm_start(inputs)
    model.network_.fitted_on = _digest(model, inputs)


def build_network(model: Hooks[Any]) -> None:
    with seeded_torch(model.settings_.seed):
        network = model.new_network()
        model.complete_network(network)
    fit_of(model).network_ = network.to(model.device, torch.float32).eval()


def _digest(model: Hooks[Any], inputs: Inputs) -> Tensor:
    digest = inputs.digest(with_graph=model.given_graph(inputs) is not None)
    return fingerprint(digest, inputs.types.digest) if model.types_ and inputs.types else digest


def was_fitted_on(model: Hooks[Any], inputs: Inputs) -> bool:
    return torch.equal(_digest(model, inputs), model.network_.fitted_on.cpu())


def describe_job(model: Hooks[Any], inputs: Inputs, selects: bool) -> dict[str, Any]:
    """All that a checkpoint depends on."""
    members = inputs.members.indptr if inputs.members else None
    data = fingerprint(model.network_.fitted_on, members, inputs.edge_features, inputs.labels)
    return {
        "method": model.name,
        "data": data.numpy().tobytes().hex(),
        "ids": None if inputs.ids is None else digest_of([], id_texts(inputs.ids).to_pylist()),
        "ranks": inputs.runtime.ranks.count,
        "selection": selects,
        "start": fit_of(model).warm_from,
        "columns": inputs.feature_names and digest_of([], inputs.feature_names),
        **{f"own {name}": describe_part(model.parts.get(name)) for name in ("encoder", "sampler")},
        **model.settings_.model_dump(),
    }


def _train(
    model: Hooks[Any],
    inputs: Inputs,
    schedule: Schedule,
    select: Select | None,
    checkpoints: Checkpoints | None,
    callbacks: Sequence[Callback],
) -> None:
    fit, runtime = fit_of(model), inputs.runtime
    with runtime.progress.task("Preparing"):
        saved = checkpoints and checkpoints.open(describe_job(model, inputs, select is not None), len(inputs), runtime)
        with seeded_torch(Draws(model.settings_.seed, "objective").seed()):
            pieces = plan_pieces(model, inputs, model.settings_, schedule)[0]
            objective = (
                InPieces(model, inputs, schedule, pieces) if pieces > 1 else model.new_objective(inputs, schedule)
            )
    if select:
        every = model.settings_.select_every or math.ceil(schedule.epochs / 10)
        fit.selection = Selection(model.network_, partial(_score, model, objective, inputs, select), every)
        if fit.selected_on_ is not None and len(fit.selected_on_) == len(inputs):
            fit.selection.labels = fit.selected_on_.clone()
    training = Training(objective, schedule, model.device, runtime, fit.selection, checkpoints, callbacks)
    if saved:
        training.restore(saved)
        saved.clear()
    fit.history_ = training.run()
    if fit.selection:
        fit.selected_epoch_, fit.selected_on_, fit.selection = fit.selection.restore_best(), fit.selection.labels, None
    if fit.selected_epoch_ is None:
        with runtime.progress.task("Finishing"):
            objective.finish()
    model.network_.eval().zero_grad()


def _score(model: Hooks[Any], objective: Objective, inputs: Inputs, select: Select) -> float:
    objective.finish()
    if not fit_of(model).warm_from:
        model.after_training(inputs)
    if not isinstance(value := select(model), SupportsFloat) or math.isnan(value):
        raise InputError(f"select must return a number, not {value!r}")
    return value


def note_labels_read(model: Hooks[Any], inputs: Inputs, labels: Tensor, rows: Tensor) -> None:
    """While `select` runs: these rows' labels pick the epoch, so no later test may have them."""
    if (selection := fit_of(model).selection) and was_fitted_on(model, inputs):
        selection.mark(labels, rows)
