"""`backend.name(...)` runs that function of `cpu` or of `gpu`, by the device of its first tensor."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torch import Tensor

from . import cpu


class _ByDevice:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            on_cpu = next(one for one in arguments if isinstance(one, Tensor)).is_cpu
            return getattr(cpu if on_cpu else importlib.import_module(".gpu", __package__), name)(*arguments)

        return call


if TYPE_CHECKING:  # Both take the same arguments, and only the GPU's are annotated as tensors.
    from . import gpu as backend
else:
    backend = _ByDevice()

__all__ = ["backend"]
