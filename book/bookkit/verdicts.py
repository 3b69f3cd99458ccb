"""Verdicts on claims, computed from the results. conclusions.md is generated from them."""

from inspect import cleandoc
from typing import Literal

from IPython.display import publish_display_data

TOO_FEW_REPLICATIONS = "Too few replications to tell"
MIN_REPLICATIONS = 30  # with fewer, the estimated width of an interval is unreliable

Direction = Literal["lower", "higher", "same", "unclear"]


def classify_direction(low: float, high: float, margin: float = 0.0) -> Direction:
    """Classify the interval from `low` to `high` of a difference, given an equivalence `margin`."""
    if -margin <= low <= high <= margin:
        return "same"
    if high < 0:
        return "lower"
    return "higher" if low > 0 else "unclear"


def show_verdict(
    claim: str,
    outcome: str,
    explanation: str,
    *,
    depends_on: str,
    source: str | None = None,
    replications: int | None = None,
) -> None:
    """Display a `claim`, its short computed `outcome` and an `explanation`, all in Markdown.

    `depends_on` names the inferred settings that determine the outcome, and `source` is the section
    of the paper that makes the claim. If `replications` is below `MIN_REPLICATIONS`, the outcome is
    replaced by `TOO_FEW_REPLICATIONS`.
    """
    if replications is not None and replications < MIN_REPLICATIONS:
        outcome = TOO_FEW_REPLICATIONS
        explanation = f"This run has {replications}; a verdict takes at least {MIN_REPLICATIONS}."
    record = {"claim": claim, "source": source, "outcome": outcome, "depends_on": depends_on}
    title = " ".join(claim.split()).rstrip(".") + (f" ({source})" if source else "")
    paragraphs = [
        f":::{{admonition}} {title}\n:class: note verdict",
        f"**{outcome}.** {cleandoc(explanation)}",
    ]
    if outcome != TOO_FEW_REPLICATIONS:
        paragraphs.append(f"*Depends on:* {depends_on}")
    publish_display_data(
        {"text/markdown": "\n\n".join([*paragraphs, ":::"])}, metadata={"verdict": record}
    )
