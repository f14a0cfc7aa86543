"""A stand-in for a CUDA device, so that the GPU code runs without one.

Its tensors keep their data on the CPU, but follow CUDA's rules: they do not mix with CPU tensors, NumPy cannot see
them, and new ones hold rubbish. It lists the operations that would make the host wait. Triton's interpreter runs
the kernels.
"""

import contextlib
import functools
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

aten = torch.ops.aten
_COPIES = {aten._to_copy, aten.copy_}
_INDEXING = {aten.index, aten.index_put_, aten._index_put_impl_}
_UNINITIALISED = {aten.empty, aten.empty_like, aten.new_empty, aten.empty_strided}
_WAITING = {aten._local_scalar_dense, aten.nonzero, aten._unique2, aten.masked_select, aten.equal, aten.bincount}


@functools.cache
def simulated_device():
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("simulated")
    return torch.device("simulated", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, held.shape, device=simulated_device(), **layout)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {}, [])

    def __repr__(self):
        return f"OnDevice({self.held})"

    def __deepcopy__(self, memo):
        return self.detach().clone()

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        return self.detach().cpu().numpy() if force else super().numpy()

    def data_ptr(self):
        return self.held.data_ptr()


def unwrap(values):
    return tree_map_only(OnDevice, lambda tensor: tensor.held, values)


def _waits(operation, args, kwargs, crossing):
    if operation in _COPIES:
        source = args[operation is aten.copy_]
        non_blocking = kwargs.get("non_blocking") or (operation is aten.copy_ and args[2:] == (True,))
        return crossing and (isinstance(source, OnDevice) or not non_blocking)
    if operation in _INDEXING:
        return any(index is not None and (index.is_cpu or index.dtype == torch.bool) for index in args[1])
    return operation in _WAITING


def _run(overload, args, kwargs, waits):
    operation, tensors = overload.overloadpacket, [t for t in tree_leaves((args, kwargs)) if torch.is_tensor(t)]
    ours, target = [t for t in tensors if isinstance(t, OnDevice)], kwargs.get("device")
    result_on_device = bool(ours) if target is None else target.type == "simulated"
    if not ours and not result_on_device:
        return overload(*args, **kwargs)
    foreign = [t for t in tensors if not isinstance(t, OnDevice) and t.ndim]
    if operation in _INDEXING and isinstance(args[0], OnDevice):
        foreign = [t for t in foreign if not any(t is index for index in args[1])]
    if foreign and ours and operation not in _COPIES:
        raise RuntimeError(f"{overload} got tensors on two devices")
    if _waits(operation, args, kwargs, crossing=bool(foreign) or result_on_device != bool(ours)):
        waits.append(str(overload))
    changes = {} if target is None else {"device": torch.device("cpu")}
    result = overload(*unwrap(args), **unwrap(kwargs) | changes)
    if torch.Tag.inplace_view in overload.tags:
        return return_and_correct_aliasing(overload, args, kwargs, args[0])
    if operation in _UNINITIALISED:
        result.fill_(torch.nan if result.is_floating_point() else result.dtype == torch.bool or 99)
    given = {id(unwrap(t)): t for t in tensors} if overload._schema.is_mutable else {}

    def wrap(value):
        if id(value) in given:
            assert given[id(value)].shape == value.shape, f"{overload} resized its output"
            return given[id(value)]
        return OnDevice(value) if torch.is_tensor(value) and result_on_device else value

    return tree_map(wrap, result)


class Simulation(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {}, self.waits)


@contextlib.contextmanager
def simulating(launches):
    """Each kernel launch is added to `launches`, for the compiler to check."""
    import numpy as np
    import triton.language as tl
    from triton.runtime import interpreter

    run, dot, cast = (
        interpreter.GridExecutor.__call__,
        interpreter.InterpreterBuilder.create_dot,
        interpreter.InterpreterBuilder.create_fp_trunc,
    )

    def launch(executor, *args, **kwargs):
        for tensor in filter(torch.is_tensor, args):
            assert isinstance(tensor, OnDevice) and tensor.is_contiguous(), f"{executor.fn.__name__} cannot read this"
        described = tree_map_only(torch.Tensor, lambda tensor: tensor.dtype, args)
        launches.append((executor.fn.__module__, executor.fn.__name__, described, kwargs))
        with torch.utils._python_dispatch._disable_current_modes(), np.errstate(all="ignore"):
            run(executor, *unwrap(args), **kwargs)

    # The interpreter holds bfloat16 as integers: it would multiply those, and it rounds towards zero.
    def widened(handle):
        if handle.dtype.scalar != tl.bfloat16:
            return handle
        return interpreter.TensorHandle((handle.data.astype(np.uint32) << 16).view(np.float32), tl.float32)

    def narrowed(builder, handle, kind):
        if kind.scalar != tl.bfloat16:
            return cast(builder, handle, kind)
        return interpreter.TensorHandle(torch.tensor(handle.data).bfloat16().view(torch.uint16).numpy(), tl.bfloat16)

    with (
        patch.object(interpreter.GridExecutor, "__call__", launch),
        patch.multiple(
            interpreter.InterpreterBuilder,
            create_dot=lambda builder, a, b, *rest: dot(builder, widened(a), widened(b), *rest),
            create_fp_trunc=narrowed,
        ),
        torch.autograd.set_multithreading_enabled(False),
        Simulation() as simulation,
    ):
        yield simulation
