"""Printed rules, applied to the training rows, reproduce the tree's nodes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbc


def evaluate_rule(rule, X):
    rule, or_missing, _ = rule.partition(" or missing")
    column_name, operator, operand = rule.split(" ", 2)
    column = X[column_name]
    predicates = {
        "<=": lambda: column <= float(operand),
        ">": lambda: column > float(operand),
        "in": lambda: column.isin(operand.strip("{}").split(", ")),
        "is": lambda: column.isna() == (operand == "missing"),
    }
    return predicates[operator]() | (column.isna() & bool(or_missing))


@pytest.mark.parametrize(
    "pair", [(9999.99, 10_000), (1e-7, 1.00001e-7), (1.7e9, 1.7e9 + 0.01), (1, 1 + 1e-15)]
)
def test_printed_threshold_reproduces_split(pair):
    X = pd.DataFrame({"x": np.repeat(pair, 20)})
    model = cbc.TreeClassifier().fit(X, X["x"] > pair[0])
    assert evaluate_rule(model.nodes_["rule"][1], X).tolist() == [True] * 20 + [False] * 20
    assert model.nodes_["rule"][1] in model.to_text()


@given(seed=st.integers(0, 10**6))
def test_rules_reproduce_nodes_and_list_only_reachable_levels(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"kind": rng.choice(list("abcdef"), 300), "x": 1e4 + rng.normal(size=300)})
    X = X.mask(rng.random(X.shape) < 0.1)
    nodes = cbc.TreeClassifier(cv=None).fit(X, rng.random(300) < 0.4).nodes_
    all_levels = pd.DataFrame({"kind": [*"abcdef", None]})
    rows, node_levels = {0: X}, {0: all_levels}
    for node in nodes[1:].itertuples():
        rows[node.Index] = rows[node.parent][evaluate_rule(node.rule, rows[node.parent])]
        assert len(rows[node.Index]) == node.cases
        node_levels[node.Index] = node_levels[node.parent]
        if node.rule.startswith("kind"):
            node_levels[node.Index] = all_levels[evaluate_rule(node.rule, all_levels)]
            assert node_levels[node.Index].index.isin(node_levels[node.parent].index).all()
