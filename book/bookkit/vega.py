"""The Vega-Lite specification of a slider chart."""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, product
from math import prod

import altair as alt
import numpy as np
from numpy.typing import ArrayLike

from bookkit.panels import Panel
from bookkit.rounding import format_fixed
from bookkit.style import GREY, GRID

SIGNIFICANT_DIGITS = 4
CHART_WIDTH, PANEL_HEIGHT = 560, 220
RULE_DASHES = ([2, 2], [8, 3], [8, 3, 2, 3], [1, 5])


def build_specification(
    make_panels: Callable[..., Sequence[Panel]],
    sliders: Mapping[str, Sequence[float]],
    start: Mapping[str, float],
    note: Callable[..., str] | None,
) -> dict[str, object]:
    """Return a chart that embeds the curves of every position of `sliders`, initially `start`."""
    positions = list(product(*sliders.values()))
    panels = list(zip(*(make_panels(*values) for values in positions), strict=True))
    column_count = min(len(panels), 2)
    value_labels = {name: [f"{value:.4g}" for value in values] for name, values in sliders.items()}
    title_expression = " + ',  ' + ".join(
        f"{json.dumps([f'{name} = {value}' for value in values])}[slider{i}]"
        for i, (name, values) in enumerate(value_labels.items())
    )
    notes = [note(*values).splitlines() if note else [] for values in positions]
    chart = (
        alt.concat(
            *(_build_panel(states, CHART_WIDTH // column_count) for states in panels),
            columns=column_count,
        )
        .add_params(*_build_parameters(sliders, start))
        .resolve_scale(color="independent", strokeDash="independent")
        .properties(
            title=alt.Title(
                alt.ExprRef(title_expression), anchor="start", fontSize=14, subtitleFontSize=13
            ),
            background="white",
            autosize=alt.AutoSizeParams(resize=True),  # tick label widths vary by position
            usermeta={"sliders": list(value_labels.items()), "embedOptions": {"actions": False}},
        )
        .configure_axis(gridColor=GRID, labelFontSize=11, titleFontSize=12, tickCount=5)
        .configure_legend(
            orient="bottom", labelFontSize=12, labelLimit=0, columns=2, symbolSize=500
        )
        .configure_view(stroke=None)
    )
    spec = chart.to_dict()
    # Vega accepts an expression for a subtitle, though Altair's schema does not list it.
    spec["title"]["subtitle"] = {"signal": f"{json.dumps(notes)}[position]"}
    # Altair declares Vega-Lite 6, but JupyterLab bundles 5. The chart is valid in both.
    del spec["$schema"]
    return json.loads(json.dumps(spec))


def _build_parameters(
    sliders: Mapping[str, Sequence[float]], start: Mapping[str, float]
) -> list[alt.Parameter]:
    """Return one index parameter per slider, and `position`, the flat index of the combination."""
    value_counts = [len(values) for values in sliders.values()]
    indices = [
        alt.param(
            name=f"slider{i}",
            value=list(values).index(start[name]) if name in start else len(values) // 2,
            bind=alt.binding_range(min=0, max=len(values) - 1, step=1, name=f"{name} "),
        )
        for i, (name, values) in enumerate(sliders.items())
    ]
    position_expression = " + ".join(
        f"slider{i} * {prod(value_counts[i + 1 :])}" for i in range(len(value_counts))
    )
    return [*indices, alt.param(name="position", expr=position_expression)]


def _build_panel(states: Sequence[Panel], width: int) -> alt.LayerChart | alt.FacetChart:
    """Return the chart of one panel. `states` contains the panel's data per slider position."""
    first_state = states[0]
    x_grids = [_serialize_numbers(state.x) for state in states]
    distinct_grids = list(dict.fromkeys(x_grids))
    curves = [
        {
            "at": position,
            "curve": name,
            "xs": distinct_grids.index(x_grids[position]),
            "ys": _serialize_numbers(y),
        }
        for position, state in enumerate(states)
        for name, y in state.curves.items()
    ]
    rules = [
        {"at": position, "curve": label, "x": float(_serialize_numbers([x]))}
        for position, state in enumerate(states)
        for label, x in state.rules.items()
    ]
    curve_names = list(first_state.curves)
    x_scale = alt.Scale(type="log" if first_state.log_x else "linear", zero=False, nice=False)
    x = alt.X("x:Q", title=first_state.x_label, scale=x_scale)
    y_scale = alt.Scale(domain=list(first_state.y_range)) if first_state.y_range else alt.Scale()
    colors = [color for _, color in zip(curve_names, cycle(first_state.colors))]
    dashes = [[6, 4] if name in first_state.dashed else [1, 0] for name in curve_names]
    labels = dict.fromkeys(label for state in states for label in state.rules)
    for label, dash in zip(labels, cycle(RULE_DASHES)):
        curve_names.append(label)
        colors.append(GREY)
        dashes.append(dash)
    legend_encodings = (
        alt.Color("curve:N", title=None).scale(domain=curve_names, range=colors),
        alt.StrokeDash("curve:N", title=None).scale(domain=curve_names, range=dashes),
    )
    line_layer = (
        _filter_by_position(curves)
        .transform_calculate(
            x=f"split({json.dumps(distinct_grids)}[datum.xs], ' ')", y="split(datum.ys, ' ')"
        )
        .transform_flatten(["x", "y"])
        .transform_calculate(x="toNumber(datum.x)", y="toNumber(datum.y)")
        .mark_line(clip=True, strokeWidth=2.5, aria=False)
        .encode(x, alt.Y("y:Q", title=first_state.y_label, scale=y_scale), *legend_encodings)
    )
    rule_layer = _filter_by_position(rules).mark_rule(strokeWidth=1.5).encode(x, *legend_encodings)
    return alt.layer(line_layer, rule_layer).properties(width=width, height=PANEL_HEIGHT)


def _filter_by_position(rows: list[dict[str, object]]) -> alt.Chart:
    """Return a chart of the `rows` that belong to the current slider position."""
    return alt.Chart(alt.InlineData(values=rows)).transform_filter("datum.at == position")


def _serialize_numbers(values: ArrayLike) -> str:
    """Join `values` into one string, because notebook JSON stores each list item on its own line.

    Values are rounded to four significant digits and at most nine decimals. A non-finite value
    becomes an empty string, which breaks the line.
    """
    return " ".join(
        f"{float(format_fixed(value, 9)):.{SIGNIFICANT_DIGITS}g}" if np.isfinite(value) else ""
        for value in np.asarray(values, dtype=float)
    )
