"""The data of one panel of a slider chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from bookkit.style import CYCLE


@dataclass(frozen=True)
class Panel:
    """Curves that share an x axis, for one combination of slider values.

    `rules` maps labels to the x coordinates of vertical lines. If `y_range` is None, the y axis is
    scaled to the curves.
    """

    x: ArrayLike
    curves: Mapping[str, ArrayLike]
    x_label: str
    y_label: str
    colors: Sequence[str] = tuple(CYCLE)
    dashed: Sequence[str] = ()
    rules: Mapping[str, float] = field(default_factory=dict)
    y_range: tuple[float, float] | None = None
    log_x: bool = False

    def __post_init__(self) -> None:
        low, high = np.quantile(np.asarray(self.x), [0, 1])
        if out_of_range := {label: x for label, x in self.rules.items() if not low <= x <= high}:
            raise ValueError(
                f"rules must lie in the range of x, {low} to {high}; got {out_of_range}."
            )
