"""Convex-hull filtering of candidate cuts. Without it, growing a tree takes three times as long.

A cut is the point (negatives, positives) of the class weights on its left. Every proper loss has
a concave impurity, so the best cut is a vertex of the points' convex hull.
"""

from cbc._support.compiling import kernel_inline, unsigned
from cbc._support.types import Ints
from cbc.tree.value_groups import CumulativeCounts


@kernel_inline
def _compute_orientation(
    groups: CumulativeCounts, previous_cut: int, current_cut: int, next_cut: int
) -> float:
    """Return the cross product of the edges at ``current_cut``: positive if counterclockwise."""
    x, y = groups.negatives, groups.positives
    return (x[current_cut] - x[previous_cut]) * (y[next_cut] - y[current_cut]) - (
        y[current_cut] - y[previous_cut]
    ) * (x[next_cut] - x[current_cut])


@kernel_inline
def _filter_chain(groups: CumulativeCounts, chain: Ints, sign: float) -> int:
    """Filter ``chain`` by orientation, and return its new length.

    Each pass keeps the points whose orientation has the same sign as ``sign``. Passes repeat until
    a pass removes less than a fifth of the points.
    """
    chain_length = len(chain)
    while chain_length > 3:
        kept_count, previous_cut, current_cut = unsigned(1), chain[0], chain[1]
        for k in range(2, chain_length):
            next_cut = chain[unsigned(k)]
            chain[kept_count] = current_cut
            # Branchless, because the processor cannot predict the condition.
            kept_count += unsigned(
                sign * _compute_orientation(groups, previous_cut, current_cut, next_cut) > 0
            )
            previous_cut, current_cut = current_cut, next_cut
        chain[kept_count] = current_cut
        previous_size, chain_length = chain_length, len(chain[:kept_count]) + 1
        if 5 * chain_length > 4 * previous_size:
            break
    return chain_length


@kernel_inline
def find_convex_hull(groups: CumulativeCounts, first: int, last: int) -> int:
    """Write a superset of the hull's vertices into ``groups.candidates``, and return its size.

    The hull is that of the cuts from ``first`` to ``last``, inclusive.
    """
    if first > last:
        return 0
    lower_chain, upper_chain = groups.candidates, groups.candidates[len(groups.candidates) // 2 :]
    lower_chain[0] = upper_chain[0] = first
    lower_count = upper_count = one = unsigned(1)
    for k in range(first + 1, last):
        cut = unsigned(k)
        orientation = _compute_orientation(groups, cut - one, cut, cut + one)
        lower_chain[lower_count] = upper_chain[upper_count] = cut
        lower_count, upper_count = (
            lower_count + unsigned(orientation > 0),
            upper_count + unsigned(orientation < 0),
        )
    lower_chain[lower_count] = upper_chain[upper_count] = last
    candidate_count = _filter_chain(groups, lower_chain[: lower_count + one], 1)
    for cut in upper_chain[1 : _filter_chain(groups, upper_chain[: upper_count + one], -1) - 1]:
        lower_chain[candidate_count] = cut
        candidate_count += 1
    return candidate_count
