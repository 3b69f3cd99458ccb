"""The scatter plot of each model's cost against its fit time, on the held-out datasets."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from scipy.stats import gmean

FIGURE_PATH = Path(__file__).parents[1] / "book" / "_static" / "cost-and-time.png"
_BASELINE = "hist_gradient_boosting"
_LABEL_PLACEMENTS = {
    "left": ((-8, 0), "right"),
    "right": ((8, 0), "left"),
    "above": ((0, 12), "center"),
}
# Each model's label, and its position relative to the marker.
_MODEL_LABELS = {
    "cbc_boosting": ("cbc boosting", "left"),
    "cbc_linear": ("cbc linear", "left"),
    "cbc_tree": ("cbc tree", "right"),
    _BASELINE: ("scikit-learn boosting", "right"),
    "logistic_cv": ("scikit-learn logistic", "right"),
    "catboost": ("CatBoost", "left"),
    "explainable_boosting": ("Explainable Boosting", "left"),
    "empulse_boost": ("empulse boosting", "above"),
    "empulse_logit": ("empulse logistic", "right"),
}


def draw_figure(results: pd.DataFrame) -> None:
    geometric_means = results.groupby("model")[["seconds", "cost"]].agg(gmean)
    geometric_means["cost"] /= geometric_means.loc[_BASELINE, "cost"]
    fig, ax = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
    for model, (label, label_side) in _MODEL_LABELS.items():
        color = "#0072B2" if model.startswith("cbc") else "#555555"
        point, (offset, alignment) = (
            tuple(geometric_means.loc[model]),
            _LABEL_PLACEMENTS[label_side],
        )
        ax.plot(*point, "o", color=color, markersize=8)
        ax.annotate(
            label, point, offset, "data", "offset points", ha=alignment, va="center", c=color
        )
    ax.set(xscale="log", xlabel="Seconds to fit, on one thread", xmargin=0.15, ymargin=0.1)
    ax.set(ylabel="Cost over scikit-learn boosting's", axisbelow=True)
    ax.set_title("14 held-out data sets: lower and further left is better", loc="left", size=11)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#E8E8E8")
    fig.savefig(FIGURE_PATH, dpi=140)
