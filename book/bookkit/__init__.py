"""Display helpers for the chapters. Importing the package applies the book's matplotlib style."""

from bookkit.checks import check, check_close
from bookkit.downloads import show_download
from bookkit.figures import show_figure
from bookkit.intervals import (
    compute_half_width,
    compute_limits,
    format_with_interval,
    resample_means,
)
from bookkit.listings import show_source
from bookkit.live import LIVE, track_progress
from bookkit.panels import Panel
from bookkit.sliders import show_slider_chart
from bookkit.solutions import show_solution
from bookkit.style import COLORS, CYCLE, GREY, apply_style
from bookkit.tables import show_table
from bookkit.text import format_list, show_quote, show_text
from bookkit.verdicts import (
    MIN_REPLICATIONS,
    TOO_FEW_REPLICATIONS,
    classify_direction,
    show_verdict,
)

__all__ = [
    "COLORS",
    "CYCLE",
    "GREY",
    "LIVE",
    "MIN_REPLICATIONS",
    "TOO_FEW_REPLICATIONS",
    "Panel",
    "check",
    "check_close",
    "classify_direction",
    "compute_half_width",
    "compute_limits",
    "format_list",
    "format_with_interval",
    "resample_means",
    "show_download",
    "show_figure",
    "show_quote",
    "show_slider_chart",
    "show_solution",
    "show_source",
    "show_table",
    "show_text",
    "show_verdict",
    "track_progress",
]

apply_style()
