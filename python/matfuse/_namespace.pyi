# Written by scripts/describe_operations.py. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Sequence

from matfuse._arguments import Array, DTypeLike, Ints
from matfuse._operation import Operation

_OPERATIONS: dict[str, Operation[...]]

@Operation
def zeros(shape: Ints, dtype: DTypeLike | None = None) -> Array:
    """Without a dtype, it takes the float type of the operand that it meets."""
@Operation
def ones(shape: Ints, dtype: DTypeLike | None = None) -> Array:
    """Without a dtype, it takes the float type of the operand that it meets."""
@Operation
def empty(shape: Ints, dtype: DTypeLike | None = None) -> Array:
    """The same as `zeros`, which costs no more."""
@Operation
def full(shape: Ints, fill_value: Array, dtype: DTypeLike | None = None) -> Array:
    """`fill_value` everywhere."""
@Operation
def zeros_like(x: Array, /, dtype: DTypeLike | None = None) -> Array:
    """Zeros of `x`'s shape and dtype."""
@Operation
def ones_like(x: Array, /, dtype: DTypeLike | None = None) -> Array:
    """Ones of `x`'s shape and dtype."""
@Operation
def empty_like(x: Array, /, dtype: DTypeLike | None = None) -> Array:
    """The same as `zeros_like`."""
@Operation
def full_like(x: Array, /, fill_value: Array, dtype: DTypeLike | None = None) -> Array:
    """`fill_value` in `x`'s shape and dtype."""
@Operation
def eye(n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: DTypeLike | None = None) -> Array:
    """Ones on diagonal `k`. Without a dtype, it takes the float type of the operand it meets."""
@Operation
def arange(start: float, /, stop: float | None = None, step: float = 1, dtype: DTypeLike | None = None) -> Array:
    """Evenly spaced numbers, with a given step."""
@Operation
def linspace(start: Array, stop: Array, /, num: int = 50, endpoint: bool = True, *, dtype: DTypeLike | None = None) -> Array:
    """`num` evenly spaced numbers. If the ends are arrays, these lie along a new first axis."""
@Operation
def meshgrid(*arrays: Array, indexing: str = "xy") -> Array:
    """Each vector of coordinates, repeated along the axes of the others."""
@Operation
def diag(x: Array, /, k: int = 0) -> Array:
    """A matrix with the vector `x` on diagonal `k`, or that diagonal of the matrix `x`."""
@Operation
def tril(x: Array, /, k: int = 0) -> Array:
    """Zero above diagonal `k`. Those zeros add no term to a product, even against Inf or NaN."""
@Operation
def triu(x: Array, /, k: int = 0) -> Array:
    """Zero below diagonal `k`. Those zeros add no term to a product, even against Inf or NaN."""
@Operation
def conj(x: Array, /) -> Array:
    """The complex conjugate."""
@Operation
def angle(x: Array, /, deg: bool = False) -> Array:
    """The argument, from -pi to pi, or in degrees."""
@Operation
def make_complex(re: Array, im: Array, /) -> Array:
    """`re + 1j * im`, but with the infinities and the signs of zeros as they are given."""
@Operation
def add(x1: Array, x2: Array, /) -> Array:
    """Element-wise `add`, with NumPy's broadcasting and promotion."""
@Operation
def subtract(x1: Array, x2: Array, /) -> Array:
    """Element-wise `subtract`, with NumPy's broadcasting and promotion."""
@Operation
def multiply(x1: Array, x2: Array, /) -> Array:
    """Element-wise `multiply`, with NumPy's broadcasting and promotion."""
@Operation
def divide(x1: Array, x2: Array, /) -> Array:
    """Element-wise `divide`, with NumPy's broadcasting and promotion."""
@Operation
def floor_divide(x1: Array, x2: Array, /) -> Array:
    """Element-wise `floor_divide`, with NumPy's broadcasting and promotion."""
@Operation
def remainder(x1: Array, x2: Array, /) -> Array:
    """Element-wise `remainder`, with NumPy's broadcasting and promotion."""
@Operation
def fmod(x1: Array, x2: Array, /) -> Array:
    """Element-wise `fmod`, with NumPy's broadcasting and promotion."""
