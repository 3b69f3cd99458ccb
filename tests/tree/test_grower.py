import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbc
from cbc._support.records import Dataset
from cbc.tree.sorted_samples import sort_columns

GINI_COST = cbc.AlteredPriorsLoss(cbc.BrierLoss(), false_positive=1, false_negative=10)
SPLITTING_LOSSES = [
    cbc.LogLoss(),
    cbc.BrierLoss(),
    cbc.ExponentialLoss(),
    cbc.BetaLoss(1, 10),
    cbc.BetaLoss(20, 30),
    cbc.CostLoss(false_positive=1, false_negative=2),
    GINI_COST,
]


def make_unpruned_tree(**params):
    min_sizes = {"min_samples_split": 2, "min_samples_leaf": 1}
    return cbc.TreeClassifier(cv=None, shrinkage=0, **min_sizes | params)


def compute_risk(loss, y, weight, *subsets):
    return sum(
        weight[s].sum() * loss.impurity(np.average(y[s], weights=weight[s])) for s in subsets
    )


def generate_splits(column):
    is_missing = column.isna().to_numpy()
    if column.dtype == "category":
        codes = column.cat.codes.to_numpy()
        for subset_size in range(1, len(set(codes))):
            yield from (np.isin(codes, c) for c in itertools.combinations(set(codes), subset_size))
    else:
        for threshold in column.dropna().unique():
            yield (column <= threshold).to_numpy()
            yield (column <= threshold).to_numpy() | is_missing


@pytest.mark.parametrize("dataset_name", ["continuous", "rare", "ties", "factor"])
@pytest.mark.parametrize(
    ("name", "loss"),
    [("entropy", cbc.LogLoss()), ("gini", cbc.BrierLoss()), ("gini_cost", GINI_COST)],
)
def test_trees_equal_rpart_except_at_exact_ties(load_fixture, dataset_name, name, loss):
    table = load_fixture(f"rpart_{dataset_name}")
    X, y = table.filter(regex=r"^(x\d|group)"), table["y"].to_numpy()
    model = cbc.TreeClassifier(fit_loss=loss, cv=None).fit(X, y)
    parent_indices = model.nodes_["parent"].to_numpy()

    def get_node_path(node, get_parent, root):
        return (
            [node] if node == root else [*get_node_path(get_parent(node), get_parent, root), node]
        )

    cbc_paths = [get_node_path(leaf, parent_indices.__getitem__, 0) for leaf in model.apply(X)]
    rpart_paths = [get_node_path(leaf, lambda k: k // 2, 1) for leaf in table[f"leaf_{name}"]]
    pending_nodes, match_count, unit_weights = [(np.arange(len(y)), 1)], 0, np.ones(len(y))
    while pending_nodes:
        rows, depth = pending_nodes.pop()
        partitions = []
        for tree_paths in (cbc_paths, rpart_paths):
            child_ids = np.array([tree_paths[i][min(depth, len(tree_paths[i]) - 1)] for i in rows])
            partitions.append(sorted(tuple(rows[child_ids == c]) for c in set(child_ids)))
        if partitions[0] != partitions[1]:
            cbc_risk, rpart_risk = (
                compute_risk(loss, y, unit_weights, *map(list, partition))
                for partition in partitions
            )
            assert cbc_risk == pytest.approx(rpart_risk, rel=1e-12)
        elif len(partitions[0]) == 2:
            match_count += 1
            pending_nodes += [(np.array(part), depth + 1) for part in partitions[0]]
    assert match_count >= model.n_leaves_ / 2


@given(seed=st.integers(0, 10**6), loss=st.sampled_from(SPLITTING_LOSSES), weighted=st.booleans())
def test_split_matches_exhaustive_search(seed, loss, weighted):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "smooth": rng.normal(size=60),
            "tied": np.where(rng.random(60) < 0.2, np.nan, rng.integers(6, size=60)),
            "level": pd.Categorical(rng.choice(["a", "b", "c", "d", None], 60)),
        }
    )
    y = rng.permutation(60) % 3 == 0
    weight = rng.integers(1, 5, 60).astype(float) if weighted else np.ones(60)
    for columns in (["smooth"], ["tied"], ["level"], list(X)):
        leaf = (
            make_unpruned_tree(fit_loss=loss, max_depth=1)
            .fit(X[columns], y, weight)
            .apply(X[columns])
        )
        splits = (
            s for name in columns for s in generate_splits(X[name]) if s.any() and not s.all()
        )
        min_risk = min(compute_risk(loss, y, weight, s, ~s) for s in splits)
        assert compute_risk(loss, y, weight, *(leaf == k for k in set(leaf))) == pytest.approx(
            min_risk, 1e-9
        )


