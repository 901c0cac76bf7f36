"""The matrix product, and the ready-made pipelines. Each takes `out=` and the options of `fuse`."""

from matfuse import _core
from matfuse._arguments import Array, integer
from matfuse._elementwise import tolerance
from matfuse._operation import Operation
from matfuse._values.operations import make
from matfuse._values.value import as_node


@Operation
def matmul(a: Array, b: Array) -> Array:
    """`a @ b`, for vectors, matrices and batches."""
    return make(_core.matmul, as_node(a), as_node(b))


@Operation
def process_matrices(a: Array, b: Array, c: Array, num_iterations: int) -> Array:
    """`a = (a @ b + c) ** 2`, repeated."""
    count = integer("process_matrices: num_iterations", num_iterations)
    return make(_core.process_matrices, as_node(a), as_node(b), as_node(c), count)


@Operation
def chain_product(a: Array, b: Array, c: Array, d: Array) -> Array:
    """`(a + b.T) @ c @ d.T`. It is exact for integers, which widen to at least int32."""
    return make(_core.chain_product, as_node(a), as_node(b), as_node(c), as_node(d))


@Operation
def gram(a: Array) -> Array:
    """`a.T @ a`: both triangles, exactly symmetric."""
    return make(_core.gram, as_node(a))


@Operation
def triangular_reduce(matrix: Array, i: Array, f: Array, d: Array) -> Array:
    """`r[y, p]`, the sum over q > p of `f[y, q] * i[q] * d[q-1] * matrix[q, p]`.

    `matrix` is N by N, `i` has N elements, `f` is Y by N and `d` has N-1. Nothing else is read:
    not the diagonal or upper triangle, `i[0]` or `f[:, 0]`.
    """
    return make(_core.triangular_reduce, as_node(matrix), as_node(i), as_node(f), as_node(d))


@Operation
def matrices_close(a: Array, b: Array, atol: float = 1e-4, rtol: float = 0) -> Array:
    """For each pair in two stacks of matrices, whether all its elements pass `numpy.isclose`."""
    return make(_core.matrices_close, as_node(a), as_node(b), tolerance(atol), tolerance(rtol))


@Operation
def exclusive_scan(x: Array) -> Array:
    """`[0, x[0], x[0] + x[1], ...]`, with `x`'s length and dtype."""
    return make(_core.exclusive_scan, as_node(x))


@Operation
def column_sweep(f: Array, sweeps: int = 100) -> Array:
    """`f[i, j] = (f[i-1, j] + f[i, j]) + f[i+1, j]`, for i from 1 to n-2 in order, repeated.

    The first and last rows and column 0 stay as they are.
    """
    return make(_core.column_sweep, as_node(f), integer("column_sweep: sweeps", sweeps))


@Operation
def stencil6(x: Array, weight: float = 0.8) -> Array:
    """`weight` times the sum of the six face neighbours in a 3-D grid, and 0 on the boundary."""
    return make(_core.stencil6, as_node(x), as_node(weight))
