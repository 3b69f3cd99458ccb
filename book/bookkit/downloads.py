"""Results that the site offers as CSV downloads."""

import pandas as pd
from IPython.display import publish_display_data

from bookkit.rounding import format_fixed


def show_download(frame: pd.DataFrame, name: str, description: str, *, digits: int = 4) -> None:
    """Publish the columns of `frame` as the file `name`.csv. `description` describes one row."""
    csv_text = frame.to_csv(
        index=False, float_format=lambda value: format_fixed(value, digits), lineterminator="\n"
    )
    publish_display_data(
        {
            "text/csv": csv_text,
            "text/plain": f"The site offers these results as {name}.csv: {description}",
        },
        metadata={"download": {"name": f"{name}.csv", "what": description}},
    )
