"""Self-supervised graph learning and structure learning that scales."""

import lazy_loader

from ._utils.dgl_patches import mask_unusable_graphbolt

__version__ = "0.4.0"

# The names in __init__.pyi are imported on first use, so that `dglgcl --help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

mask_unusable_graphbolt()
