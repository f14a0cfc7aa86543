"""The settings of fine-tuning."""

from typing import Annotated

from pydantic import Field

from dglgcl.settings import Count, NonNegative, Positive, Rate, TrainingSettings


class FinetuneSettings(TrainingSettings):
    steps: Count = 200
    """The least number of steps."""
    lr: Positive = 0.003
    """Adam's learning rate for the new head."""
    encoder_lr: Positive = 0.001
    """Adam's learning rate for the encoder."""
    weight_decay: NonNegative = 0
    """Adam's weight decay."""
    freeze: Annotated[int, Field(ge=0)] = 0
    """Stages of the encoder that keep their weights and statistics, from the input on."""
    dropout: Rate = 0.5
    """In the head, and on attributes."""
    attributes: bool = True
    """In node and link tasks, a structural model's head also reads the features, projected and propagated twice."""
