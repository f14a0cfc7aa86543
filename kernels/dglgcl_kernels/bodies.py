"""Which bodies run a kernel. `cpu` and `gpu` export the same names, with the same arguments."""

from types import ModuleType

from torch import Tensor

from . import cpu


def bodies_for(tensor: Tensor) -> ModuleType:
    if tensor.is_cpu:
        return cpu
    from . import gpu  # Triton is needed only here.

    return gpu
