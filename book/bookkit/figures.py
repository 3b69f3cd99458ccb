"""Matplotlib figures with a caption and alt text."""

from base64 import b64encode
from io import BytesIO

import matplotlib.pyplot as plt
from IPython.display import publish_display_data
from matplotlib.figure import Figure
from PIL import Image

from bookkit.text import show_caption

DOTS_PER_INCH = 140
CSS_PIXELS_PER_INCH = 100


def show_figure(fig: Figure, *, caption: str, alt: str) -> None:
    """Display and close `fig`. `caption` is Markdown, and `alt` is the alt text of the image."""
    png_buffer = BytesIO()
    fig.savefig(png_buffer, format="png", dpi=DOTS_PER_INCH, bbox_inches="tight")
    plt.close(fig)
    width = round(Image.open(png_buffer).width * CSS_PIXELS_PER_INCH / DOTS_PER_INCH)
    publish_display_data(
        {"image/png": b64encode(png_buffer.getvalue()).decode(), "text/plain": alt},
        metadata={"image/png": {"width": width, "alt": alt}},
    )
    show_caption(caption)
