"""A node's samples, grouped by one feature's value and ordered so that a split is a prefix."""

from typing import NamedTuple

import numpy as np

from cbc._support.compiling import kernel_in_place, kernel_inline, unsigned
from cbc._support.sorting import argsort_into
from cbc._support.types import Floats, Ints
from cbc.tree.nodes import Tree
from cbc.tree.sorted_samples import MISSING_RANK, SortedSamples, get_label, get_rank, get_row

# The orders of groups. BY_VALUE puts missing values last.
BY_VALUE, MISSING_FIRST, BY_POSITIVE_RATE = range(3)


class CumulativeCounts(NamedTuple):
    """Cumulative sums over groups: element k is the left child's total for a cut after group k."""

    negatives: Floats
    positives: Floats
    counts: Floats  # of samples, regardless of their weights
    order: Ints  # after `reorder_groups`: each group's index in BY_VALUE order
    buffer: Floats
    candidates: Ints  # the cuts that `find_convex_hull` retains

    @classmethod
    def allocate(cls, row_count: int) -> CumulativeCounts:
        """Allocate uninitialised arrays for nodes of up to ``row_count`` rows."""
        negatives, positives, counts, buffer = np.empty((4, row_count + 1))
        order, cuts = np.empty(row_count + 1, np.int64), np.empty(2 * row_count + 2, np.uint32)
        return cls(negatives, positives, counts, order, buffer, cuts)


@kernel_inline
def get_candidate_orders(samples: SortedSamples, node: int, feature: int) -> range:
    """Return the group orders in which to search for a split of ``node`` on ``feature``.

    Levels are sorted by their proportion of positives. Missing numeric values are tried at each end
    of the order.
    """
    if samples.level_counts[feature]:
        return range(BY_POSITIVE_RATE, BY_POSITIVE_RATE + 1)
    has_missing = get_rank(samples.entries[feature, samples.stop[node] - 1]) == MISSING_RANK
    return range(BY_VALUE, 1 + (MISSING_FIRST if has_missing else BY_VALUE))


@kernel_inline
def group_by_value(
    samples: SortedSamples, node: int, feature: int, groups: CumulativeCounts
) -> int:
    """Write the totals after each run of equal values into ``groups``. Return the run count."""
    entries = samples.entries[feature, samples.start[node] : samples.stop[node]]
    group, rank, is_weighted = unsigned(0), get_rank(entries[0]), len(samples.weight) > 0
    # Long runs are counted eight entries at a time.
    has_long_runs = 16 * (get_rank(entries[-1]) - rank) < len(entries)
    k, positive_count, negatives, positives, sample_count = 0, 0, 0.0, 0.0, 0.0
    while k < len(entries):
        entry = entries[unsigned(k)]
        group += unsigned(get_rank(entry) != rank)
        rank = get_rank(entry)
        if is_weighted:
            positives += samples.weight[get_row(entry)] * get_label(entry)
            negatives += samples.weight[get_row(entry)] * (1 - get_label(entry))
            sample_count += samples.counts[get_row(entry)]
        else:
            positive_count += get_label(entry)
            while (
                has_long_runs
                and k + 8 < len(entries)
                and get_rank(entries[unsigned(k + 8)]) == rank
            ):
                for offset in range(1, 9):
                    positive_count += get_label(entries[unsigned(k + offset)])
                k += 8
            positives, sample_count = float(positive_count), float(k + 1)
            negatives = sample_count - positives
        groups.negatives[group], groups.positives[group] = negatives, positives
        groups.counts[group] = sample_count
        k += 1
    return int(group) + 1


@kernel_inline
def _get_group_total(cumulative_sums: Floats, group: int) -> float:
    return cumulative_sums[group] - (cumulative_sums[group - 1] if group else 0.0)


@kernel_in_place
def reorder_groups(groups: CumulativeCounts, group_count: int, order: int) -> None:
    """Permute ``groups`` from `BY_VALUE` order into ``order``."""
    positive_rate = reordered_sums = groups.buffer  # the two uses do not overlap
    for group in range(group_count):
        positives = _get_group_total(groups.positives, group)
        positive_rate[group] = (
            positives / (_get_group_total(groups.negatives, group) + positives)
            if positives > 0
            else 0.0
        )
        groups.order[group] = group - 1 if group else group_count - 1
    if order == BY_POSITIVE_RATE:
        argsort_into(positive_rate, groups.order[:group_count])
    for cumulative_sums in (groups.negatives, groups.positives, groups.counts):
        for k in range(group_count):
            reordered_sums[k] = _get_group_total(cumulative_sums, groups.order[k]) + (
                reordered_sums[k - 1] if k else 0.0
            )
        for k in range(group_count):
            cumulative_sums[k] = reordered_sums[k]


@kernel_in_place
def record_split(
    tree: Tree,
    samples: SortedSamples,
    groups: CumulativeCounts,
    node: int,
    feature: int,
    order: int,
    cut: int,
) -> None:
    """Write the split of ``node`` into ``tree``, and set ``samples.goes_left`` for its rows."""
    group_count, position = group_by_value(samples, node, feature, groups), groups.buffer
    if order != BY_VALUE:
        reorder_groups(groups, group_count, order)
    for k in range(group_count):
        position[k if order == BY_VALUE else groups.order[k]] = k
    # Values that are absent from this node in training go to the child with more weight.
    left_weight = groups.negatives[cut] + groups.positives[cut]
    majority_left = 2 * left_weight >= (tree.negatives[node] + tree.positives[node]) * (1 - 1e-12)
    tree.feature[node], tree.categorical[node] = feature, order == BY_POSITIVE_RATE
    tree.majority_left[node] = tree.missing_left[node] = majority_left
    entries, group = samples.entries[feature, samples.start[node] : samples.stop[node]], unsigned(0)
    rank, last_left = get_rank(entries[0]), 0
    for k, entry in enumerate(entries):
        is_new_group = k == 0 or get_rank(entry) != rank
        group += unsigned(get_rank(entry) != rank)
        rank, goes_left = get_rank(entry), position[group] <= cut
        samples.goes_left[get_row(entry)] = goes_left
        if rank == MISSING_RANK:
            tree.missing_left[node] = goes_left
        elif order == BY_POSITIVE_RATE:
            if is_new_group and goes_left != majority_left:
                tree.minority_levels[tree.level_stop[node]] = rank
                tree.level_stop[node] += 1
        elif goes_left:
            last_left = k
    tree.below_row[node] = get_row(entries[last_left])
    tree.above_row[node] = get_row(entries[last_left + 1])
