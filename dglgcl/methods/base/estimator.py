"""The verbs that users call on every method."""

import copy
import inspect
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from dglgcl._graph import DglSampler
from dglgcl._inputs import Graphs, Inputs, is_table, rows_with_ids, stacked
from dglgcl._training import Callback, Checkpoints
from dglgcl._utils.devices import CPU, resolve_device
from dglgcl._utils.errors import InputError
from dglgcl._utils.progress import Progress
from dglgcl._utils.ranks import joined_ranks
from dglgcl._utils.runtime import running, unshared
from dglgcl.settings import TrainingSettings, describe

from .arguments import Arguments, Options, WithSampler, over_preset
from .embedding import MEMORY_ADVICE, encode, encode_into
from .fit import fit_of
from .hooks import Hooks
from .storage import write_model
from .trainer import fitted_copy, was_fitted_on
from .warm_start import inputs_reader

_S = TypeVar("_S", bound=TrainingSettings)
_M = TypeVar("_M", bound="Method[Any]")
CheckpointsLike = Checkpoints | str | PathLike[str] | None


class Method(Hooks[_S]):
    """Settings go to the constructor and data to `fit`. What `fit` learns ends in an underscore."""

    def __init__(self, **arguments: Any) -> None:
        settings = dict(arguments)
        preset, device, sampler = (
            settings.pop("preset", None),
            settings.pop("device", "auto"),
            settings.pop("sampler", None),
        )
        if preset is not None and preset not in self.presets:
            raise InputError(f"unknown preset {preset!r}; {self.name} has {', '.join(self.presets) or 'none'}")
        parts = {} if sampler is None else {"sampler": DglSampler.checked(sampler)}
        if isinstance(settings.get("encoder"), nn.Module):
            parts["encoder"] = settings.pop("encoder")
        elif "encoder" in self.takes_parts and settings.get("encoder") is None:
            settings.pop("encoder", None)
        if refused := parts.keys() - self.takes_parts:
            raise InputError(f"{self.title} is defined by its own {min(refused)}, so it takes no other")
        checked = self.settings_type.checked(over_preset(self.presets.get(preset, {}), settings, self.displaces))
        self._arguments = Arguments(arguments, preset, resolve_device(device), parts, checked)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if hasattr(cls, "settings_type"):
            parameters = cls._parameters()
            cls.__signature__ = inspect.Signature([one for one, _ in parameters])  # type: ignore[attr-defined]
            cls.__doc__ = f"{inspect.cleandoc(cls.__doc__ or '')}\n\nArgs:\n{describe(parameters)}".lstrip()

    @classmethod
    def _parameters(cls) -> list[tuple[inspect.Parameter, str]]:
        options = WithSampler if "sampler" in cls.takes_parts else Options
        if declared := getattr(vars(cls).get("__init__"), "fields", None):
            return declared.parameters()
        return cls.settings_type.parameters() + options.parameters()

    def __repr__(self) -> str:
        changed = self._arguments.settings.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in changed.items())})"

    @property
    def encoder_(self) -> nn.Module:
        """The trained encoder. One that was given comes back as a trained copy."""
        return getattr(self.network_.encoder, "module", self.network_.encoder)

    def fit(
        self: _M,
        graph: Graphs | None = None,
        features: Any = None,
        *,
        select: Callable[[_M], float] | None = None,
        checkpoints: CheckpointsLike = None,
        callbacks: Sequence[Callback] = (),
        warm_start: bool = False,
        progress: bool = False,
    ) -> _M:
        """Train without labels. A fit that fails leaves the model as it was.

        Args:
            graph: A `DGLGraph`, a list of them for a method that takes collections, or None. A table in its place
                is the features, as scikit-learn passes them, and the labels that may follow it are not read.
            features: A row for each node. By default `ndata["feat"]`, or else they are computed from the graph.
            select: Gets the model every `select_every` epochs. The epoch with its highest score is kept, and
                without it the last.
            checkpoints: A folder. Training is saved there as it goes, and goes on from what is there.
            callbacks: Functions that get a `Step` after each step. One that returns True stops training.
            warm_start: If the model is fitted, train on from its weights, so that embeddings stay comparable.
            progress: Show progress on standard error.
        """
        if is_table(graph) and (features is None or np.shape(features)[1:] in ((), (1,))):
            graph, features = None, graph
        self._fit_on(lambda read: read(graph, features), select, checkpoints, callbacks, warm_start, progress)
        fit_of(self).table = features if graph is None else None
        return self

    def _fit_on(
        self,
        inputs: Callable[[Any], Inputs],
        select: Any,
        checkpoints: CheckpointsLike,
        callbacks: Sequence[Callback],
        warm_start: bool,
        progress: bool,
    ) -> None:
        folder = Checkpoints.of(checkpoints)
        model, earlier = self.__sklearn_clone__(), self if warm_start and self._fit else None
        with running(progress, model._memory_advice) as runtime:
            with runtime.progress.task("Preparing"):
                checked = inputs(inputs_reader(model, earlier)).using(runtime)
            self._fit = fitted_copy(model, checked, select, folder, callbacks, earlier)._fit
        fit_of(self).leftovers = checked.versioned_memory()

    def embed(
        self,
        graph: Graphs | None,
        features: Any = None,
        *,
        nodes: Any = None,
        ids: Any = None,
        out: str | PathLike[str] | None = None,
        progress: bool | Progress = False,
    ) -> Tensor:
        """A float32 row for each node or graph, on the device of `features`.

        Args:
            graph: As for `fit`. It need not be what was fitted.
            features: As for `fit`.
            nodes: Only these rows: their numbers from 0, or a mask.
            ids: Only these rows: your own ids, which `graph.node_ids` lists.
            out: A .npy file for the rows, which the result maps. On the CPU, the arrays in between go to disk too.
            progress: Show progress on standard error.
        """
        leftovers, fit_of(self).leftovers = fit_of(self).leftovers, None
        with running(progress, lambda: MEMORY_ADVICE, None if out is None else Path(out).parent) as runtime:
            inputs = self.inputs(graph, features).using(runtime)
            if leftovers and was_fitted_on(self, inputs):
                inputs.take_memory(leftovers)
            del leftovers
            if ids is not None:
                if nodes is not None:
                    raise InputError("give nodes, which are row numbers, or ids, but not both")
                nodes = rows_with_ids(ids, inputs.ids, len(inputs))
            if out is None:
                site = features.device if isinstance(features, Tensor) else CPU
                return unshared(encode(self, inputs, nodes)).to(site)
            return unshared(encode_into(self, inputs, Path(out), nodes))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `dglgcl.load` opens."""
        if (ranks := joined_ranks()).leads:
            write_model(self, path)
        ranks.wait_for_all()

    def transform(self, features: Any) -> NDArray[np.float32]:
        """For scikit-learn: embed rows that have no graph. New rows find their neighbours among the fitted ones too."""
        if (table := fit_of(self).table) is None:
            raise InputError("transform needs the rows of a fit without a graph, which are not saved; use embed")
        if not was_fitted_on(self, fitted := self.inputs(None, table)):
            raise InputError("the rows that this model was fitted on have been changed since; fit it on a copy")
        joined, rows = stacked(fitted.features, self.inputs(None, features).features)
        inputs = fitted if rows is None else Inputs.checked(None, joined, self.device)
        with running(False, lambda: MEMORY_ADVICE) as runtime:
            return unshared(encode(self, inputs.using(runtime), rows)).numpy(force=True)

    def fit_transform(self, features: Any, y: Any = None) -> NDArray[np.float32]:
        """For scikit-learn, on rows that have no graph. `y` is not read."""
        return self.fit(None, features).transform(features)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """For scikit-learn: the names of the columns of `transform`."""
        return np.array([f"dim_{at}" for at in range(self.embedding_dim_)], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every argument of the constructor, with the preset's values where you gave none."""
        defaults = {one.name: one.default for one, _ in self._parameters()}
        return defaults | dict(self._arguments.settings) | self._arguments.given

    def set_params(self: _M, **arguments: Any) -> _M:
        """Change arguments for the next fit. Until then, a fitted model embeds and saves as before."""
        self._arguments = type(self)(**self._arguments.given | arguments)._arguments
        return self

    def __sklearn_clone__(self: _M) -> _M:
        twin = copy.copy(self)
        twin._fit = None
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags(["float32"]), input_tags=InputTags(sparse=True))