def test_ties_select_first_feature_and_lowest_threshold():
    x = np.arange(12.0)
    y = (x < 3) | (x > 8)
    assert make_unpruned_tree(max_depth=1).fit(np.c_[x, x], y).nodes_["rule"][1] == "x0 <= 2.5"


@given(seed=st.integers(0, 10**6))
def test_node_sizes_are_respected(draw_sample, seed):
    nodes = cbc.TreeClassifier(cv=None).fit(*draw_sample(seed)).nodes_
    assert nodes["cases"].min() >= 7
    assert nodes["cases"][~nodes["leaf"]].min() >= 20


@given(seed=st.integers(0, 10**6))
def test_partition_is_invariant_to_monotone_transform(draw_sample, seed):
    X, y = draw_sample(seed)
    leaves = [cbc.TreeClassifier(cv=None).fit(Z, y).apply(Z) for Z in (X, np.exp(3 * X))]
    np.testing.assert_array_equal(*leaves)


def test_categories_split_into_subsets_and_unseen_levels_are_predicted():
    X = pd.DataFrame({"level": np.repeat(list("abcd"), 10)})
    model = make_unpruned_tree().fit(X, X["level"].isin(["a", "c"]))
    assert sorted(model.nodes_["rule"][1:]) == ["level in {a, c}", "level in {b, d}"]
    assert model.predict_proba(pd.DataFrame({"level": ["z"]}))[0, 1] in (0, 1)


@pytest.mark.parametrize(
    "values", [[1.7e9, 1.7e9 + 1], [1.0, np.nextafter(1, 2)], [1e308, 1.7e308]]
)
def test_adjacent_and_huge_values_are_separated(values):
    X = np.array(values)[:, None]
    assert make_unpruned_tree().fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_tree_with_depth_over_3000():
    X, y = np.arange(4000.0)[:, None], np.arange(4000) % 2
    model = make_unpruned_tree().fit(X, y)
    assert model.nodes_["depth"].max() > 3000
    np.testing.assert_array_equal(model.predict(X), y)
    assert len(model.to_text().splitlines()) == 7999
    assert model.pruning_path_["leaves"].iloc[-1] == 4000


@given(seed=st.integers(0, 10**6), offset=st.sampled_from([0, -1, 1.7e9]), n=st.integers(2, 900))
def test_sort_columns_handles_any_magnitude_and_nan(seed, offset, n):
    rng = np.random.default_rng(seed)
    values = [0, -0.0, np.nan, *rng.normal(size=n) * 10.0 ** rng.integers(-9, 3, n)]
    assert_column_is_sorted(offset + rng.choice(values, n))


@pytest.mark.parametrize(
    "boundary", [sign * (2**15 + k) for sign in (-1, 1) for k in (-2, -1, 0, 1)]
)
def test_sort_columns_handles_int16_boundary(boundary):
    assert_column_is_sorted(
        np.random.default_rng(0).choice([np.nan, boundary, -3, 0, -0.0, 5], 200)
    )


def assert_column_is_sorted(x):
    entries = sort_columns(Dataset(x[:, None], np.zeros(1, int), x > 0, *np.ones((2, len(x)))))[0]
    sorted_values = x[(entries & 0xFFFFFFFF) >> 1]
    np.testing.assert_array_equal(sorted_values, np.sort(x))
    is_present = ~np.isnan(sorted_values)
    np.testing.assert_array_equal(
        np.diff(entries[is_present] >> 32), np.diff(sorted_values[is_present]) > 0
    )


def test_levels_with_weight_below_rounding_error():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"level": pd.Categorical(rng.integers(40, size=500))})
    y, weight = X["level"].cat.codes % 2, np.exp(-np.arange(500) / 8)
    assert make_unpruned_tree().fit(X, y, weight).score(X, y, weight) > 0.99
