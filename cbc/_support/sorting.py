"""Sorting inside kernels. numba's own argsort allocates memory, and takes seconds to compile."""

from cbc._support.compiling import kernel_in_place
from cbc._support.types import Floats, Ints


@kernel_in_place
def sort_indices(key: Floats, order: Ints) -> None:
    """Sort ``order`` in place by increasing ``key``. Shellsort is fast on nearly sorted input."""
    gap = 1
    while len(order) > 256 and gap * 16 < len(order):
        gap = gap * 9 // 4 + 2
    while gap:
        for k in range(gap, len(order)):
            index, position = order[k], k
            while position >= gap and key[order[position - gap]] > key[index]:
                order[position] = order[position - gap]
                position -= gap
            order[position] = index
        gap = max(1, gap * 4 // 9) if gap > 1 else 0


@kernel_in_place
def argsort_into(key: Floats, order: Ints) -> None:
    """Write the indices that sort ``key`` in increasing order into ``order``."""
    if len(order) > 512:
        for k in range(len(order)):
            order[k] = k
        sort_indices(key, order)
        return
    # Rank sort: counting the smaller keys vectorises, so it is faster than a branching sort.
    for k in range(len(order)):
        rank, current_key, remaining_keys = 0, key[k], key[k : len(order)]
        for j in range(k):
            rank += key[j] <= current_key
        for j in range(len(remaining_keys)):
            rank += remaining_keys[j] < current_key
        order[rank] = k