@Operation
def pow(x1: Array, x2: Array, /) -> Array:
    """Element-wise `pow`, with NumPy's broadcasting and promotion."""
@Operation
def maximum(x1: Array, x2: Array, /) -> Array:
    """Element-wise `maximum`, with NumPy's broadcasting and promotion."""
@Operation
def minimum(x1: Array, x2: Array, /) -> Array:
    """Element-wise `minimum`, with NumPy's broadcasting and promotion."""
@Operation
def equal(x1: Array, x2: Array, /) -> Array:
    """Element-wise `equal`, with NumPy's broadcasting and promotion."""
@Operation
def not_equal(x1: Array, x2: Array, /) -> Array:
    """Element-wise `not_equal`, with NumPy's broadcasting and promotion."""
@Operation
def less(x1: Array, x2: Array, /) -> Array:
    """Element-wise `less`, with NumPy's broadcasting and promotion."""
@Operation
def less_equal(x1: Array, x2: Array, /) -> Array:
    """Element-wise `less_equal`, with NumPy's broadcasting and promotion."""
@Operation
def greater(x1: Array, x2: Array, /) -> Array:
    """Element-wise `greater`, with NumPy's broadcasting and promotion."""
@Operation
def greater_equal(x1: Array, x2: Array, /) -> Array:
    """Element-wise `greater_equal`, with NumPy's broadcasting and promotion."""
@Operation
def logical_and(x1: Array, x2: Array, /) -> Array:
    """Element-wise `logical_and`, with NumPy's broadcasting and promotion."""
@Operation
def logical_or(x1: Array, x2: Array, /) -> Array:
    """Element-wise `logical_or`, with NumPy's broadcasting and promotion."""
@Operation
def logical_xor(x1: Array, x2: Array, /) -> Array:
    """Element-wise `logical_xor`, with NumPy's broadcasting and promotion."""
@Operation
def logical_not(x: Array, /) -> Array:
    """Element-wise `logical_not`, with NumPy's broadcasting and promotion."""
@Operation
def bitwise_and(x1: Array, x2: Array, /) -> Array:
    """Element-wise `bitwise_and`, with NumPy's broadcasting and promotion."""
@Operation
def bitwise_or(x1: Array, x2: Array, /) -> Array:
    """Element-wise `bitwise_or`, with NumPy's broadcasting and promotion."""
@Operation
def bitwise_xor(x1: Array, x2: Array, /) -> Array:
    """Element-wise `bitwise_xor`, with NumPy's broadcasting and promotion."""
@Operation
def bitwise_invert(x: Array, /) -> Array:
    """Element-wise `bitwise_invert`, with NumPy's broadcasting and promotion."""
@Operation
def bitwise_left_shift(x1: Array, x2: Array, /) -> Array:
    """Element-wise `bitwise_left_shift`, with NumPy's broadcasting and promotion."""
@Operation
def bitwise_right_shift(x1: Array, x2: Array, /) -> Array:
    """Element-wise `bitwise_right_shift`, with NumPy's broadcasting and promotion."""
@Operation
def negative(x: Array, /) -> Array:
    """Element-wise `negative`, with NumPy's broadcasting and promotion."""
@Operation
def abs(x: Array, /) -> Array:
    """Element-wise `abs`, with NumPy's broadcasting and promotion."""
@Operation
def square(x: Array, /) -> Array:
    """Element-wise `square`, with NumPy's broadcasting and promotion."""
@Operation
def sign(x: Array, /) -> Array:
    """Element-wise `sign`, with NumPy's broadcasting and promotion."""
@Operation
def floor(x: Array, /) -> Array:
    """Element-wise `floor`, with NumPy's broadcasting and promotion."""
@Operation
def ceil(x: Array, /) -> Array:
    """Element-wise `ceil`, with NumPy's broadcasting and promotion."""
@Operation
def trunc(x: Array, /) -> Array:
    """Element-wise `trunc`, with NumPy's broadcasting and promotion."""
@Operation
def rint(x: Array, /) -> Array:
    """Element-wise `rint`, with NumPy's broadcasting and promotion."""
