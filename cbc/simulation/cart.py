"""The CART study of section 4.1."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cbc._support.parameters import check_count, check_number
from cbc._support.rounding import exceeds_threshold
from cbc._support.types import Floats
from cbc.losses import (
    AlteredPriorsLoss,
    BrierLoss,
    CostLoss,
    CostRange,
    LogLoss,
    Loss,
    ProperLoss,
)
from cbc.selection import Selection
from cbc.simulation.metrics import (
    BETA,
    COSTS,
    ZERO_ONE_LOSS,
    compute_decision_metrics,
    count_errors,
    get_decision_metric_names,
    normalize_costs,
    validate_costs,
)
from cbc.simulation.results import attach_study_metadata, find_altered_labels
from cbc.simulation.runner import SIZES, Replication, make_label_frame, run_replications
from cbc.simulation.scenarios import SCENARIOS, Scenario
from cbc.tree.grower import GrowthParams, grow_tree
from cbc.tree.pruning import PruningPath
from cbc.tree.selection import prune_trees, select_subtree
from cbc.tree.sorted_samples import sort_columns

type Splitting = Mapping[str, tuple[Loss, Loss]]
type Pruning = Mapping[str, Loss]


def make_criteria(
    costs: CostLoss, beta: ProperLoss
) -> tuple[frozendict[str, tuple[Loss, Loss]], frozendict[str, Loss]]:
    """Return the default ``splitting`` and ``pruning`` arguments of `cart_study`."""
    splitting: Splitting = {
        "log": (LogLoss(), ZERO_ONE_LOSS),
        "brier": (BrierLoss(), ZERO_ONE_LOSS),
        "brier_cost": (AlteredPriorsLoss(BrierLoss(), **normalize_costs(costs)), costs),
        "beta": (beta, beta),
    }
    pruning: Pruning = {"error": ZERO_ONE_LOSS, "cost": costs, "brier": BrierLoss(), "beta": beta}
    return frozendict(splitting), frozendict(pruning)


CART_SPLITTING, CART_PRUNING = make_criteria(COSTS, BETA)


def _check_criteria(splitting: Splitting, pruning: Pruning) -> None:
    if not (isinstance(splitting, Mapping) and isinstance(pruning, Mapping)):
        raise ValueError(
            "splitting and pruning must be dicts that map labels to losses; "
            f"got {type(splitting).__name__} and {type(pruning).__name__}."
        )
    for label, pair in splitting.items():
        is_pair = isinstance(pair, Sequence) and len(pair) == 2
        if not (is_pair and all(isinstance(loss, Loss) and loss.is_proper for loss in pair)):
            raise ValueError(
                f"splitting[{label!r}] must be a pair of proper losses, one for the splits and "
                f"one for the cost-complexity sequence; got {pair!r}."
            )
    for label, loss in pruning.items():
        if not isinstance(loss, Loss):
            raise ValueError(f"pruning[{label!r}] must be a loss; got {loss!r}.")


def compute_subtree_metrics(
    path: PruningPath,
    penalties: Floats,
    subtree_indices: Sequence[int],
    node_proportions: Floats,
    costs: CostLoss,
) -> Floats:
    """Return the decision metrics of the given subtrees, of shape (n_metrics, n_subtrees).

    ``subtree_indices`` index ``penalties``. ``node_proportions``, of shape (2, n_nodes), is the
    proportion of all test samples in each class and node.
    """
    leaf_start, leaf_stop = path.get_leaf_ranges(penalties)
    is_leaf = np.less_equal.outer(leaf_start, subtree_indices) & np.greater.outer(
        leaf_stop, subtree_indices
    )
    probabilities = path.tree.compute_probabilities(0)
    errors = (
        count_errors(exceeds_threshold(probabilities, cost.threshold), *node_proportions) @ is_leaf
        for cost in (ZERO_ONE_LOSS, costs)
    )
    return compute_decision_metrics(costs, *errors)


def _run_replication(
    replication: Replication,
    splitting: Splitting,
    pruning: Pruning,
    costs: CostLoss,
    min_node_sizes: tuple[int, int],
    min_cp: float,
) -> Iterator[float]:
    """Yield the test metrics for each combination of splitting loss and pruning loss."""
    train, test, folds = replication.to_datasets()
    sorted_columns, held_out = sort_columns(train), [train.select_rows(fold.test) for fold in folds]
    selections = [Selection.from_folds(loss, train, folds) for loss in pruning.values()]
    for split_loss, sequence_loss in splitting.values():
        growth_params = GrowthParams.from_loss(split_loss, *min_node_sizes, None, False)
        trees = [
            grow_tree(train, sorted_columns, rows, growth_params)
            for rows in (None, *(fold.train for fold in folds))
        ]
        candidates = path, penalties, _ = prune_trees(
            trees, held_out, sequence_loss, min_cp, np.inf
        )
        subtree_indices = [
            index for index, _, _ in map(partial(select_subtree, candidates), selections)
        ]
        # Test samples only need to traverse the largest selected subtree.
        is_split = path.effective_alpha > penalties[max(subtree_indices)]
        counts = path.tree._replace(left=path.tree.left * is_split).count_classes_per_node(test)
        yield from compute_subtree_metrics(
            path, penalties, subtree_indices, counts / len(test.weight), costs
        ).T.ravel()


def cart_study(
    replications: int = 500,
    seed: int = 2014,
    n_jobs: int | None = None,
    *,
    sizes: Sequence[int] = SIZES,
    scenarios: Mapping[Any, Scenario] = SCENARIOS,
    costs: CostLoss | CostRange = COSTS,
    beta: ProperLoss | None = None,
    splitting: Splitting | None = None,
    pruning: Pruning | None = None,
    min_samples_split: int = 20,
    min_samples_leaf: int = 7,
    least_cp: float = 0.01,
    progress: bool = True,
) -> pd.DataFrame:
    """Reproduce Tables 1-8: trees for each combination of four splitting and four pruning losses.

    Parameters
    ----------
    replications : int, default=500
        Number of training sets to draw for each scenario and size.
    seed : int, default=2014
        Random seed. For a given seed, scenario and size, all studies draw the same data.
    n_jobs : int, optional
        Number of parallel jobs, as in joblib. It does not affect the results.
    sizes : sequence of int, default=(100, 200)
        Training set sizes.
    scenarios : mapping, default=SCENARIOS
        Maps names to objects with a method ``sample(n, rng)``. By default, the paper's two.
    costs : CostLoss or CostRange, default=COSTS
        Costs that define the decision threshold and the metric names. A range is replaced by its
        mean costs.
    beta : BetaLoss or CostRange, optional
        Loss for the label ``"beta"``. By default, ``costs`` if that is a range, and otherwise
        Beta(1, cost ratio), which is Beta(1, 10) for the paper's costs.
    splitting : mapping, optional
        Maps each ``fit_loss`` label to a pair of proper losses. The first selects the splits, and
        the second generates the cost-complexity sequence. By default, `CART_SPLITTING` with
        ``costs`` and ``beta`` substituted. An explicit mapping, such as
        ``CART_SPLITTING | {"own": (loss, loss)}``, is used unchanged.
    pruning : mapping, optional
        Maps each ``select_loss`` label to the cross-validated loss that selects the subtree. By
        default, `CART_PRUNING` with the same substitution.
    min_samples_split : int, default=20
        Minimum number of samples required to split a node. The default is rpart's.
    min_samples_leaf : int, default=7
        Minimum number of samples in a leaf. The default is rpart's.
    least_cp : float, default=0.01
        Minimum complexity parameter: the penalty per leaf, as a proportion of the risk of the
        root. The default is rpart's.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    DataFrame of shape (n_results, 7)
        One row per value, with the columns
        ``scenario, n, replication, fit_loss, select_loss, metric, value``.

    Examples
    --------
    >>> cart_study(replications=2, progress=False).shape
    (512, 7)
    """
    check_number("least_cp", least_cp, 0, 1, include_low=True)
    check_count("min_samples_split", min_samples_split, 2)
    check_count("min_samples_leaf", min_samples_leaf)
    (costs, beta), node_sizes = validate_costs(costs, beta), (min_samples_split, min_samples_leaf)
    default_splitting, default_pruning = make_criteria(costs, beta)
    splitting = default_splitting if splitting is None else splitting
    pruning = default_pruning if pruning is None else pruning
    _check_criteria(splitting, pruning)
    cells = list(product(splitting, pruning, get_decision_metric_names(costs)))
    results = run_replications(
        partial(
            _run_replication,
            splitting=splitting,
            pruning=pruning,
            costs=costs,
            min_node_sizes=node_sizes,
            min_cp=least_cp,
        ),
        make_label_frame(cells, ["fit_loss", "select_loss", "metric"]),
        scenarios,
        sizes,
        replications,
        seed,
        n_jobs,
        progress,
    )
    has_paper_settings = (costs, beta, node_sizes, least_cp) == (COSTS, BETA, (20, 7), 0.01)
    return attach_study_metadata(
        results,
        "cart",
        scenarios,
        fit_loss=find_altered_labels(splitting, CART_SPLITTING if has_paper_settings else {}),
        select_loss=find_altered_labels(pruning, CART_PRUNING),
    )
