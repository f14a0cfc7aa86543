"""Runs: folders that hold a model, its embeddings and its scores. Each command of the command line is a call here."""

import lazy_loader

# Opening a run and asking for similar nodes must not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