@Operation
def copysign(x1: Array, x2: Array, /) -> Array:
    """Element-wise `copysign`, with NumPy's broadcasting and promotion."""
@Operation
def signbit(x: Array, /) -> Array:
    """Element-wise `signbit`, with NumPy's broadcasting and promotion."""
@Operation
def nextafter(x1: Array, x2: Array, /) -> Array:
    """Element-wise `nextafter`, with NumPy's broadcasting and promotion."""
@Operation
def isnan(x: Array, /) -> Array:
    """Element-wise `isnan`, with NumPy's broadcasting and promotion."""
@Operation
def isinf(x: Array, /) -> Array:
    """Element-wise `isinf`, with NumPy's broadcasting and promotion."""
@Operation
def isfinite(x: Array, /) -> Array:
    """Element-wise `isfinite`, with NumPy's broadcasting and promotion."""
@Operation
def sqrt(x: Array, /) -> Array:
    """Element-wise `sqrt`, with NumPy's broadcasting and promotion."""
@Operation
def exp(x: Array, /) -> Array:
    """Element-wise `exp`, with NumPy's broadcasting and promotion."""
@Operation
def expm1(x: Array, /) -> Array:
    """Element-wise `expm1`, with NumPy's broadcasting and promotion."""
@Operation
def log(x: Array, /) -> Array:
    """Element-wise `log`, with NumPy's broadcasting and promotion."""
@Operation
def log1p(x: Array, /) -> Array:
    """Element-wise `log1p`, with NumPy's broadcasting and promotion."""
@Operation
def tanh(x: Array, /) -> Array:
    """Element-wise `tanh`, with NumPy's broadcasting and promotion."""
@Operation
def sin(x: Array, /) -> Array:
    """Element-wise `sin`, with NumPy's broadcasting and promotion."""
@Operation
def cos(x: Array, /) -> Array:
    """Element-wise `cos`, with NumPy's broadcasting and promotion."""
@Operation
def tan(x: Array, /) -> Array:
    """Element-wise `tan`, with NumPy's broadcasting and promotion."""
@Operation
def asin(x: Array, /) -> Array:
    """Element-wise `asin`, with NumPy's broadcasting and promotion."""
@Operation
def acos(x: Array, /) -> Array:
    """Element-wise `acos`, with NumPy's broadcasting and promotion."""
@Operation
def atan(x: Array, /) -> Array:
    """Element-wise `atan`, with NumPy's broadcasting and promotion."""
@Operation
def sinh(x: Array, /) -> Array:
    """Element-wise `sinh`, with NumPy's broadcasting and promotion."""
@Operation
def cosh(x: Array, /) -> Array:
    """Element-wise `cosh`, with NumPy's broadcasting and promotion."""
@Operation
def asinh(x: Array, /) -> Array:
    """Element-wise `asinh`, with NumPy's broadcasting and promotion."""
@Operation
def acosh(x: Array, /) -> Array:
    """Element-wise `acosh`, with NumPy's broadcasting and promotion."""
@Operation
def atanh(x: Array, /) -> Array:
    """Element-wise `atanh`, with NumPy's broadcasting and promotion."""
@Operation
def exp2(x: Array, /) -> Array:
    """Element-wise `exp2`, with NumPy's broadcasting and promotion."""
@Operation
def log2(x: Array, /) -> Array:
    """Element-wise `log2`, with NumPy's broadcasting and promotion."""
@Operation
def log10(x: Array, /) -> Array:
    """Element-wise `log10`, with NumPy's broadcasting and promotion."""
@Operation
def cbrt(x: Array, /) -> Array:
    """Element-wise `cbrt`, with NumPy's broadcasting and promotion."""
@Operation
def erf(x: Array, /) -> Array:
    """Element-wise `erf`, with NumPy's broadcasting and promotion."""
@Operation
def erfc(x: Array, /) -> Array:
    """Element-wise `erfc`, with NumPy's broadcasting and promotion."""
@Operation
def ndtri(x: Array, /) -> Array:
    """Element-wise `ndtri`, with NumPy's broadcasting and promotion."""
