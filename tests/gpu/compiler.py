"""Compiles recorded kernel launches for a GPU that is not there. It needs a process without Triton's interpreter."""

import importlib
import json
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import triton
from triton.backends.compiler import GPUTarget


def main(launches, capability):
    target, built = GPUTarget("cuda", int(capability), 32), {}
    triton.runtime.driver.set_active(
        SimpleNamespace(get_current_target=lambda: target, get_current_device=int, get_current_stream=int)
    )
    for module, name, arguments, constants in pickle.loads(Path(launches).read_bytes()):
        kernel = getattr(importlib.import_module(module), name).warmup(*arguments, grid=(1,), **constants)
        built[kernel.hash] = {
            "name": name,
            "shared": kernel.metadata.shared,
            "tensor_cores": "mma" in kernel.asm["ptx"],
        }
        assert kernel.asm["cubin"]
    print(json.dumps(list(built.values())))


if __name__ == "__main__":
    main(*sys.argv[1:])
