import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, StratifiedKFold

import cbc

COSTS_1_TO_5 = cbc.CostLoss(false_positive=1, false_negative=5)
PRUNING_LOSSES = [
    cbc.LogLoss(),
    cbc.BetaLoss(1, 10),
    COSTS_1_TO_5,
    cbc.CostLoss(false_positive=1, false_negative=1),
]


def enumerate_subtrees(nodes, loss, node=0):
    """Return the (risk, leaf count) of every subtree rooted at ``node``."""
    row = nodes.loc[node]
    as_leaf = [(row.cases * loss.impurity(row.positives / row.cases) / nodes["cases"][0], 1)]
    if row.leaf:
        return as_leaf
    left_subtrees, right_subtrees = (
        enumerate_subtrees(nodes, loss, k) for k in nodes.index[nodes["parent"] == node]
    )
    return as_leaf + [(a + b, i + j) for a, i in left_subtrees for b, j in right_subtrees]


@given(seed=st.integers(0, 10**6), loss=st.sampled_from(PRUNING_LOSSES))
def test_pruning_equals_enumeration(draw_sample, seed, loss):
    model = cbc.TreeClassifier(select_loss=loss, cv=None, min_samples_split=14, min_samples_leaf=5)
    path = model.fit(*draw_sample(seed, n=120)).pruning_path_
    risks, leaves = np.array(enumerate_subtrees(model.nodes_, loss)).T
    for row in path.itertuples():
        # At its penalty a subtree ties with the next, and the smaller one is selected.
        for penalty in (row.penalty, row.penalty + 1e-9, max(0, row.penalty - 1e-9)):
            total = risks + penalty * leaves
            assert model.pruned(penalty).n_leaves_ == leaves[total <= total.min() + 1e-12].min()
        assert row.leaves == model.pruned(row.penalty).n_leaves_
        assert row.risk == pytest.approx(risks[leaves == row.leaves].min())


@pytest.mark.parametrize("shrinkage", [0, 10])
@pytest.mark.parametrize("loss", [*PRUNING_LOSSES, cbc.RankingLoss()])
def test_cv_curve_matches_manual_refit(draw_sample, loss, shrinkage):
    X, y = draw_sample(3, n=300)
    params = {"select_loss": loss, "shrinkage": shrinkage}
    model = cbc.TreeClassifier(cv=KFold(4), **params).fit(X, y)
    path = model.pruning_path_
    penalties = path["penalty"].to_numpy()
    cv_alphas = [(path["risk"][0] + penalties[0]) / 2, *np.sqrt(penalties[1:] * penalties[:-1])]
    curves = []
    for train, test in KFold(4).split(X):
        tree = cbc.TreeClassifier(cv=None, **params).fit(X[train], y[train])
        curves.append(
            [loss(y[test], tree.pruned(a).predict_proba(X[test])[:, 1]) for a in cv_alphas]
        )
    np.testing.assert_allclose(path["cv_loss"], np.mean(curves, axis=0))
    assert model.n_leaves_ == path["leaves"][path["cv_loss"].round(10).idxmin()]


def test_costs_are_not_transposed_inside_cv():
    X, y = np.arange(1.0, 101)[:, None], np.repeat([0, 1], [70, 30])
    model = cbc.TreeClassifier(select_loss=COSTS_1_TO_5, cv=StratifiedKFold(10)).fit(X, y)
    assert model.pruning_path_["cv_loss"][0] == pytest.approx(0.70)


def test_select_loss_determines_pruned_splits():
    X, y = np.repeat([[0], [1]], 50, axis=0), np.repeat([1, 0, 1, 0], [1, 49, 20, 30])
    path = cbc.TreeClassifier(select_loss=COSTS_1_TO_5, cv=None).fit(X, y).pruning_path_
    np.testing.assert_allclose(path, [[0.44, 1, 0.79], [0, 2, 0.35]])
    assert cbc.TreeClassifier(select_loss=PRUNING_LOSSES[-1]).fit(X, y).n_leaves_ == 1


def test_shrinkage_moves_node_towards_parent(two_group_data):
    X, y = two_group_data
    model = cbc.TreeClassifier(cv=None, shrinkage=10).fit(X, y)
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [(1 + 2) / 20, (3 + 2) / 20])


