"""Execution of independently seeded replications on any joblib backend."""

import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from cbc._support.parameters import check_count
from cbc._support.progress import open_progress_bar
from cbc._support.records import Dataset, view_read_only
from cbc._support.targets import check_both_classes, validate_targets
from cbc._support.threads import run_tasks
from cbc._support.types import Floats, Ints, Label, TableLike
from cbc.selection.folds import Fold, make_folds_from_ids
from cbc.simulation.scenarios import Scenario

SIZES = (100, 200)
TEST_SIZE = 5000
_N_FOLDS = 5
_BATCH_SIZE = 10  # replications per parallel task


class Replication(NamedTuple):
    """The data of one replication, shared by all methods."""

    train: tuple[Floats | pd.DataFrame, Ints]  # (X, y)
    test: tuple[Floats | pd.DataFrame, Ints]
    rng: np.random.Generator

    @classmethod
    def from_seed(
        cls, name: Label, scenario: Scenario, n: int, seed: int, test_size: int, index: int
    ) -> Replication:
        """Draw replication ``index`` with ``n`` training samples; it is the same in every study."""
        rng = np.random.default_rng([seed, zlib.crc32(str(name).encode()), n, index])
        return cls(scenario.sample(n, rng), scenario.sample(test_size, rng), rng)

    def to_datasets(self) -> tuple[Dataset, Dataset, list[Fold]]:
        """Return the encoded training and test sets, and the paper's five unstratified folds."""
        (X_train, y_train), (X_test, y_test) = self.train, self.test
        folds = make_folds_from_ids(self.rng.permutation(len(y_train)) % _N_FOLDS, _N_FOLDS)
        X_encoded, level_counts = _encode_features(X_train, X_test)
        train, test = (
            Dataset(
                view_read_only(X),
                level_counts,
                validate_targets(y, X=X).positive,
                *np.ones((2, len(X))),
            )
            for X, y in zip(np.split(X_encoded, [len(X_train)]), (y_train, y_test))
        )
        check_both_classes(train.y, train.weight, f" in a sample of {len(train.weight)}")
        return train, test, folds


ReplicationFunction = Callable[[Replication], Iterable[float]]


def _encode_features(*tables: TableLike) -> tuple[Floats, Ints]:
    """Concatenate and ordinal-encode ``tables``; return the array and each column's level count."""
    frames = [pd.DataFrame(X if isinstance(X, pd.DataFrame) else np.asarray(X)) for X in tables]
    table = pd.concat(frames).infer_objects()
    level_counts = np.zeros(table.shape[1], dtype=np.int64)
    for j in np.flatnonzero([dtype.kind not in "biuf" for dtype in table.dtypes]):
        codes, levels = pd.factorize(table.iloc[:, j])
        table.isetitem(j, np.where(codes < 0, np.nan, codes))
        level_counts[j] = len(levels)
    X_encoded = np.ascontiguousarray(table.to_numpy(np.float64, na_value=np.nan))
    if np.isinf(X_encoded).any():
        raise ValueError("A scenario's features must be finite or NaN; got an infinite value.")
    return X_encoded, level_counts


def make_label_frame(rows: Iterable[Sequence[Hashable]], columns: list[str]) -> pd.DataFrame:
    """Return a frame of labels. A column that contains None keeps the object dtype."""
    frame = pd.DataFrame(list(rows), columns=columns, dtype=object)
    return frame.apply(lambda labels: labels if labels.hasnans else labels.infer_objects())


def _run_batch(
    run_replication: ReplicationFunction,
    draw_replication: Callable[[int], Replication],
    indices: range,
    context: str,
    method_labels: list[Hashable],
) -> Floats:
    """Run the replications ``indices``; return their values, of shape (n_replications, n_cells).

    ``context`` and ``method_labels``, which has one label per cell, are used in error messages.
    """
    values: list[float] = []
    for index in indices:
        try:
            for value in run_replication(draw_replication(index)):
                values.append(value)
        except Exception as error:
            # The failing method is that of the first cell without a value.
            method = method_labels[len(values) % len(method_labels)]
            _add_context(error, f"{context}, method {method!r}, replication {index}")
            raise
    return np.reshape(values, (len(indices), len(method_labels)))


def _add_context(error: Exception, context: str) -> None:
    """Append ``context`` to the message of ``error``, or else add it as an exception note."""
    if [type(argument) for argument in error.args] == [str]:
        error.args = (f"{error.args[0]} (In {context}.)",)
    if context not in str(error):
        error.add_note(f"In {context}.")


def run_replications[Name: Hashable](
    run_replication: ReplicationFunction,
    cells: pd.DataFrame,
    scenarios: Mapping[Name, Scenario],
    sizes: Sequence[int],
    replications: int,
    seed: int,
    n_jobs: int | None,
    progress: bool,
    test_size: int = TEST_SIZE,
) -> pd.DataFrame:
    """Run a study, and return one row per scenario, size, replication and cell.

    A cell is a combination of method and metric labels. ``run_replication`` must yield one value
    per row of ``cells``, whose first column identifies the method in error messages.
    """
    check_count("replications", replications)
    check_count("seed", seed, 0)
    if not (isinstance(scenarios, Mapping) and len(scenarios) and len(sizes) and len(cells)):
        raise ValueError(
            "A study needs a non-empty dict of scenarios and at least one size, method and metric; "
            f"got scenarios={scenarios!r:.60}, sizes={sizes} and {len(cells)} method-metric pairs."
        )
    for n in sizes:
        check_count("Each of sizes", n, 2 * _N_FOLDS)
    if len(set(sizes)) < len(sizes):
        raise ValueError(
            f"sizes must be unique, because equal sizes draw the same data; got {sizes}."
        )
    indices, method_labels = range(replications), cells.iloc[:, 0].tolist()
    tasks = (
        partial(
            _run_batch,
            run_replication,
            partial(Replication.from_seed, name, scenarios[name], n, seed, test_size),
            indices[start : start + _BATCH_SIZE],
            f"scenario {name!r}, n={n}",
            method_labels,
        )
        for name, n, start in product(scenarios, sizes, indices[::_BATCH_SIZE])
    )
    runs = make_label_frame(product(scenarios, sizes, indices), ["scenario", "n", "replication"])
    batches = []
    with open_progress_bar(progress, "Replications", len(runs)) as update_progress:
        for batch in run_tasks(tasks, n_jobs):
            batches.append(batch)
            update_progress(len(batch))
    return runs.merge(cells, how="cross").assign(value=np.concatenate(batches).ravel())
