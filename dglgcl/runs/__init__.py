"""Runs: folders that hold a model, its embeddings and its scores. Each command of the command line is a call here."""

from .exports import export_embeddings, export_graph
from .run import Run, embed_to_file, open_run
from .train import train_run
from .tuning import finetune_run

__all__ = ["Run", "embed_to_file", "export_embeddings", "export_graph", "finetune_run", "open_run", "train_run"]