@Operation
def atan2(x1: Array, x2: Array, /) -> Array:
    """Element-wise `atan2`, with NumPy's broadcasting and promotion."""
@Operation
def hypot(x1: Array, x2: Array, /) -> Array:
    """Element-wise `hypot`, with NumPy's broadcasting and promotion."""
@Operation
def threefry(x1: Array, x2: Array, /) -> Array:
    """Element-wise `threefry`, with NumPy's broadcasting and promotion."""
@Operation
def where(condition: Array, x1: Array, x2: Array, /) -> Array:
    """`x1` where `condition` holds, and `x2` elsewhere."""
@Operation
def clip(x: Array, /, min: Array | None = None, max: Array | None = None) -> Array:
    """`x` limited to the bounds that are given."""
@Operation
def isclose(a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`. Equal infinities are close."""
@Operation
def positive(x: Array, /) -> Array:
    """`+x`"""
@Operation
def reciprocal(x: Array, /) -> Array:
    """`1 / x`, for floats."""
@Operation
def round(x: Array, /, decimals: int = 0) -> Array:
    """The nearest number with so many decimals. A half goes to the even neighbour."""
@Operation
def fmax(x1: Array, x2: Array, /) -> Array:
    """The larger. A NaN loses to a number."""
@Operation
def fmin(x1: Array, x2: Array, /) -> Array:
    """The smaller. A NaN loses to a number."""
@Operation
def heaviside(x1: Array, x2: Array, /) -> Array:
    """0 where `x1` is negative, 1 where it is positive, and `x2` at zero."""
@Operation
def logaddexp(x1: Array, x2: Array, /) -> Array:
    """`log(exp(x1) + exp(x2))`, without overflow."""
@Operation
def logaddexp2(x1: Array, x2: Array, /) -> Array:
    """`log2(2**x1 + 2**x2)`, without overflow."""
@Operation
def deg2rad(x: Array, /) -> Array:
    """Degrees as radians."""
@Operation
def rad2deg(x: Array, /) -> Array:
    """Radians as degrees."""
@Operation
def sinc(x: Array, /) -> Array:
    """`sin(pi * x) / (pi * x)`, and 1 at zero."""
@Operation
def expit(x: Array, /) -> Array:
    """The logistic sigmoid, `1 / (1 + exp(-x))`."""
@Operation
def logit(x: Array, /) -> Array:
    """`log(x / (1 - x))`"""
@Operation
def nan_to_num(x: Array, /, *, nan: Array = 0.0, posinf: Array | None = None, neginf: Array | None = None) -> Array:
    """`x` with NaN and the infinities replaced: those by the largest numbers, unless given."""
@Operation
def concat(arrays: Sequence[Array], /, axis: int | None = 0) -> Array:
    """The arrays joined along an axis that they have; with None, flattened first."""
@Operation
def stack(arrays: Sequence[Array], /, axis: int = 0) -> Array:
    """The arrays joined along a new axis."""
@Operation
def vstack(arrays: Sequence[Array], /) -> Array:
    """The arrays one below the other. A vector is a row."""
@Operation
def hstack(arrays: Sequence[Array], /) -> Array:
    """The arrays side by side, or vectors end to end."""
@Operation
def column_stack(arrays: Sequence[Array], /) -> Array:
    """The arrays side by side. A vector is a column."""
@Operation
def dstack(arrays: Sequence[Array], /) -> Array:
    """The arrays one behind the other, along a third axis."""
@Operation
def append(x: Array, /, values: Array, axis: int | None = None) -> Array:
    """`concat` of two arrays."""
@Operation
def pad(x: Array, /, pad_width: Ints | Sequence[Ints], mode: str = "constant", constant_values: Array = 0, *, end_values: Array = 0) -> Array:
    """`x` with a border: one width, (before, after), or such a pair for each axis.

    The values come in the same three forms."""
@Operation
def roll(x: Array, /, shift: Ints, axis: Ints | None = None) -> Array:
    """`x` shifted, with what leaves one end entering at the other."""
@Operation
def tile(x: Array, /, reps: Ints) -> Array:
    """The whole of `x`, so many times along each axis."""
@Operation
def take_along_axis(x: Array, indices: Array, /, axis: int | None = -1) -> Array:
    """From each line along an axis, the elements that the same line of `indices` names."""
@Operation
def select(condlist: Sequence[Array], choicelist: Sequence[Array], default: Array = 0) -> Array:
    """The choice of the first condition that holds, or else `default`."""
@Operation
def gather(x: Array, /, *indices: Array) -> Array:
    """`x[i, j, ...]`, for arrays of indices that broadcast together."""
@Operation
def sort(x: Array, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Array:
    """The values in order along an axis. It is always stable, NaN is greatest, and zeros tie."""
@Operation
def argsort(x: Array, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Array:
    """Where along the axis each value of `sort` comes from."""
@Operation
def partition(x: Array, /, kth: Array, axis: int = -1) -> Array:
    """Each position in `kth` holds what `sort` would put there, and nothing before it is greater."""
@Operation
def searchsorted(x1: Array, x2: Array, /, side: str = "left", sorter: Array | None = None) -> Array:
    """Where each of `x2` would go in the ascending vector `x1`: ahead of its equals, or after."""
@Operation
def isin(x1: Array, x2: Array, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` equals any of `x2`."""
@Operation
def digitize(x: Array, /, bins: Array, right: bool = False) -> Array:
    """The number of the interval that holds each value. `bins` may ascend or descend."""
@Operation
def median(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The middle value, or the mean of the two middle ones."""
@Operation
def quantile(x: Array, /, q: Array, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The value at each share `q` of the way through the sorted ones, interpolated linearly."""
@Operation
def percentile(x: Array, /, q: Array, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`quantile` of `q / 100`."""
@Operation
def nanmedian(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`median`, with NaN left out."""
@Operation
def nanquantile(x: Array, /, q: Array, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`quantile`, with NaN left out."""
@Operation
def nanpercentile(x: Array, /, q: Array, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`percentile`, with NaN left out."""
@Operation
def add_at(x: Array, indices: Array, values: Array, /, axis: int | None = None, *, mode: str = "raise") -> Array:
    """A copy of `x`, with `values` added where `take` would read, as often as an index occurs."""
@Operation
def combine_at(function: str, x: Array, indices: Array, values: Array, /, axis: int | None = None, *, mode: str = "raise") -> Array:
    """`add_at` with "multiply", "maximum", "minimum", "bitwise_and", "bitwise_or" or
    "bitwise_xor"."""
@Operation
def process_matrices(a: Array, b: Array, c: Array, num_iterations: int) -> Array:
    """`a = (a @ b + c) ** 2`, repeated."""
@Operation
def chain_product(a: Array, b: Array, c: Array, d: Array) -> Array:
    """`(a + b.T) @ c @ d.T`. It is exact for integers, which widen to at least int32."""
@Operation
def gram(a: Array) -> Array:
    """`a.T @ a`: both triangles, exactly symmetric."""
@Operation
def triangular_reduce(matrix: Array, i: Array, f: Array, d: Array) -> Array:
    """`r[y, p]`, the sum over q > p of `f[y, q] * i[q] * d[q-1] * matrix[q, p]`.

    `matrix` is N by N, `i` has N elements, `f` is Y by N and `d` has N-1. Nothing else is read:
    not the diagonal or upper triangle, `i[0]` or `f[:, 0]`."""
@Operation
def matrices_close(a: Array, b: Array, atol: Array = 1e-4, rtol: Array = 0) -> Array:
    """For each pair in two stacks of matrices, whether all its elements pass `numpy.isclose`."""
@Operation
def exclusive_scan(x: Array) -> Array:
    """`[0, x[0], x[0] + x[1], ...]`, with `x`'s length and dtype."""
@Operation
def column_sweep(f: Array, sweeps: int = 100) -> Array:
    """`f[i, j] = (f[i-1, j] + f[i, j]) + f[i+1, j]`, for i from 1 to n-2 in order, repeated.

    The first and last rows and column 0 stay as they are."""
@Operation
def stencil6(x: Array, weight: Array = 0.8) -> Array:
    """`weight` times the sum of the six face neighbours in a 3-D grid, and 0 on the boundary."""
@Operation
def matmul(a: Array, b: Array) -> Array:
    """`a @ b`, for vectors, matrices and batches."""
@Operation
def einsum(subscripts: str, /, *operands: Array, optimize: bool = False) -> Array:
    """A sum of products in Einstein's notation, as products of two operands at a time.

    They go in the order written, or with `optimize` the cheapest first. A chain of matrices
    is then ordered as any other is."""
@Operation
def tensordot(x1: Array, x2: Array, /, axes: Ints | Sequence[Ints] = 2) -> Array:
    """The sum over so many last axes of `x1` and first of `x2`, or over a pair of lists of axes."""
@Operation
def dot(a: Array, b: Array) -> Array:
    """The sum over the last axis of `a` and the last but one of `b`."""
@Operation
def inner(a: Array, b: Array, /) -> Array:
    """The sum over the last axis of each."""
@Operation
def vdot(a: Array, b: Array, /) -> Array:
    """The dot product of the flattened arrays."""
@Operation
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The dot products of the vectors along an axis."""
@Operation
def outer(a: Array, b: Array) -> Array:
    """Each element of `a` times each of `b`, as a matrix."""
@Operation
def kron(a: Array, b: Array) -> Array:
    """The Kronecker product: a block for each element of `a`."""
@Operation
def cross(a: Array, b: Array, /, *, axis: int = -1) -> Array:
    """The cross products of the vectors of 3 along an axis."""
@Operation
def trace(x: Array, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None) -> Array:
    """The sum along the diagonal of two axes."""
@Operation
def sum(x: Array, /, axis: Ints | None = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """The sum. Small integers widen to 64 bits, as NumPy's do."""
@Operation
def prod(x: Array, /, axis: Ints | None = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """The product. Small integers widen to 64 bits, as NumPy's do."""
@Operation
def mean(x: Array, /, axis: Ints | None = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """The mean. That of integers is float64."""
@Operation
def var(x: Array, /, axis: Ints | None = None, *, correction: float = 0, keepdims: bool = False, ddof: float = 0) -> Array:
    """The variance, with the count less `correction`, or `ddof`, as the divisor."""
@Operation
def std(x: Array, /, axis: Ints | None = None, *, correction: float = 0, keepdims: bool = False, ddof: float = 0) -> Array:
    """The standard deviation, with the count less `correction`, or `ddof`, as the divisor."""
@Operation
def max(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one."""
@Operation
def min(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one."""
@Operation
def argmax(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first largest element, or of the first NaN."""
@Operation
def argmin(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first smallest element, or of the first NaN."""
@Operation
def all(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Whether every element is nonzero."""
@Operation
def any(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Whether some element is nonzero."""
@Operation
def allclose(a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False) -> Array:
    """Whether every pair of elements passes `isclose`."""
@Operation
def count_nonzero(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
@Operation
def cumulative_sum(x: Array, /, axis: int | None = None, dtype: DTypeLike | None = None, *, include_initial: bool = False) -> Array:
    """Running sums along an axis, after a leading 0 if `include_initial`."""
@Operation
def cumulative_prod(x: Array, /, axis: int | None = None, dtype: DTypeLike | None = None, *, include_initial: bool = False) -> Array:
    """Running products along an axis, after a leading 1 if `include_initial`."""
@Operation
def cumsum(x: Array, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Running sums. With no axis, `x` is flattened first."""
@Operation
def cumprod(x: Array, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Running products. With no axis, `x` is flattened first."""
@Operation
def diff(x: Array, /, n: int = 1, axis: int = -1, prepend: Array | None = None, append: Array | None = None) -> Array:
    """The differences of neighbours along an axis, taken `n` times."""
@Operation
def gradient(f: Array, /, *spacings: Array, axis: Ints | None = None, edge_order: int = 1) -> Array:
    """Central differences: an array for one axis, and a tuple for several.

    A spacing is a number, or the coordinates along its axis."""
@Operation
def trapezoid(y: Array, x: Array | None = None, dx: Array = 1.0, axis: int = -1) -> Array:
    """The integral by the trapezoidal rule, over the points `x` or steps of `dx`."""
@Operation
def convolve(a: Array, v: Array, mode: str = "full") -> Array:
    """The convolution of two vectors, as direct sums."""
@Operation
def correlate(a: Array, v: Array, mode: str = "valid") -> Array:
    """The cross-correlation of two vectors, as direct sums."""
@Operation
def interp(x: Array, xp: Array, fp: Array, left: Array | None = None, right: Array | None = None) -> Array:
    """Linear interpolation at `x`, in float64, between the values `fp` at ascending points `xp`."""
@Operation
def polyval(p: Array, x: Array) -> Array:
    """The polynomial with the coefficients `p`, the highest first, by Horner's rule."""
@Operation
def average(x: Array, /, axis: Ints | None = None, weights: Array | None = None, *, keepdims: bool = False) -> Array:
    """The weighted mean. The weights have `x`'s shape, or that of `axis`."""
@Operation
def ptp(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The largest less the smallest."""
@Operation
def cov(x: Array, /, y: Array | None = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Array:
    """The covariances of the rows, or unless `rowvar` of the columns, in float64."""
@Operation
def corrcoef(x: Array, /, y: Array | None = None, rowvar: bool = True) -> Array:
    """Pearson's correlations of the rows, or unless `rowvar` of the columns, in float64."""
@Operation
def logsumexp(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`log(sum(exp(x)))`, without overflow."""
@Operation
def softmax(x: Array, /, axis: Ints | None = None) -> Array:
    """`exp(x) / sum(exp(x))`, without overflow."""
@Operation
def log_softmax(x: Array, /, axis: Ints | None = None) -> Array:
    """`x - logsumexp(x)`"""
@Operation
def nansum(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`sum`, leaving out NaN."""
@Operation
def nanprod(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`prod`, leaving out NaN."""
@Operation
def nanmean(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`mean`, leaving out NaN."""
@Operation
def nanvar(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False, ddof: float = 0) -> Array:
    """`var`, leaving out NaN."""
@Operation
def nanstd(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False, ddof: float = 0) -> Array:
    """`std`, leaving out NaN."""
@Operation
def nanmax(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`max`, leaving out NaN."""
@Operation
def nanmin(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """`min`, leaving out NaN."""
@Operation
def nanargmax(x: Array, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """`argmax`, leaving out NaN. It is an error if nothing is left."""
@Operation
def nanargmin(x: Array, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """`argmin`, leaving out NaN. It is an error if nothing is left."""
@Operation
def nancumsum(x: Array, /, axis: int | None = None) -> Array:
    """`cumsum`, with NaN as 0."""
@Operation
def nancumprod(x: Array, /, axis: int | None = None) -> Array:
    """`cumprod`, with NaN as 1."""
@Operation
def permute_dims(x: Array, /, axes: Ints | None = None) -> Array:
    """`x` with its axes in the order given, or reversed."""
@Operation
def matrix_transpose(x: Array, /) -> Array:
    """`x` with its last two axes swapped."""
@Operation
def moveaxis(x: Array, /, source: Ints, destination: Ints) -> Array:
    """`x` with some axes in new places, and the others in their order."""
@Operation
def swapaxes(x: Array, /, axis1: int, axis2: int) -> Array:
    """`x` with two axes swapped."""
@Operation
def expand_dims(x: Array, /, axis: Ints = 0) -> Array:
    """`x` with new axes of size 1, at these places in the result."""
@Operation
def squeeze(x: Array, /, axis: Ints | None = None) -> Array:
    """`x` without some of its axes of size 1, or without all."""
@Operation
def flip(x: Array, /, axis: Ints | None = None) -> Array:
    """`x` reversed along some axes, or along all."""
@Operation
def unstack(x: Array, /, *, axis: int = 0) -> Array:
    """The layers along an axis, as a tuple."""
@Operation
def broadcast_to(x: Array, /, shape: Ints) -> Array:
    """`x` repeated along new axes, and along those of size 1."""
@Operation
def diagonal(x: Array, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The diagonal of two axes, as the last axis."""
