"""Each test here runs on CUDA under `-m gpu`, and on a simulated device under `-m triton`."""

import contextlib
import os
from unittest.mock import patch

import pytest
import torch

from dglgcl import methods
from dglgcl._utils import devices
from dglgcl.data import convert
from dglgcl.methods.base import estimator
from tests.gpu.simulation import simulated_device, simulating


@pytest.fixture
def launches():
    return []


@pytest.fixture
def simulation(launches):
    pytest.importorskip("triton", minversion="3.7")  # The interpreter of 3.6 fails on current NumPy.
    if os.environ.get("TRITON_INTERPRET") != "1":
        pytest.skip("Triton compiles for the GPU here; set TRITON_INTERPRET=1 to interpret instead")
    device = simulated_device()

    def resolve(name):
        return device if name == device else devices.resolve_device(name)

    with contextlib.ExitStack() as stack:
        for module in (estimator, methods, convert):
            stack.enter_context(patch.object(module, "resolve_device", resolve))
        yield stack.enter_context(simulating(launches))


@pytest.fixture(
    params=[pytest.param("simulated", marks=pytest.mark.triton), pytest.param("cuda", marks=pytest.mark.gpu)]
)
def device(request):
    if request.param == "cuda":
        return request.getfixturevalue("cuda")
    request.getfixturevalue("simulation")
    return simulated_device()


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device("cuda", torch.cuda.current_device())


@pytest.fixture
def without_waiting(device, request):
    """A block that fails if the host waits for the device inside it."""

    @contextlib.contextmanager
    def on_cuda():
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")

    @contextlib.contextmanager
    def simulated():
        waits = request.getfixturevalue("simulation").waits
        waits.clear()
        yield
        assert not waits

    return on_cuda if device.type == "cuda" else simulated
