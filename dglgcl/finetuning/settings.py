"""The settings of fine-tuning."""

from typing import Annotated

from pydantic import Field

from ..settings import Count, NonNegative, Positive, Rate, TrainingSettings


class FinetuneSettings(TrainingSettings):
    steps: Count = 200
    lr: Positive = 0.003
    """Of the new head."""
    encoder_lr: Positive = 0.001
    weight_decay: NonNegative = 0
    freeze: Annotated[int, Field(ge=0)] = 0
    """Stages of the encoder that stay as they are, from the input on."""
    dropout: Rate = 0.5
    attributes: bool = True
    """Whether a structural model's head also reads the nodes' features, in node and link tasks."""
