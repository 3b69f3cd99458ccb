"""Render bookkit's outputs in HTML: alt text, captions, downloads and slider charts."""

import json
from html import escape
from pathlib import Path

import vl_convert
from docutils import nodes
from myst_nb.core.render import MimeData, NbElementRenderer, load_mime_renders
from sphinx.application import Sphinx

VEGA_LITE = "application/vnd.vegalite.v5+json"


class BookkitRenderer:
    """A myst-nb MIME renderer. Returning None delegates an output to myst-nb's default renderer."""

    mime_priority_overrides = (("html", VEGA_LITE, 0), ("html", "text/csv", 0))

    @staticmethod
    def handle_mime(
        renderer: NbElementRenderer, data: MimeData, inline: bool
    ) -> list[nodes.Element] | None:
        if data.mime_type == VEGA_LITE:
            renderer.add_js_file("vega", "vega.js", {"defer": "defer"})
            renderer.add_js_file("sliders", "sliders.js", {"defer": "defer"})
            chart_html = (
                f'<div class="slider-chart" data-spec="{escape(json.dumps(data.content))}">'
            )
            return [nodes.raw(text=f"{chart_html}</div>", format="html")]
        if data.mime_type == "text/csv":
            file_name, description = (
                data.output_metadata["download"][key] for key in ("name", "what")
            )
            output_path = Path(renderer.renderer.sphinx_env.app.outdir, "results", file_name)
            output_path.parent.mkdir(parents=True, exist_ok=True)
            output_path.write_text(str(data.content), encoding="utf-8")
            link_html = f'<a href="../results/{escape(file_name)}" download>{escape(file_name)}</a>'
            return [
                nodes.raw(text=f"<p>Download {link_html}: {escape(description)}</p>", format="html")
            ]
        if alt_text := data.output_metadata.get(data.mime_type, {}).get("alt"):
            (image,) = renderer.render_image(data)
            image["alt"] = alt_text
            image["classes"] += ["book-figure", "no-scaled-link"]
            return [image]
        if data.output_metadata.get("caption"):
            return [nodes.container("", *renderer.render_markdown(data), classes=["book-caption"])]
        return None


def write_vega_bundle(app: Sphinx) -> None:
    """Write the Vega bundle, wrapped in a function so that its `_` does not overwrite Sphinx's."""
    script_path = Path(app.outdir, "_static", "vega.js")
    script_path.parent.mkdir(parents=True, exist_ok=True)
    bundle = vl_convert.javascript_bundle(vl_version="5.21")  # type: ignore[call-arg]
    script_path.write_text(f"(function () {{\n{bundle}\n}})();\n", encoding="utf-8")


def setup(app: Sphinx) -> None:
    # Registering through an entry point instead would add this renderer to cbc's package metadata.
    load_mime_renders().append(BookkitRenderer)
    app.connect("builder-inited", write_vega_bundle)
