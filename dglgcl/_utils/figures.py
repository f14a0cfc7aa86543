"""Tables, and figures as images for a page. No text of a user's goes through Matplotlib."""

import base64
import io
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table


class ScoreTable(NamedTuple):
    title: str
    columns: list[str]
    rows: dict[str, dict[str, Any]]
    digits: int = 1

    def cells(self) -> list[list[str]]:
        return [
            [
                name,
                *(
                    (score or "-") if score is None or isinstance(score, str) else f"{score:,.{self.digits}f}"
                    for score in scores.values()
                ),
            ]
            for name, scores in self.rows.items()
        ]

    def __str__(self) -> str:
        columns = (Column(name, justify="right") for name in self.columns)
        table = Table(self.title, *columns, box=box.SIMPLE_HEAD, show_edge=False)
        for row in self.cells():
            table.add_row(*row)
        console = Console(markup=False, highlight=False, emoji=False)
        with console.capture() as captured:
            console.print("", table)
        return captured.get().rstrip("\n")


class Picture(NamedTuple):
    title: str
    caption: str
    image: str
    """A data URI."""
    table: ScoreTable | None = None


def new_axes(count: int, height: float = 2.8) -> list[Any]:
    """Side by side, on a figure that pyplot's global state knows nothing of."""
    from matplotlib.figure import Figure

    axes = list(Figure((9, height), layout="constrained").subplots(1, count, squeeze=False)[0])
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return axes


def image_of(axes: Any) -> str:
    axes.figure.savefig(content := io.BytesIO(), format="png", dpi=150)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