def test_default_leaf_probabilities_exclude_zero():
    X = np.arange(100.0)[:, None]
    p = cbc.TreeClassifier().fit(X, X[:, 0] > 49).predict_proba(X)
    assert 0 < p.min() < 0.1


@pytest.mark.parametrize("scale", [10, 1, 0.1, 0.3, 0.07])
@pytest.mark.parametrize("weight", [1, 0.1, 0.7])
def test_proportion_at_threshold_is_not_flagged(scale, weight):
    costs = cbc.CostLoss(false_positive=scale, false_negative=10 * scale)
    X, y = np.zeros((33, 1)), np.arange(33) < 3
    for make_classifier in (cbc.TreeClassifier, cbc.BoostingClassifier, cbc.LinearClassifier):
        assert (
            not make_classifier(costs=costs, cv=None)
            .fit(X, y, np.full(33, weight))
            .predict(X)
            .any()
        )


def test_to_text_and_feature_importances(two_group_data):
    X, y = two_group_data
    model = cbc.TreeClassifier(costs=COSTS_1_TO_5, cv=None, shrinkage=0).fit(np.c_[X * 0, X], y)
    assert model.to_text().splitlines() == [
        "all cases: 4 of 20 positive, p = 0.200",
        "|  x1 <= 0.5: 1 of 10 positive, p = 0.100 -> pass",
        "|  x1 > 0.5: 3 of 10 positive, p = 0.300 -> flag",
    ]
    assert model.feature_importances_.tolist() == [0, 1]


def test_default_tree_departs_from_trivial_rule_only_if_significant():
    def fit_predict(scale, **params):
        X = np.repeat([[0], [1]], 100 * scale, axis=0)
        y = np.repeat([1, 0, 1, 0], np.array([14, 86, 70, 30]) * scale)
        return cbc.TreeClassifier(costs=COSTS_1_TO_5, **params).fit(X, y).predict([[0], [1]])

    assert fit_predict(1).tolist() == [1, 1]  # 14/100 is not significantly below 1/6
    assert fit_predict(1, select_loss=cbc.LogLoss()).tolist() == [0, 1]
    assert fit_predict(20).tolist() == [0, 1]


def test_node_at_threshold_is_shown_as_unflagged():
    X, y = np.zeros((60, 1)), np.arange(60) < 10
    model = cbc.TreeClassifier(costs=COSTS_1_TO_5).fit(X, y)
    assert model.to_text().endswith("p = 0.167 -> pass")


def test_root_at_threshold_has_all_negative_trivial_rule():
    X = np.repeat([[0], [1]], [1500, 300], axis=0)
    y = np.repeat([1, 0, 1, 0], [225, 1275, 75, 225])  # 1 in 6 overall
    model = cbc.TreeClassifier(costs=COSTS_1_TO_5).fit(X, y)
    assert model.predict([[0], [1]]).tolist() == [0, 1]


def test_tied_subtrees_select_smallest():
    X, y = np.repeat([[0], [1]], 50, axis=0), np.repeat([1, 0, 1, 0], [1, 49, 20, 30])
    model = cbc.TreeClassifier(
        select_loss=PRUNING_LOSSES[-1], prune_loss=cbc.LogLoss(), shrinkage=100
    )
    path = model.fit(X, y).pruning_path_
    np.testing.assert_allclose(path[["leaves", "cv_loss"]], [[1, 0.21], [2, 0.21]])
    assert model.n_leaves_ == 1


def test_auc_selection_subsamples_long_pruning_path(draw_sample):
    X, y = draw_sample(0, n=6000)
    tree_params = {"min_samples_split": 2, "min_samples_leaf": 1, "shrinkage": 0}
    model = cbc.TreeClassifier(select_loss=cbc.RankingLoss(), **tree_params).fit(X, y)
    full_path = cbc.TreeClassifier(cv=None, **tree_params).fit(X, y).pruning_path_
    evaluated_path = model.pruning_path_
    assert len(evaluated_path) <= 200 < len(full_path)
    assert set(evaluated_path["leaves"]) >= {*full_path["leaves"][:10], full_path["leaves"].max()}
    assert model.n_leaves_ == evaluated_path["leaves"][evaluated_path["cv_loss"].idxmin()]
