"""Progress bars for interactive sessions, which are excluded from the stored outputs."""

import os
from collections.abc import Iterable

from tqdm import tqdm

# A Jupyter server sets JPY_SESSION_NAME. So does nbconvert, so `make refresh` sets TQDM_DISABLE.
LIVE = "JPY_SESSION_NAME" in os.environ and "TQDM_DISABLE" not in os.environ


def track_progress[Item](items: Iterable[Item], description: str) -> Iterable[Item]:
    """Wrap `items` in a progress bar that is displayed only in JupyterLab."""
    return tqdm(items, description, leave=False, disable=not LIVE)
