"""The one training loop, with its checkpoints and signals."""

from .callbacks import Callback
from .checkpoints import Checkpoints, check_same_job, is_checkpoint
from .loop import History, Selection, Training
