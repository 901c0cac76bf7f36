"""The program's expression language, against Python and NumPy."""

import numpy as np
import pytest

import matfuse as mf
from program import assert_same, evaluate, run, saved

RANDOM = np.random.default_rng(0)
ARRAYS = {
    "A": RANDOM.random((4, 4)),
    "B": RANDOM.random((4, 4)),
    "v": RANDOM.random(4, "float32"),
    "K": RANDOM.integers(1, 4, (4, 4), "int32"),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("inputs"), **ARRAYS)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    "expression",
    [
        "(A + B.T) @ A @ B.mT",
        "-A ** 2 ** -B - -A / B * A @ B",
        "K | K ^ 3 & K << 1 + K % 2 >> 1",
        "(~K // 2 != -2) | (A <= B) & (+A > 0.5)",
        "v * (1 / 3) + 2 ** -1 - 7 // -2 + -7 % 3 + 1_0.5e-1 + .5",
        "A[1, ::-1] + A[..., 0] + A[None, -1, :][0] + A[1:3,].sum()",
        "A[[2, 0]] + A[K[0]][:2]",
        "A[: A.shape[0] // 2].reshape(2, 2, -1).transpose(2, 0, 1).ravel() * A.ndim / A.size",
        "(A - A.mean(axis=0)) / A.std(1, keepdims=True, ddof=1) + var(B, correction=1)",
        "K.sum(axis=(0, 1)) + prod(K[0]) + K.max() - K.min(0) + argmax(A, 1) + A.argmin()",
        "all(A > 0.1, axis=0) ^ any(B > 0.9, 1) ^ isclose(A, B, atol=0.3)[0]",
        "where(isnan(A) | isfinite(B), tanh(A), inf) + np.sin(pi * A) + maximum(A, B)",
        "clip(A, max=0.5) + A.clip(0.2, 0.4) + K.astype(float32) + K.astype('uint8')",
        "tril(A, -1) + triu(B, k=1) + diag(v) + eye(4, k=1) + diagonal(A) + flip(A, 0)",
        "concat([zeros((1, 4)), ones((1, 4), dtype=A.dtype), full((2, 4), 2.5)]) + zeros_like(A)",
        "stack((A, B), axis=1) + broadcast_to(v, (2, 4)) + arange(4) + arange(1, 9, 2)",
        "pad(A, ((1, 0), (0, 1)), mode='wrap')[1:, 1:] + pad(B, 1, constant_values=2)[:4, :4]",
        "roll(A, 1, axis=0) + take(B, [3, 2, 1, 0], axis=1) + permute_dims(A, (1, 0))",
        "A.cumsum(1) + cumulative_prod(B, axis=0) + cumulative_sum(v, include_initial=True)[:4]",
        "matmul([[1, 2.5]], [A[0], v])",
        "dot(A, v) + A.trace() + np.linalg.norm(A, axis=0) + linalg.matrix_norm(B, ord=inf)",
        "einsum('ij,kj,k', A, B, v) + tensordot(A, B, ((0,), (1,))) + tensordot(A, B, (1, 0))",
        "A[K[0], K[1]] + A[[0, 1, 2, 3], 1] + take_along_axis(A, K, 1) + arcsin(A) + unstack(A)[1]",
        "linalg.norm(A, 'fro') + cov(A, rowvar=False) + gradient(A)[0] + correlate(v, v, 'same')",
        "sort(A, 0) + argsort(B) + median(A) + percentile(B, 30, 1) + histogram(A, 4)[0]",
        "linalg.solve(A, B) + linalg.det(A) + linalg.svd(B)[1] + linalg.cholesky(A @ A.T)",
    ],
)
def test_numpy_agrees(inputs, expression):
    expected = eval(expression, vars(np) | {"np": np} | ARRAYS)
    assert_close(evaluate(expression, *inputs)[0], expected)


@pytest.mark.parametrize(
    "expression",
    [
        "process_matrices(A / 4, B / 4, 0.1 * A, 3) + gram(A) + column_sweep(A, sweeps=2)",
        "chain_product(K, K, K, K) + exclusive_scan(K[0]) + matrices_close(A, B, atol=1)",
        "triangular_reduce(A, B[0], B, B[1, 1:]) + stencil6(stack([A, B, A]))",
        "scan(maximum, A, 0, axis=0) + scan(lambda a, b: a * b, B, 1, exclusive=True)",
        "scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (A, B), (1, 0))[1]",
        "stencil(lambda u, w: u[-1, 0] + w[0, 1], A, B, boundary='wrap')",
        "sweep(lambda up, x, down, b: up + x * down - b, A, B, axis=1)",
        "iterate(4, lambda x, row: x + row, A, over=B, until=lambda x: x.max() > 2)",
    ],
)
def test_the_python_package_agrees(inputs, expression):
    expected = eval(expression, vars(mf) | ARRAYS)
    assert_close(evaluate(expression, *inputs)[0], expected)


