"""What the planner makes of products: their order, their structure and the parts that are read."""

import functools
import itertools
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matfuse as mf

N = 60
SQUARE = (N, N)
DENSE = 2 * N**3  # flops
MATVEC = 2 * N**2


def integers(*shapes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(-9, 10, shape) for shape in shapes]


def product_flops(fn, *shapes, dtype="int64", **options):
    specs = [mf.ArraySpec(shape, dtype) for shape in shapes]
    plan = mf.fuse(fn, **options).explain(*specs, target="cpu")
    return sum(step.flops for step in plan.steps if step.kind == "matmul")


def checked_flops(fn, *shapes, **options):
    """The flops of the products in `fn`, which must give NumPy's result."""
    arrays = integers(*shapes)
    np.testing.assert_equal(mf.fuse(fn, **options)(*arrays), fn(*arrays))
    return product_flops(fn, *shapes, **options)


def notes(fn, *shapes):
    return "\n".join(mf.fuse(fn, device="cpu").explain(*integers(*shapes)).notes)


def chain(*factors):
    return functools.reduce(operator.matmul, factors)


def least_flops(sizes):
    @functools.cache
    def least(i, j):
        costs = (
            least(i, k) + least(k, j) + 2 * sizes[i] * sizes[k] * sizes[j] for k in range(i + 1, j)
        )
        return min(costs, default=0)

    return least(0, len(sizes) - 1)


# Order


@pytest.mark.parametrize("length", [3, 4, 5, 8, 13, 40])
def test_a_chain_gets_its_cheapest_order(length):
    sizes = np.random.default_rng(length).integers(1, 40, length + 1).tolist()
    assert checked_flops(chain, *itertools.pairwise(sizes)) == least_flops(sizes)


@pytest.mark.parametrize(
    "fn",
    [
        lambda a, b, v: a @ b @ v,
        lambda a, b, v: v @ (a @ b),
        lambda a, b, v: (a @ b).T @ v,
        lambda a, b, v: (3 * (a @ b.T)).T @ v,
        lambda a, b, v: -(a @ b) * v[0] @ v,
        lambda a, b, v: a.T @ a @ v,
    ],
)
def test_a_vector_goes_first(fn):
    assert checked_flops(fn, SQUARE, SQUARE, (N,)) == 2 * MATVEC


def test_a_loop_of_small_matrices_keeps_its_order_and_stays_on_the_chip():
    fn = mf.fuse(lambda k, h, p: mf.iterate(50, lambda p: p - (p @ k) @ h @ p, p))
    shapes = (12, 2), (2, 12), (2000, 12, 12)
    plan = fn.explain(*map(mf.ArraySpec, shapes), target="sm_90")
    assert [step.kind for step in plan.steps] == ["items"]


def test_reorder_false_keeps_the_written_order():
    assert checked_flops(chain, SQUARE, SQUARE, (N,), reorder=False) == DENSE + MATVEC


def test_a_tie_keeps_the_written_order():
    assert not notes(mf.chain_product, *[SQUARE] * 4)
    assert not notes(lambda a, b, c: a @ (b @ c), *[SQUARE] * 3)


def test_a_note_gives_the_order_and_its_cost():
    assert notes(chain, SQUARE, SQUARE, (N, 2)) == (
        "60x60 @ 60x60 @ 60x2 is reordered as A @ (B @ C): about 28.8 k flops instead of 446 k"
    )


def test_reordering_stops_at_a_change_of_dtype():
    a, b, v = integers(SQUARE, SQUARE, N)
    a, b = a.astype(np.int8), b.astype(np.int8)
    assert_array_equal(mf.fuse(chain)(a, b, v), a @ b @ v, strict=True)


def test_a_shared_product_is_computed_once():
    fn = lambda a, b, c, d: (a @ b @ c, a @ b @ d)
    assert checked_flops(fn, *[SQUARE] * 4) == 3 * DENSE
    fn = lambda a, b, v: (a @ b, a @ b @ v)
    assert checked_flops(fn, SQUARE, SQUARE, (N,)) == DENSE + MATVEC


