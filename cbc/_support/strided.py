"""One numba type for C- and Fortran-ordered matrices, so that a kernel compiles once for both."""

from typing import NamedTuple

from cbc._support.compiling import kernel_inline, unsigned
from cbc._support.types import Floats


class StridedMatrix(NamedTuple):
    """A read-only view of a matrix. The strides count elements, not bytes."""

    flat: Floats
    row_stride: int
    column_stride: int

    @classmethod
    def from_array(cls, values: Floats) -> StridedMatrix:
        """Return a view of the 2-D array ``values``, which is copied only if not contiguous."""
        is_fortran = values.flags.fnc
        flat = values.ravel("F" if is_fortran else "C")
        flat.flags.writeable = False
        return cls(flat, 1, len(values)) if is_fortran else cls(flat, values.shape[1], 1)


@kernel_inline
def get_value(matrix: StridedMatrix, row: int, column: int) -> float:
    """Return the element of ``matrix`` at ``row`` and ``column``."""
    row_offset = unsigned(row) * unsigned(matrix.row_stride)
    return matrix.flat[row_offset + unsigned(column) * unsigned(matrix.column_stride)]
