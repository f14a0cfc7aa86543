import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from dglgcl.cli import main  # On Python 3.12, dglgcl must be imported before dgl.
from tests.support import save_toy

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it at import.

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DGLGCL_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def cpu_unless_marked(request, monkeypatch):
    """The other tests compare bits, so `auto` must not find a GPU in them."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("DGLGCL_REQUIRE_DATA") else pytest.skip)(f"needs the data sets in {folder}")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_toy("toy.npz")

    def run(line):
        """What was printed, and the error or None. Standard error is kept in `said`."""
        monkeypatch.setattr(sys, "argv", ["dglgcl", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed, run.said = capsys.readouterr()
        return printed, stopped.value.code or None

    return run