def test_a_shared_product_is_dropped_if_its_readers_gain():
    fn = lambda a, b, v, w: (a @ b @ v, (a @ b).T @ w)
    assert checked_flops(fn, SQUARE, SQUARE, (N,), (N,)) == 4 * MATVEC
    fn = lambda a, v: (a @ a) @ (a @ a) @ ((a @ a) @ (a @ a)) @ v
    assert checked_flops(fn, SQUARE, (N,)) == 8 * MATVEC


def test_a_thin_product_is_used_by_its_factors_even_if_it_is_needed():
    fn = lambda u, w, x: (u @ w, u @ w @ x)
    assert checked_flops(fn, (N, 1), (1, N), SQUARE) == 3 * MATVEC


def test_fixed_matrices_are_multiplied_once_for_a_batch():
    assert checked_flops(chain, (5, N, N), SQUARE, SQUARE) == 6 * DENSE


def test_structure_counts_in_the_order():
    # Dense, these would be ties.
    fn = lambda a, b, c: np.tril(a) @ (np.tril(b) @ c)
    assert checked_flops(fn, *[SQUARE] * 3) == N * (N + 1) * (N + 2) // 3 + N * N * (N + 1)
    assert checked_flops(lambda a, b: b @ a.T @ a, SQUARE, SQUARE) == N * N * (N + 1) + DENSE
    fn = lambda a, v, b, x: a @ np.diag(v) @ b @ x
    assert checked_flops(fn, SQUARE, (N,), SQUARE, (N,)) == 2 * MATVEC


@pytest.mark.parametrize(
    ("count", "until", "expected"),
    [
        (1000, None, DENSE + 1000 * MATVEC),
        (3, None, 6 * MATVEC),
        (1000, lambda x: x[0] == 0, 2000 * MATVEC),  # it may end at once
    ],
)
def test_a_loop_gets_the_product_of_its_fixed_factors_if_that_pays(count, until, expected):
    fn = lambda x, a, b: mf.iterate(count, lambda x: x @ a @ b, x, until=until)
    assert product_flops(fn, (N,), SQUARE, SQUARE) == expected


def test_a_fixed_product_stays_out_of_a_loop():
    fn = lambda x, a, b: mf.iterate(1000, lambda x: a @ b @ x, x)
    assert product_flops(fn, (N,), SQUARE, SQUARE) == DENSE + 1000 * MATVEC


def test_a_very_long_chain():
    """As one call, since so long a loop in Python would run in pieces."""
    fn = lambda a, b, v: mf.linalg.multi_dot([a, b] * 2500 + [v])
    a, b, v = integers((3, 3), (3, 3), (3,))
    np.testing.assert_equal(mf.fuse(fn)(a, b, v), chain(*[a, b] * 2500, v))
    assert product_flops(fn, (3, 3), (3, 3), (3,)) == 5000 * 2 * 3**2


# Symmetry


@pytest.mark.parametrize(
    "fn",
    [
        lambda a: a.T @ a,
        lambda a: a @ a.T,
        lambda a: (a * a + 1).T @ (a * a + 1),
        lambda a: abs(a.T) @ abs(a),
        lambda a: a[::-1].T @ a[::-1],
        lambda a: 3 * a.T @ a,
        lambda a: a[None].mT @ a[None],
    ],
)
def test_a_symmetric_product_is_half_the_work(fn):
    assert checked_flops(fn, SQUARE) == N * N * (N + 1)


@pytest.mark.parametrize(
    "fn", [lambda a: a @ a, lambda a: a[::-1].T @ a, lambda a: (a + 1).T @ (a + 2)]
)
def test_look_alikes_are_not_symmetric(fn):
    assert checked_flops(fn, SQUARE) == DENSE


@pytest.mark.parametrize(
    "fn",
    [
        lambda a: (a * 1e-25).T @ a,
        lambda a: (a.T / a.max()) @ (a * 1e-25),
    ],
)
def test_scalar_factors_still_keep_products_in_range(backend, fn):
    a = np.full((64, 64), 1e25, np.float32)
    assert_allclose(backend.numpy(mf.fuse(fn)(backend.array(a))), fn(a), rtol=1e-5)


