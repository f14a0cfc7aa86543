"""Matplotlib figures as images inside the page. No text of a user's goes through them."""

import base64
import io
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from ..score_tables import ScoreTable


class Picture(NamedTuple):
    title: str
    caption: str
    image: str
    """A data URI."""
    table: ScoreTable | None = None


def new_axes(count: int, height: float = 2.8) -> list[Any]:
    """Side by side, on a figure that pyplot's global state knows nothing of."""
    axes = list(Figure((9, height), layout="constrained").subplots(1, count, squeeze=False)[0])
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return axes


def image_of(axes: Any) -> str:
    axes.figure.savefig(content := io.BytesIO(), format="png", dpi=150)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
