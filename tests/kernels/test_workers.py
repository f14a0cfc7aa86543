"""The kernels in forked workers, in threads, and beside other builds of the dependencies."""

import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from dglgcl._utils import dgl_patches

PROGRAM = """if True:
    import sys, dglgcl, torch
    from concurrent.futures import ThreadPoolExecutor
    from dglgcl import parts
    from dglgcl._utils.randomness import Draws

    x = Draws(0, "x").normal(3000, 8)
    graph, sampler = parts.normalize(dglgcl.knn_graph(x, 20)), parts.NeighborSampler([5, 5])

    def work(seed):
        near = dglgcl.knn_graph(x, 3, exact=False).edges()[0] if seed < 4 else torch.zeros(0)
        return torch.cat([near, sampler.sample(graph, torch.arange(seed, 3000, 7), seed)[0]])

    expected = [work(seed) for seed in range(60)]
    with ThreadPoolExecutor(2) as threads:
        assert all(map(torch.equal, threads.map(work, range(60)), expected))
    if sys.argv[1] == "omp":
        options = dict(batch_size=None, collate_fn=work, num_workers=1, multiprocessing_context="fork", timeout=200)
        rows = list(torch.utils.data.DataLoader([0, 9], **options))
        assert torch.equal(rows[1], expected[9]) and (rows[0] == expected[0]).float().mean() > 0.99
    assert "faiss" not in sys.modules
"""


@pytest.mark.parametrize("layer", ["omp", "workqueue"])
def test_the_sampler_and_the_search_in_two_threads_and_a_forked_worker(layer):
    environment = os.environ | {"NUMBA_THREADING_LAYER": layer}
    subprocess.run([sys.executable, "-c", PROGRAM, layer], env=environment, check=True, timeout=300)


def test_a_checkpoint_is_finished_although_its_rank_is_killed(tmp_path):
    script = """if True:
        import pathlib, time
        from dglgcl._training.signals import outliving_a_kill
        def write():
            pathlib.Path("started").touch()
            while not pathlib.Path("killed").exists():
                time.sleep(0.01)
            print("written", flush=True)
        outliving_a_kill(write)
    """
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True
    ) as rank:
        while not (tmp_path / "started").exists() and rank.poll() is None:
            time.sleep(0.01)
        os.killpg(rank.pid, signal.SIGKILL)
        (tmp_path / "killed").touch()
        assert rank.stdout.read() == b"written\n"


@pytest.mark.parametrize(
    ("binary", "masked"),
    [
        ("libgraphbolt_pytorch_2.3.0.dylib", True),
        ("graphbolt_pytorch_2.3.0.dll", True),
        ("libgraphbolt_pytorch_2.9.1.so", False),
    ],
)
def test_graphbolt_is_masked_unless_it_was_built_for_this_torch(binary, masked, tmp_path):
    (tmp_path / binary).touch()
    installed = SimpleNamespace(locate_file=lambda _: tmp_path)
    stand_ins = {
        "sys": SimpleNamespace(modules={}),
        "distribution": lambda _: installed,
        "version": lambda _: "2.9.1+cpu",
    }
    with patch.multiple(dgl_patches, **stand_ins):
        dgl_patches.mask_unusable_graphbolt()
    assert ("dgl.graphbolt" in stand_ins["sys"].modules) == masked