def test_a_reordered_chain_is_scaled_as_it_goes():
    def fn(a, v):
        power = a
        for divisor in [6400] * 30:  # a loop over a range would be rolled, and so keep its order
            power = power @ a / divisor
        return power @ v

    a, v = np.full((64, 64), 100, np.float32), np.ones(64, np.float32)
    assert mf.fuse(fn).explain(a, v).flops < 64**3 * 2
    assert_allclose(mf.fuse(fn)(a, v), fn(a, v), rtol=1e-5)


def test_symmetry_is_exact(backend):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(3, 200, 9)).astype("f4"), rng.normal(size=(9, 150)).astype("f4")
    fn = lambda a, b: (a @ b).mT @ (a @ b)
    result = backend.numpy(mf.fuse(fn)(backend.array(a), backend.array(b)))
    assert_array_equal(result, result.mT)
    assert_allclose(result, fn(a.astype(float), b.astype(float)), atol=1e-2)


# Bands


@pytest.mark.parametrize(
    "fn",
    [
        lambda a, b: np.tril(a) @ b,
        lambda a, b: a @ np.triu(b),
        lambda a, b: np.tril(a).T @ b,
        lambda a, b: a @ (-2 * np.tril(b)),
        lambda a, b: np.tril(a.astype(np.int8)) @ b,
    ],
)
def test_a_triangular_product_is_half_the_work(fn):
    assert checked_flops(fn, SQUARE, SQUARE, reorder=False) == N * N * (N + 1)


@pytest.mark.parametrize("k", [-3, 0, 2])
def test_a_diagonal_factor_is_a_scaling(k):
    fn = lambda v, b: (np.diag(v, k) @ b, b @ np.diag(v, k), np.diag(v, k) @ np.tril(b))
    assert checked_flops(fn, (N - abs(k),), SQUARE) == 0


def masked_product(a, in_a, b, in_b):
    with np.errstate(invalid="ignore"):
        return np.where(in_a[:, :, None] & in_b, a[:, :, None] * b, 0).sum(1)


MASKS = [
    lambda x: x,
    np.tril,
    lambda x: np.triu(x, 2),
    lambda x: np.tril(x, -20),
    lambda x: np.triu(np.tril(x, 1), 1),
    lambda x: np.triu(np.tril(x, 1), -2),
    lambda x: np.tril(x.T, -1).T,
]


@pytest.mark.parametrize(
    "part", [lambda x: x, lambda x: x[2], lambda x: x[5:0:-2, 1:4], lambda x: np.diagonal(x, 1)]
)
def test_the_zeros_of_a_band_add_no_term(part):
    a, b = (x.astype(float) for x in integers((7, 9), (9, 6)))
    a[2, 5] = a[5, 1] = b[1, 3] = b[7, 2] = np.inf
    for left, right in itertools.product(MASKS, MASKS):
        result = mf.fuse(lambda a, b, f=left, g=right: part(f(a) @ g(b)))(a, b)
        expected = masked_product(a, left(np.ones_like(a)) > 0, b, right(np.ones_like(b)) > 0)
        assert_array_equal(result, part(expected))


def test_other_zeros_are_terms():
    b = np.array([[1, 2], [np.inf, 4]])
    fn = mf.fuse(lambda b: (mf.eye(2) @ b, mf.pad(b[:1, :1], (0, 1)) @ b))
    assert [np.isnan(result[0, 0]) for result in fn(b)] == [True, True]


# Parts


@pytest.mark.parametrize(
    ("fn", "elements"),
    [
        (lambda a, b: (a @ b)[3], N),
        (lambda a, b: (a @ b)[::-7, 5:8].T, 27),
        (lambda a, b: (a @ b)[2, 3] * a, 1),
        (lambda a, b: abs(a @ b + a)[:4], 4 * N),
        (lambda a, b: (a @ b)[0] + (a @ b)[:, 0], 2 * N),
        (lambda a, b: (a @ b @ a)[:2], 4 * N),
        (lambda a, b: np.diagonal(a @ b), 0),  # a reduction
        (lambda a, b: np.diagonal(a @ b @ a, -1), (N - 1) * N),
        (lambda a, b: (a @ b, (a @ b)[0], np.diagonal(a @ b)), N * N),
        (lambda a, b: (a @ b)[1:] - (a @ b)[:-1], N * N),
        (lambda a, b: np.pad((a @ b)[:1], 1).sum() + (a @ b).sum(), N * N),
    ],
)
def test_only_what_is_read_is_computed(fn, elements):
    assert checked_flops(fn, SQUARE, SQUARE, reorder=False) == 2 * N * elements