@pytest.mark.parametrize(
    ("statements", "result", "count"),
    [
        ("T = A @ B; T += 1\n# a comment\nT.T;", "T.T", 1),
        ("A = (A @ B / 4 + 0.1) ** 2", "A", 100),
        ("K = K / 2 + v", "K", 5),
        ("v = v + A", "v", 3),
        ("A, B = B, A + B; A", "A", 10),
        ("T = A @ v; v = T / T.sum(); T.max()", "T.max()", 7),
    ],
)
def test_statements_and_repeats(inputs, statements, result, count):
    scope = {name: array.copy() for name, array in ARRAYS.items()}
    for _ in range(count):
        exec(statements, scope)
    assert_close(evaluate(statements, "--repeat", count, *inputs)[0], eval(result, scope))


@pytest.mark.parametrize(
    ("expression", "column", "cause"),
    [
        ("A + * B", 5, "expected a value, but found '*'"),
        ("(A + B", 7, "expected ')', but found the end"),
        ("A B", 3, "expected an operator"),
        ("", 1, "expected a value"),
        ("A $ B", 3, "'$' has no meaning"),
        ("A' @ B", 2, "For a transpose"),
        ("2A", 1, "not a number"),
        ("A and B", 3, "Use &"),
        ("0 < A < 1", 7, "cannot be chained"),
        ("A[0] = 1", 6, "only a name"),
        ("1 + sqtr(A)", 5, "Did you mean 'sqrt'?"),
        ("a @ B", 1, "Did you mean 'A'?"),
        ("A @ weights", 5, "add weights=FILE"),
        ("A.t", 3, "Did you mean 'T'?"),
        ("sum(A, axes=0)", 1, "Did you mean 'axis'?"),
        ("tril()", 1, "'x' is missing"),
        ("tanh(A, B)", 1, "too many"),
        ("A.sum(0, axis=1)", 3, "given twice"),
        ("A.sum + 1", 7, "got a function"),
        ("A[0.5]", 2, "expected an integer"),
        ("A + A @ B[:3]", 7, "inner sizes differ"),
        ("A * 2 ** 64", 7, "does not fit in int64"),
        ("A, B", 2, "one array as the result"),
        ("scan(lambda a: a, A, 0)", 6, "called with 2 arguments"),
    ],
)
def test_errors_point_at_their_column(inputs, expression, column, cause):
    message, shown, marks = run("eval", expression, *inputs, status=1).stderr.splitlines()
    assert message.startswith(f"matfuse: column {column}: ")
    assert cause in message
    assert (shown, marks.index("^")) == (f"  {expression}", column + 1)


NESTINGS = {
    "brackets": lambda n: "(" * n + "A" + ")" * n,
    "signs": lambda n: "-" * n + "A",
    "sums": lambda n: "A" + "+A" * n,
    "powers": lambda n: "A" + "**1" * n,
    "calls": lambda n: "abs(" * n + "A" + ")" * n,
    "suffixes": lambda n: "A" + ".T" * n,
}


@pytest.mark.parametrize("kind", NESTINGS)
def test_the_depth_limit(inputs, kind):
    nested = NESTINGS[kind]
    assert_close(evaluate(" " + nested(200), *inputs)[0], eval(nested(200), dict(ARRAYS)))
    for depth in (201, 3000):
        assert "over 200 deep" in run("eval", " " + nested(depth), *inputs, status=1).stderr


@pytest.mark.heavy
def test_the_length_limit(inputs):
    assert_same(evaluate("K += 1;" * 2400, *inputs)[0], ARRAYS["K"] + 2400)
    assert "over 10000 tokens" in run("eval", "K += 1;" * 2600, *inputs, status=1).stderr


@pytest.mark.parametrize(
    "expression",
    ["f = lambda g: g(g); f(f)", "t = 1;" + "t = t, t;" * 60, "t = 1;" + "t = t,;" * 999],
)
def test_runaway_expansion_is_refused(expression):
    assert "too large" in run("eval", expression, status=1).stderr
