import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dglgcl_kernels
from dglgcl import FTGCL, SAIL, SUBLIME, knn_graph
from dglgcl_kernels import contrastive_loss, keep_mask
from tests.gpu.simulation import simulated_device
from tests.support import communities, randn, random_mask

SMALLEST_SHARED_MEMORY = 99 * 1024  # Of a block, on sm_86 and sm_89.


@pytest.mark.triton
def test_every_kernel_compiles_for_sm_80_and_sm_90(simulation, launches, tmp_path):
    device, (graph, x, _) = simulated_device(), communities(size=8, width=128)
    for features, readout in ((x, "multiscale"), (x * random_mask(8, 128, 0.05, 0), "last")):
        SUBLIME(device=device, readout=readout, epochs=1, batch_size=8, k=2, fanouts=(2, 1), out_dim=64).fit(
            graph, features
        )
    for activation in ("prelu", "elu"):
        FTGCL(
            device=device, epochs=1, num_layers=1, out_dim=64, views=["feature"], encoder="gat", activation=activation
        ).fit(graph, x)
    SAIL(device=device, epochs=1, out_dim=64).fit(graph, x)
    knn_graph(randn(70, 100), 64, metric="euclidean", device=device)
    contrastive_loss(*randn(2, 8, 256).to(device).requires_grad_(), 0.05)
    keep_mask(9, 0.5, 1, device)
    (tmp_path / "launches").write_bytes(pickle.dumps(launches))
    source = "".join(file.read_text() for file in (Path(dglgcl_kernels.__file__).parent / "gpu").glob("*.py"))
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "tests.gpu.compiler", tmp_path / "launches"]
    compilers = [subprocess.Popen([*command, sm], env=environment, stdout=subprocess.PIPE) for sm in ("80", "90")]
    for compiler, (output, _) in [(compiler, compiler.communicate()) for compiler in compilers]:
        assert compiler.returncode == 0
        built = json.loads(output)
        assert {kernel["name"] for kernel in built} == set(re.findall(r"\b(?:launch|over_rows)\(\s*(_\w+)", source))
        assert {kernel["name"] for kernel in built if kernel["tensor_cores"]} == {"_search", "_sweep"}
        assert max(kernel["shared"] for kernel in built) <= SMALLEST_SHARED_MEMORY
