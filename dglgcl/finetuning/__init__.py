"""Adapting a fitted model to node, link or graph labels."""

from .settings import FinetuneSettings
from .tuned import FineTuned, load_tuned
from .tuning import finetune

__all__ = ["FineTuned", "FinetuneSettings", "finetune", "load_tuned"]
