r"""Support in the HTML build three Markdown constructs that JupyterLab renders.

They are `\tag{6}` on a formula of several lines, `[Hand (2009)](bibliography.md#hand2009)`, and
`[the rule](01-costs.ipynb#The-Bayes-rule)`, which uses JupyterLab's slug for a heading.
"""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment


def allow_tags(app: Sphinx, doctree: nodes.document) -> None:
    """Keep tagged formulas in `doctree` out of Sphinx's `split` environment, which forbids tags."""
    for formula in doctree.findall(nodes.math_block):
        if r"\tag" in formula.astext() and not formula["nowrap"]:
            formula["nowrap"] = True
            formula[:] = [nodes.Text(rf"\[{formula.astext()}\]")]


def add_anchors(app: Sphinx, env: BuildEnvironment) -> None:
    """Register JupyterLab's slug for each heading, and each label, as MyST anchors."""
    for metadata in env.metadata.values():
        anchors = metadata.setdefault("myst_slugs", {})
        anchors |= {heading[2].replace(" ", "-"): heading for heading in anchors.values()}
    for label, (page, anchor) in env.domaindata["std"]["anonlabels"].items():
        env.metadata[page].setdefault("myst_slugs", {}).setdefault(label, (None, anchor, label))


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", allow_tags)
    app.connect("env-updated", add_anchors)