# All together


def random_matrix(rng, rows, columns, depth, made):
    """A function of a stack of matrices. Earlier ones come back now and then."""
    if (rows, columns) in made and rng.random() < 0.3:
        return made[rows, columns]
    inner, k, leaf = int(rng.choice([1, 2, 5, 8])), int(rng.integers(-2, 3)), int(rng.integers(3))
    kinds = ["product"] * 7 + ["T", "scale", "tril", "triu", "slice", "flip", "add", "gram", "diag"]
    kind = rng.choice(kinds) if depth > 0 else "leaf"
    below = lambda rows, columns: random_matrix(rng, rows, columns, depth - 1, made)
    if kind == "product":
        f, g = below(rows, inner), below(inner, columns)
        fn = lambda x: f(x) @ g(x)
    elif kind == "T":
        f = below(columns, rows)
        fn = lambda x: f(x).mT
    elif kind == "slice" and max(rows, columns) < 9:
        f = below(2 * rows, columns + 2)
        fn = lambda x: f(x)[..., ::2, 1:-1] if k else f(x)[..., 1 : rows + 1, 2:]
    elif kind == "gram" and rows == columns:
        f = below(inner, rows)
        fn = lambda x: f(x).mT @ f(x)
    elif kind == "diag" and rows == columns > abs(k):
        f = below(rows, rows)
        fn = lambda x: np.diag(np.diagonal(f(x), k, -2, -1).reshape(-1, rows - abs(k))[-1], k)
    elif kind in ("scale", "tril", "triu", "flip", "add"):
        f = below(rows, columns)
        fn = {
            "scale": lambda x: f(x) * x[0, 0, 0] if k else -f(x),
            "tril": lambda x: np.tril(f(x), k),
            "triu": lambda x: np.triu(f(x), k),
            "flip": lambda x: f(x)[..., ::-1, ::-1],
            "add": lambda x: f(x) + k,
        }[kind]
    else:
        fn = lambda x: x[leaf if k < 2 else slice(None), :rows, :columns]
    made[rows, columns] = fn
    return fn


@pytest.mark.parametrize("seed", range(20))
def test_random_expressions_keep_their_values(seed):
    rng = np.random.default_rng(seed)
    (x,) = integers((3, 16, 16), seed=seed)
    for _ in range(15):
        made = {}
        sizes = rng.choice([1, 2, 5, 8], (2, 2)).tolist()
        parts = [random_matrix(rng, rows, columns, 4, made) for rows, columns in sizes]
        fn = lambda x, parts=parts: tuple(part(x) for part in parts)
        np.testing.assert_equal(mf.fuse(fn)(x), fn(x))


@pytest.mark.parametrize("seed", range(10))
def test_random_expressions_keep_their_values_as_floats(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(-2, 3, (3, 16, 16)).astype(float)  # small enough for every order to be exact
    for _ in range(15):
        fn = random_matrix(rng, *rng.choice([1, 2, 5, 8], 2).tolist(), 4, {})
        assert_array_equal(mf.fuse(fn)(x), fn(x))


@pytest.mark.parametrize(
    ("fn", "flops"),
    [
        (lambda a, b: np.ones_like(a) @ b, MATVEC),
        (lambda a, b: a @ (2 * np.broadcast_to(b[:, :1], SQUARE) + 1), MATVEC),
        (lambda a, b: np.broadcast_to(a[0], SQUARE) @ b @ a, 2 * MATVEC),
        (lambda a, b: np.broadcast_to(a[0], SQUARE) @ np.broadcast_to(b[:, :1], SQUARE), 2 * N),
        (lambda a, b: np.broadcast_to(a[:, :1], SQUARE) @ b, DENSE),
        (lambda a, b: (np.broadcast_to(a[0], SQUARE) + b) @ b, DENSE),
    ],
)
def test_rows_and_columns_that_repeat_are_computed_once(fn, flops):
    assert checked_flops(fn, SQUARE, SQUARE) == flops
