"""Complete the API reference entries, and link to them from inline code throughout the book."""

import inspect
import re
from collections import defaultdict

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

from cbc.simulation import SCENARIOS

PAPER_MAP_PAGE = "book/paper-map"
PRIORITY_BEFORE_NAPOLEON = 400


def _extract_section(docstring: str, title: str) -> str:
    """Return the body of the numpydoc section `title`, or an empty string if it is absent."""
    match = re.search(rf"^{title}\n-+\n(.*?)(\n\n\w|\Z)", docstring, re.DOTALL | re.MULTILINE)
    return match[1].rstrip() if match else ""


def inherit_parameters(
    app: Sphinx,
    object_type: str,
    name: str,
    documented_object: type,
    options: object,
    lines: list[str],
) -> None:
    """Append a classifier's inherited parameters and attributes to its docstring `lines`."""
    if object_type != "class" or not hasattr(documented_object, "predict"):
        return
    base_classes = [
        base_class
        for base_class in documented_object.__mro__[1:]
        if base_class.__module__.startswith("cbc.")
    ]
    docstring = "\n".join(lines)
    for title in ("Parameters", "Attributes"):
        inherited_sections = [
            _extract_section(inspect.cleandoc(parent.__doc__ or ""), title)
            for parent in base_classes
        ]
        if own_section := _extract_section(docstring, title):
            docstring = docstring.replace(
                own_section, "\n".join(filter(None, [own_section, *inherited_sections]))
            )
    lines[:] = docstring.split("\n")


def abbreviate_scenarios(
    app: Sphinx,
    object_type: str,
    name: str,
    documented_object: object,
    options: object,
    signature: str | None,
    return_annotation: str | None,
) -> tuple[str, str | None] | None:
    """Replace the very long repr of `SCENARIOS` in `signature` with the name of the constant."""
    return (
        (signature.replace(repr(SCENARIOS), "SCENARIOS"), return_annotation) if signature else None
    )


def link_api_names(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Link each inline code literal in `doctree` that matches exactly one API entry.

    A single lower-case word, such as `auc`, is ambiguous, and is linked only in the paper map.
    """
    entries_by_name = defaultdict(list)
    for name, entry in app.env.domaindata["py"]["objects"].items():
        name_parts = name.split(".")
        for start_index in range(0 if entry.aliased else len(name_parts)):
            entries_by_name[".".join(name_parts[start_index:])].append(entry)
    for literal_node in list(doctree.findall(nodes.literal)):
        name, parent = literal_node.astext(), literal_node.parent
        if len(entries_by_name[name]) != 1 or isinstance(parent, nodes.reference | nodes.title):
            continue
        if page == PAPER_MAP_PAGE or not re.fullmatch("[a-z]+", name):
            (entry,) = entries_by_name[name]
            link = make_refnode(
                app.builder, page, entry.docname, entry.node_id, literal_node.deepcopy()
            )
            parent.replace(literal_node, link)


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", inherit_parameters, priority=PRIORITY_BEFORE_NAPOLEON)
    app.connect("autodoc-process-signature", abbreviate_scenarios)
    app.connect("doctree-resolved", link_api_names)
