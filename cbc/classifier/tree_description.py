"""Formatting a fitted tree as a table of nodes, or as text."""

from collections.abc import Iterator, Mapping, Reversible
from itertools import compress

import numpy as np
import pandas as pd

from cbc._support.types import Bools, Floats
from cbc.preprocessing.schema import Schema
from cbc.tree.nodes import Tree

_MAX_LEVELS_DISPLAYED = 8


def _format_rules(tree: Tree, schema: Schema, has_missing: Bools) -> list[str]:
    """Return each node's rule, listing only the levels and missing values that can reach it."""
    # By node and feature: a mask of the reachable levels, with a last element for missing values.
    rules, reachable_masks = ["all cases"], [dict[int, Bools]()]
    for node, parent in enumerate(tree.parent[1:], 1):
        is_left, feature = node == tree.left[parent], tree.feature[parent]
        name, levels = schema.names[feature], schema.levels[feature]
        goes_left = np.full(len(levels.values) if levels else 0, tree.majority_left[parent])
        goes_left[tree.minority_levels[tree.level_start[parent] : tree.level_stop[parent]]] ^= True
        is_reachable = np.append(goes_left, tree.missing_left[parent]) == is_left
        is_reachable[-1] &= has_missing[feature]
        is_reachable &= reachable_masks[parent].get(feature, True)
        reachable_masks.append(reachable_masks[parent] | {feature: is_reachable})
        if levels and is_reachable[:-1].any():
            rule = f"{name} in {{{_format_levels(list(compress(levels.names, is_reachable)))}}}"
        elif not levels and tree.threshold[parent] < np.inf:
            rule = f"{name} {'<=' if is_left else '>'} {_format_threshold(tree, parent)}"
        else:
            rules.append(f"{name} is {'missing' if levels or not is_left else 'present'}")
            continue
        rules.append(f"{rule} or missing" if is_reachable[-1] else rule)
    return rules


def _format_levels(levels: list[str]) -> str:
    """Join ``levels`` with commas, truncating the list after `_MAX_LEVELS_DISPLAYED`."""
    omitted_count = len(levels) - _MAX_LEVELS_DISPLAYED
    return ", ".join(
        levels[:_MAX_LEVELS_DISPLAYED] + [f"and {omitted_count} more"] * (omitted_count > 0)
    )


def _format_threshold(tree: Tree, node: int) -> str:
    """Format the threshold of ``node`` to five digits, or more if the training split needs them."""
    threshold = tree.threshold[node]
    min_digits = 2 + int(np.log10(abs(threshold))) if 1e4 <= abs(threshold) < 1e16 else 5
    candidates = (f"{threshold:.{digits}g}" for digits in range(min_digits, 18))
    return next(
        candidate
        for candidate in candidates
        if tree.value_below[node] <= float(candidate) < tree.value_above[node]
    )


def make_node_table(
    tree: Tree, schema: Schema, has_missing: Bools, probability: Floats, threshold: float
) -> pd.DataFrame:
    """Return the table of `TreeClassifier.nodes_`, given each node's ``probability``."""
    return pd.DataFrame(
        {
            "parent": np.append(-1, tree.parent[1:]),
            "depth": tree.depth,
            "rule": _format_rules(tree, schema, has_missing),
            "cases": tree.sample_counts,
            "positives": tree.positives * (tree.sample_counts / (tree.negatives + tree.positives)),
            "probability": probability,
            "flagged": probability > threshold,
            "leaf": tree.left == 0,
        }
    ).rename_axis("node")


def iterate_depth_first(children: Mapping[int, Reversible[int]]) -> Iterator[int]:
    """Yield the node indices in pre-order, given the ``children`` of each internal node."""
    stack = [0]
    while stack:
        yield (node := stack.pop())
        stack.extend(reversed(children.get(node, ())))


def format_tree(nodes: pd.DataFrame) -> str:
    """Format the rows of `make_node_table` in pre-order, indented by depth."""
    lines = []
    for row in nodes.loc[list(iterate_depth_first(nodes.groupby("parent").indices))].itertuples():
        decision = f" -> {'flag' if row.flagged else 'pass'}" if row.leaf else ""
        summary = (
            f"{round(row.positives, 1):.12g} of {row.cases:.0f} positive, p = {row.probability:.3f}"
        )
        lines.append(f"{'|  ' * row.depth}{row.rule}: {summary}{decision}")
    return "\n".join(lines)
