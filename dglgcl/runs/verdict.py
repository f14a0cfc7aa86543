"""The one sentence that a run's output and its report open with. It goes by validation scores."""

from typing import Any

METRIC_NAMES = {
    "accuracy": "accuracy",
    "roc_auc": "ROC-AUC",
    "ap": "average precision",
    "f1": "micro-F1",
    "rmse": "RMSE",
}
LINK_AUC = "link AUC"
_CLEAR_POINTS = 0.5
_CHANCE_POINTS = 20  # Over the root of the rows: the standard error of a difference, if 4% of the rows differ.
_BASELINES = {
    "untrained": "the untrained model",
    "training_free": "the training-free baseline",
    "labels_alone": "the labels alone",
}


def shown(value: float, metric: str) -> str:
    return f"{value:.1f}" if metric != "RMSE" else f"{value:.4g}" if value < 1000 else f"{value:,.0f}"


def lead(value: float, other: float, metric: str, rows: int | None) -> float:
    """In units of the least difference that is worth telling, with so many validation rows."""
    points = max(_CLEAR_POINTS, _CHANCE_POINTS / rows**0.5 if rows else 0)
    return (50 * (other - value) / (other or 1) if metric == "RMSE" else value - other) / points


def _validation_scores(metrics: dict[str, Any]) -> tuple[str, dict[str, float]]:
    if scores := metrics.get("scores"):
        rows = scores.get("probe") or scores["classifier"]
        return METRIC_NAMES[scores["metric"]], {subject: row["valid"] for subject, row in rows.items()}
    return LINK_AUC, {subject: row["valid"]["auc"] for subject, row in metrics.get("links", {}).items()}


def verdict(metrics: dict[str, Any]) -> str:
    metric, scores = _validation_scores(metrics)
    if ranking := metrics.get("ranking"):
        now, before = (sum(ranking[one].values()) / len(ranking[one]) for one in ("trained", "untrained"))
        helped = "helped" if now > before + 0.01 else "did not help"
        return (
            f"Training {helped}: its ranks of nodes correlate {now:.2f} with the true ones, and {before:.2f} untrained."
        )
    if not metrics["steps"]:
        scored = f", and its validation {metric} is {shown(scores['trained'], metric)}" if scores else ""
        return f"This run has no training{scored}."
    if not scores:
        return "Whether training helped is not known until the run is scored, with labels or with --links."
    own, rows = scores["trained"], metrics.get("validation_rows")
    rival = min(_BASELINES.keys() & scores.keys(), key=lambda name: (lead(own, scores[name], metric, rows), name))
    gain = lead(own, scores[rival], metric, rows)
    outcome = "helped" if gain >= 1 else "hurt" if gain <= -1 else "made no clear difference"
    against = f"against {shown(scores[rival], metric)} for {_BASELINES[rival]}"
    return f"Training {outcome}: validation {metric} is {shown(own, metric)}, {against}."
