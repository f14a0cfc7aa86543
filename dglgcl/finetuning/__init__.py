"""Adapting a pre-trained AutoGCL or structural encoder to node, link or graph labels."""

from .settings import FinetuneSettings
from .tuning import FineTuned, finetune

__all__ = ["FineTuned", "FinetuneSettings", "finetune"]
