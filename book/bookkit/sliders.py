"""Line charts with sliders. Every state is precomputed, so no Jupyter kernel is needed."""

from collections.abc import Callable, Mapping, Sequence

from IPython.display import publish_display_data

from bookkit.panels import Panel
from bookkit.text import show_caption

VEGA_LITE = "application/vnd.vegalite.v5+json"
# Hides the index that JupyterLab displays beside each slider. The chart title shows the values.
HIDE_INDEX_STYLE = "<style>.vega-bind input + span { display: none }</style>"


def show_slider_chart(
    make_panels: Callable[..., Sequence[Panel]],
    sliders: Mapping[str, Sequence[float]],
    *,
    caption: str,
    alt: str,
    start: Mapping[str, float] | None = None,
    note: Callable[..., str] | None = None,
) -> None:
    """Display the panels that `make_panels` returns for each combination of slider values.

    `make_panels` and `note` take one argument per slider, in order. `note` returns the subtitle.
    `start` gives initial values, each of which is added to its slider's values if absent.
    """
    from bookkit.vega import build_specification  # deferred: Altair takes a second to import

    start = start or {}
    sliders = {
        name: sorted({*values, start.get(name, values[0])}) for name, values in sliders.items()
    }
    spec = build_specification(make_panels, sliders, start, note)
    publish_display_data({"text/html": HIDE_INDEX_STYLE, "text/plain": ""})
    publish_display_data({VEGA_LITE: spec | {"description": alt}, "text/plain": alt})
    show_caption(caption)
