"""The outcome of a comparison: its verdict, its table and its page."""

import csv
import io
import statistics
from dataclasses import dataclass
from typing import Any

from dglgcl._utils.errors import InputError
from dglgcl._utils.figures import ScoreTable, image_of, new_axes

from .folder import ResultFolder
from .report.page import rendered
from .verdict import lead, shown

TABLE, REPORT = "table.csv", "report.html"
_BASELINE = "Propagation"


def _row(method: str, fits: list[dict[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {"method": method, "seeds": len(fits)}
    for part in ("valid", "test"):
        values = [fit[part] for fit in fits]
        row |= {part: statistics.fmean(values), f"{part}_spread": statistics.stdev(values) if len(fits) > 1 else None}
    row |= {"untrained_valid": fits[0].get("untrained"), "seconds": statistics.fmean(fit["seconds"] for fit in fits)}
    return row | {"peak_gib": max(fit["peak_memory_bytes"] for fit in fits) / 2**30}


@dataclass(frozen=True)
class Standings:
    """Printing it gives the verdict and the table."""

    data: str
    metric: str
    rows: list[dict[str, Any]]
    """One for each method, the best validation score first. A spread is the standard deviation over the seeds."""
    failures: dict[str, str]
    validation_rows: int

    @staticmethod
    def of(data: str, metric: str, validation_rows: int, results: dict[str, list[dict[str, Any]]]) -> "Standings":
        failures = {name: fit["error"] for name, fits in results.items() for fit in fits if "error" in fit}
        rows = [_row(name, fits) for name, fits in results.items() if name not in failures]
        if not rows:
            raise InputError(f"every method failed: {next(iter(failures.values()))}")
        sign = 1 if metric == "RMSE" else -1
        rows.sort(key=lambda row: (sign * row["valid"], row["method"] != _BASELINE))  # A tie needs no training.
        return Standings(data, metric, rows, failures, validation_rows)

    def _is_ahead(self, row: dict[str, Any], other: dict[str, Any]) -> bool:
        spread = max(row["valid_spread"] or 0, other["valid_spread"] or 0)
        return (
            lead(row["valid"], other["valid"], self.metric, self.validation_rows) >= 1
            and abs(row["valid"] - other["valid"]) > spread
        )

    @property
    def verdict(self) -> str:
        best, *others = self.rows
        score = f"validation {self.metric} {shown(best['valid'], self.metric)}"
        text = f"{best['method']} is best on {self.data}, with {score}"
        if best["method"] == _BASELINE or not others:
            return text + (", so training did not help." if others else ".")
        rival = next((row for row in others if row["method"] == _BASELINE), others[0])
        against = f"{text} against {shown(rival['valid'], self.metric)} for {rival['method']}"
        if rival["method"] != _BASELINE:
            return against + ("." if self._is_ahead(best, rival) else ", which is no clear difference.")
        return f"{against}, so training {'helped' if self._is_ahead(best, rival) else 'made no clear difference'}."

    @property
    def table(self) -> ScoreTable:
        def cells(row: dict[str, Any]) -> dict[str, Any]:
            scores = {
                part: shown(row[part], self.metric)
                + f" ± {shown(row[f'{part}_spread'] or 0, self.metric)}" * (row["seeds"] > 1)
                for part in ("valid", "test")
            }
            untrained = None if row["untrained_valid"] is None else shown(row["untrained_valid"], self.metric)
            return scores | {"untrained": untrained, "seconds": row["seconds"], "memory": row["peak_gib"]}

        title = self.metric if self.metric == "RMSE" else f"{self.metric[0].upper()}{self.metric[1:]} (%)"
        columns = ["validation", "test", "untrained", "seconds", "GiB"]
        return ScoreTable(title, columns, {row["method"]: cells(row) for row in self.rows})

    def __str__(self) -> str:
        failed = (f"{name} failed: {error}" for name, error in self.failures.items())
        return "\n".join([self.verdict, str(self.table), *failed])

    def _chart(self) -> str:
        (axes,) = new_axes(1)
        for place, row in enumerate(self.rows, 1):
            label = f"{place}. {row['method'].partition('(')[0]}".replace("$", "")
            axes.errorbar(row["seconds"], row["valid"], row["valid_spread"], fmt="o", capsize=3, label=label)
        axes.set(xlabel="seconds to fit and embed", ylabel=f"validation {self.metric}", xlim=(0, None))
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        return image_of(axes)

    def write(self, folder: ResultFolder, data_notes: str) -> None:
        writer = csv.DictWriter(text := io.StringIO(), self.rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        folder.add(TABLE, text.getvalue())
        folder.add(REPORT, rendered("comparison.html", standings=self, chart=self._chart(), data_notes=data_notes))
