import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import dglgcl  # noqa: F401  (on Python 3.12 it must be imported before dgl)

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
