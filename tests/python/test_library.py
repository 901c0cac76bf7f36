"""NumPy's functions beyond the basic ones: in the plan, and with NumPy's results or its errors."""

import warnings

import numpy as np
import pytest
import scipy.special

import matfuse as mf
from slopes import assert_has_slopes
from support import Backend, assert_compiles_cleanly

RANDOM = np.random.default_rng(0)
ARRAYS = {
    "s": np.array(2.5, np.float32),
    "v": RANDOM.normal(size=5),
    "w": RANDOM.normal(size=40).astype(np.float32),
    "m": RANDOM.normal(size=(4, 5)).astype(np.float32),
    "q": RANDOM.normal(size=(2, 3, 3)),
    "t": RANDOM.integers(-100, 100, (3, 4, 5), np.int8),
    "k": RANDOM.integers(0, 200, 5, np.uint8),
    "i": RANDOM.integers(-4, 4, (4, 5), np.int32),
    "b": RANDOM.random((4, 5)) < 0.3,
    "e": np.zeros((0, 5), np.float32),
    "o": np.array([-np.inf, -800, -2.5, -1, -0.0, 0, 1e-30, 0.5, 0.6, 1, 1.5, 800, np.inf, np.nan]),
    "n": np.array([[np.nan] * 4, [1, np.nan, -2, 7], [np.inf, 3, np.nan, 0], [-np.inf] * 4], "f4"),
}

ELEMENTWISE = """
    np.positive(t); np.reciprocal(o); np.round(o); np.round(m, 2); np.around(v * 100, -1)
    m.round(1); np.round(t, 1); np.round(t, -1); np.round(o, 400); np.round(k, -400)
    np.fmax(o, o[:, None]); np.fmin(o, o[:, None]); np.fmax(t, k); np.fmin(m, 0); np.fmax(b, b[0])
    np.heaviside(o, o[:, None]); np.heaviside(i, 0.5); np.heaviside(m, 1)
    np.logaddexp(o, o[:, None]); np.logaddexp2(o, o[:, None]); np.logaddexp(m, 0)
    np.logaddexp(i, m); np.logaddexp(m, 1.5); np.deg2rad(m); np.degrees(i); np.sinc(m)
    np.sinc(i + 0.5); np.sinc(o[[0, 4, 6, 7, -1]]); np.nan_to_num(n)
    np.nan_to_num(o, nan=3, posinf=4.5, neginf=-1); np.nan_to_num(t); np.nan_to_num(b); np.arcsin(o)
    np.arctan2(m, 1); np.mod(i, 3)
"""
SHAPING = """
    np.expand_dims(m, (0, -1)); np.squeeze(t[:1, :, :1]); np.squeeze(t[:1, :, :1], -1)
    np.moveaxis(t, (0, 1), (2, 0)); np.swapaxes(t, 0, -1); np.unstack(t, axis=1); np.unstack(e)
    np.transpose(t); np.expand_dims(e, 1); np.flip(s); np.linalg.diagonal(t, offset=1)
    np.ravel(m.T); np.broadcast_arrays(m, v, s); np.meshgrid(v, k, m)
    np.meshgrid(v, k, indexing='ij'); np.meshgrid(s); np.repeat(m, 2); np.repeat(t, 3, axis=1)
    np.repeat(s, 2, 0); np.repeat(m, 0, -1); e.repeat(2, 1); np.tile(m, 2); np.tile(v, (2, 1, 3))
    np.tile(t, (0, 2)); np.tile(s, ()); np.tile(e, (2, 2)); np.vstack([v, m]); np.hstack([s, v, 1])
    np.hstack([m, b]); np.column_stack([k, m.T]); np.append(t, 1); np.append(m, m, axis=1)
    np.linspace(s, 7, 4); np.linspace(v, m, 3, False); np.linspace(i[0], 9, 6, dtype=np.int16)
    np.linspace(s, 3, 1); np.linspace(0, v, 0); np.linspace(i[0, 0], 1.0, 5) * m
    np.pad(m, ((3, 1), (0, 4)), 'reflect'); np.pad(m, (4, 2), 'symmetric')
    np.pad(v, (13, 9), 'reflect'); np.pad(v, (6, 17), 'symmetric'); np.pad(m[:1], 3, 'reflect')
    np.pad(t, 1, 'maximum'); np.pad(n, (1, 2), 'minimum'); np.pad(m, 2, 'mean')
    np.pad(t, [[1], [0], [2]], 'mean'); np.pad(m, ((2, 0), (1, 3)), 'linear_ramp')
    np.pad(t, (1, 2), 'median'); np.pad(n, 1, 'median'); np.pad(m, 1, constant_values=(1, 2))
    np.pad(i, (2, 1), constant_values=((1, 2), (3, 4))); np.pad(e, 1, constant_values=[[1], [2]])
    np.pad(m, 2, 'linear_ramp', end_values=(1, 2)); np.pad(v, (1, 3), constant_values=v[::4])
    np.pad(t, 3, 'linear_ramp', end_values=-7.5); np.dstack([m, b]); np.dstack([k, v])
    np.dstack([t, t]); np.dstack([s]); np.select([b, m > 0], [k, t], 7)
    np.select([b, v > 0], [1, m]); np.select([b], [2]); np.take_along_axis(m, i, 1)
    np.take_along_axis(m, i[:, :1], 0); np.take_along_axis(m[:1], i, -1)
    np.take_along_axis(t.T, i.T[..., None], 1); np.take_along_axis(m, i[0], None)
    np.take_along_axis(m, i[:, :0], 1); t[i[:, :1] % 3, i, 1]
"""
PRODUCTS = """
    np.dot(t, t.mT); np.dot(v, t.mT); np.dot(t, 2); np.dot(b, b.T); np.inner(t, t); np.inner(s, m)
    np.vdot(t, t.T); np.vdot(e, e); np.vecdot(t, k); np.vecdot(m, m[:, :1], axis=0); np.vecdot(b, b)
    np.vecdot(t, t[:, :1]); np.vecdot(e, e, axis=0); np.outer(m, k); np.linalg.outer(v, k)
    np.tensordot(t, m); np.tensordot(m, v, 0); np.tensordot(t, t, ([2, 0], [-1, 0]))
    np.tensordot(t, m, (1, 0)); np.tensordot(e, e, (0, 0)); np.linalg.tensordot(t, t.T, axes=1)
    np.kron(m, i); np.kron(k, t); np.kron(s, v); np.kron(e, m); np.kron(b, b); np.kron(t, 2)
    np.cross(q, q[0, 0]); np.cross(t, t[::-1], axis=0); np.linalg.cross(q, q.mT, axis=-2)
    np.trace(t, 1); np.trace(m, dtype=np.float64); np.linalg.trace(t, offset=-1); b.trace()
    np.linalg.matrix_power(q, 0); np.linalg.matrix_power(q, 3); np.linalg.matrix_power(q, 13)
    np.linalg.matrix_power(t[..., :4], 6); np.linalg.multi_dot([v, m.T, m, v])
"""
EINSUM = """
    np.einsum('ij,kj', m, m); np.einsum('ba', m); np.einsum('ij->', t[0]); np.einsum('...ii', q)
    np.einsum('...ii->...i', q); np.einsum('i...i->i...', q[0]); np.einsum('bij,bjk->bki', q, q)
    np.einsum('i,j', v, k); np.einsum('ij,ij->i', m, i); np.einsum('bi,ij,bj->b', q[0], q[1], q[0])
    np.einsum('ij, kl, jk -> il', m, m, m.T); np.einsum('ij,k->k', m, v); np.einsum(',ij', 2, t[0])
    np.einsum('...j,...j', t, m); np.einsum('ij,jk', b, b.T); np.einsum('ij->j', b)
    np.einsum('', s); np.einsum('ij,ij->ij', m[:1], m[:, :1]); np.einsum('ij,j->i', m[:, :1], v)
    np.einsum('ij,ik', e, e); np.einsum('iij,jk,Ak', q[:, :2], q[0], q[1])
    np.einsum('abc,abd,abe->cde', t, t, t); np.einsum('ia,ja,ib,jb->', m, m, m, m, optimize=True)
    np.einsum('a...,...b->b...a', m, m.T)
    np.einsum('abcdei,abcdei->abcde', q[None, None, None], q[None, None, None])
"""
NORMS = """
    np.linalg.norm(t); np.linalg.norm(m, 'fro', keepdims=True); np.linalg.norm(v, 1)
    np.linalg.norm(s); np.linalg.norm(m, np.inf); np.linalg.norm(m, -1)
    np.linalg.norm(t, 1, (2, 0)); np.linalg.norm(b); np.linalg.norm(t, -np.inf, (0, 2), True)
    np.linalg.norm(m, 3, 1); np.linalg.norm(i, 0, 0); np.linalg.norm(n, -2, 1)
    np.linalg.norm(n, np.inf, 1); np.linalg.norm(e, axis=0)
    np.linalg.vector_norm(t, ord=0.5, axis=(0, 2), keepdims=True)
    np.linalg.vector_norm(m, ord=-np.inf); np.linalg.matrix_norm(t)
    np.linalg.matrix_norm(q, ord=1, keepdims=True); np.linalg.cond(m); np.linalg.cond(q, -2)
    np.linalg.cond(q, 'fro'); np.linalg.cond(i[:, :4], np.inf); np.linalg.cond(q * 0, 1)
    np.linalg.cond(q * 0); np.linalg.cond(n, 1); np.linalg.eigvalsh(q, 'U')
"""
STATISTICS = """
    np.count_nonzero(n, 1); np.ptp(t, 0); np.average(t, 1); np.average(m, weights=m * m)
    np.average(t, -1, k); np.average(t, (2, 1), m.T ** 2, keepdims=True); np.average(m, 1, k)
    np.average(i, 1, m * m); np.average(t, 2, m[0] ** 2); np.average(m, 1, [1, 2, 3, 4, 5])
    np.cov(m); np.cov(i, rowvar=False); np.cov(v); np.cov(v, k, bias=True); np.cov(m, v, ddof=2)
    np.cov(m, m[:, :2], False); np.cov(v, k, False); np.cov(m[:, :1]); np.cov(m, ddof=9)
    np.corrcoef(m); np.corrcoef(v, k); np.corrcoef(v); np.corrcoef(b, rowvar=False); np.nansum(n, 1)
    np.nanprod(n, 1); np.nansum(b); np.nanmean(n, 1); np.nanmean(t); np.nanmean(e, 0)
    np.nanvar(n, 1); np.nanstd(n, 1, ddof=2, keepdims=True); np.nanvar(n[1], ddof=3)
    np.nanstd(t, 0); np.nanmax(n, 1); np.nanmin(n, 1, keepdims=True); np.nanmax(t)
    np.nanargmax(n[1:], 1); np.nanargmin(n); np.nanargmin(t, -1, keepdims=True); np.nancumsum(n, 1)
    np.nancumprod(n[1]); np.nancumsum(t); np.var(m, ddof=1); np.cumsum(t, dtype=np.int8)
    np.allclose(m, m + 1e-9)
"""
SAMPLED = """
    np.diff(t, 2, 1); np.diff(b); np.diff(v, 9); np.diff(k, prepend=0); np.diff(m, axis=0, append=m)
    np.diff(m, prepend=0, append=s); np.gradient(v); np.gradient(t); np.gradient(m, 0.5, axis=1)
    np.gradient(m, 2, 0.1, edge_order=2); np.gradient(m, v, axis=1); np.gradient(v[:2], v[:2])
    np.gradient(m, 1.5, v, edge_order=2); np.gradient(o, np.arange(14) * 2); np.gradient(v, k)
    np.trapezoid(m); np.trapezoid(t, dx=0.5, axis=0); np.trapezoid(m, v)
    np.trapezoid(t, m, axis=-2); np.trapezoid(v[:1]); np.trapezoid(e, axis=0); np.trapezoid(m, dx=2)
    np.convolve(w, v); np.convolve(v[:4], w, 'same'); np.convolve(w, v[:4], 'same')
    np.convolve(s, v); np.convolve(v, w, 'valid'); np.convolve(w, w[:20], 'same'); np.convolve(w, w)
    np.convolve(k, k); np.convolve(v, n[2, :2]); np.convolve(np.tile(n[2, :2], 9), w * w)
    np.convolve(b[0], b[1]); np.correlate(w, v); np.correlate(v[:4], w, 'same')
    np.correlate(v, w, 'same'); np.correlate(w, v[:4], 'same'); np.correlate(v, w, 'full')
    np.correlate(v[:4], v[1:], 'same'); np.interp(m, np.linspace(-1, 1, 40), w)
    np.interp(o, [-1, 0, 0, 1, 1.5], v, -7, 9); np.interp(o, [0.5], [3])
    np.interp(o, [-1, 1], [2, 3]); np.interp(o, [-2, 0, 0.6, 2], n[2])
    np.interp(o, [-np.inf, 0, 1, np.inf], n[3]); np.interp(0.3, np.arange(5), k); np.polyval(v, m)
    np.polyval(k, t); np.polyval([1, 2], m); np.polyval(m, s); np.polyval(e[:, 0], v)
    np.polyval(np.tile(w, 2), m / 9); np.polyval(v, 2)
"""
SPECIAL = """
    special.erf(o); special.erfc(m); special.expit(o[2:]); special.expit(m); special.logit(o)
    special.logsumexp(m); special.logsumexp(n, 1); special.logsumexp(o[1:-3], keepdims=True)
    special.logsumexp(o[[1, 2, 4]] * 16); special.logsumexp(s); special.softmax(m, 1)
    special.softmax(n, axis=1); special.softmax(v); special.log_softmax(m, 0)
    special.log_softmax(n, 1); special.ndtri(o)
"""

# What we lack is left to NumPy, whether that gives a result or an error.
BREAKS = """
    np.reciprocal(k | 1); np.round(b); np.pad(v, 2, 'mean', stat_length=2)
    np.repeat(v, k)
    np.kron(t[None], t[None]); np.einsum(m, [0, 1], [1]); np.einsum('ij', m, dtype=np.float64)
    np.nansum(n, where=n > 0); np.average(m, returned=True); np.linspace(s, 3, retstep=True)
    np.cov(m, aweights=k); np.cov(e); np.interp(v, v, v, period=2)
    np.tensordot(t[None], t[None], 0); np.nan_to_num(n + 0, False); special.softmax(i)
    special.logsumexp(m, b=m * m); np.convolve(v, v, 2); np.meshgrid(v, v, sparse=True)
"""
ERRORS = """
    np.negative(b); np.squeeze(m, 0); np.moveaxis(t, (0, 1), 0); np.expand_dims(m, (1, 1))
    np.repeat(v, -1); np.select([m], [m]); np.select([b], [m, m]); np.tile(v, -1)
    np.linspace(s, 1, -1); np.take_along_axis(m, i[0], 1); np.take_along_axis(m, i * 9, 1)
    np.take_along_axis(m, m, 1); np.vecdot(m, m[:, :1]); np.tensordot(m, m, 1)
    np.tensordot(m, m, 3); np.cross(m, m); np.linalg.outer(m, v); np.vdot(m, v)
    np.linalg.matrix_power(m, 2); np.linalg.multi_dot([m]); np.einsum('ij,jk', m, m)
    np.einsum('i', m); np.einsum('ii', m); np.einsum('ii', m[:1]); np.einsum('ij->k', m)
    np.einsum('ij->ii', m); np.einsum('ij,jk', m); np.einsum('i1', m); np.einsum('...j->j', m)
    np.einsum('.ij', m); np.linalg.norm(v, 'fro'); np.linalg.norm(m, 3); np.linalg.norm(t, 1)
    np.nanargmax(n, 1); np.nanmax(e); np.average(m, weights=v); np.average(m, 1, v * 0); np.cov(t)
    np.ptp(b); np.diff(s); np.diff(v, -1); np.gradient(v[:1]); np.gradient(m, v, v)
    np.gradient(m, 1, 2, 3); np.convolve(m, v); np.convolve(e[:, 0], v); np.interp(v, v, w)
    np.pad(e, 1, 'reflect'); np.pad(m, 1, constant_values=v); np.linalg.cond(e)
    np.linalg.cond(m, 1)
"""
GROUPS = [ELEMENTWISE, SHAPING, PRODUCTS, EINSUM, NORMS, STATISTICS, SAMPLED]


def cases(*texts):
    return [case.strip() for text in texts for case in text.strip().replace("\n", ";").split(";")]


def function_of(expression, library=np):
    return eval(
        f"lambda {', '.join(ARRAYS)}: {expression}", {"np": library, "special": scipy.special}
    )


def expected(expression):
    with warnings.catch_warnings(action="ignore"):
        return function_of(expression)(*ARRAYS.values())


def assert_same(result, wanted, expression):
    if isinstance(wanted, (tuple, list)):
        assert len(result) == len(wanted), expression
        for pair in zip(result, wanted, strict=True):
            assert_same(*pair, expression)
        return
    wanted = np.asarray(wanted)
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(result, wanted, err_msg=expression, strict=True)
        return
    # A sum may cancel, so its error is measured against the largest result.
    eps, finite = np.finfo(wanted.dtype).eps, abs(wanted[np.isfinite(wanted)])
    is_pointwise = expression in cases(ELEMENTWISE, SPECIAL)
    margin = 0 if is_pointwise else 16 * eps * finite.max(initial=0)
    np.testing.assert_allclose(result, wanted, 16 * eps, margin, err_msg=expression, strict=True)


@pytest.mark.parametrize("expression", cases(*GROUPS, SPECIAL))
def test_in_the_plan(expression):
    result = mf.fuse(function_of(expression), whole=True)(*ARRAYS.values())
    assert_same(result, expected(expression), expression)


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: cases(group)[0])
def test_many_in_one_plan(backend, group):
    expressions = cases(group)[::5]
    function = mf.fuse(function_of(f"({', '.join(expressions)})"))
    results = backend.numpy(function(*map(backend.array, ARRAYS.values())))
    for expression, result in zip(expressions, results, strict=True):
        assert_same(result, expected(expression), expression)


# NumPy 2.5 refuses it.
PLANE = (
    ["np.cross(q[..., :2], q[..., 1:])"] if np.lib.NumpyVersion(np.__version__) < "2.5.0" else []
)


@pytest.mark.parametrize("expression", [*cases(BREAKS), *PLANE])
def test_left_to_numpy(expression):
    function = mf.fuse(function_of(expression))
    assert "break" in str(function.explain(*ARRAYS.values()))
    with warnings.catch_warnings(action="ignore"):
        assert_same(function(*ARRAYS.values()), expected(expression), expression)


# NumPy 2.6 accepts it.
POSITIVE = ["np.positive(b)"] if np.lib.NumpyVersion(np.__version__) < "2.6.0" else []


@pytest.mark.parametrize("expression", [*cases(ERRORS), *POSITIVE])
def test_refused_as_by_numpy(expression):
    errors = ValueError, TypeError, IndexError, ZeroDivisionError
    with pytest.raises(errors):
        expected(expression)
    with pytest.raises(errors):
        mf.fuse(function_of(expression))(*ARRAYS.values())


@pytest.mark.parametrize(
    "expression",
    cases("""
        np.einsum('bii->bi', q); np.einsum('...ji', q); np.einsum('bii', q); np.einsum('bij->bi', q)
        np.diff(q, 0); np.linalg.matrix_power(q, 1); np.unstack(q, axis=1)[1]; np.squeeze(q[:1])
        np.moveaxis(q, 0, -1); np.tile(q, 1); np.repeat(q, 1, 0); np.nan_to_num(q); np.round(q)
        np.broadcast_arrays(q, 1)[0]; np.meshgrid(q)[0]; np.pad(q, 0); np.ravel(q); np.ravel(q.T)
    """),
)
def test_a_write_reaches_the_argument_if_it_does_in_numpy(expression):
    view = eval(f"lambda q: {expression}")

    def clear(q):
        view(q)[...] = 0

    ours, theirs = ARRAYS["q"].copy(), ARRAYS["q"].copy()
    mf.fuse(clear, whole=True)(ours)
    clear(theirs)
    np.testing.assert_array_equal(ours, theirs)


def test_functions_under_a_mask_make_no_break():
    def soften(x):
        x[x > 0] = np.round(np.logaddexp(x[x > 0], 1), 2)

    ours, theirs = ARRAYS["v"].copy(), ARRAYS["v"].copy()
    mf.fuse(soften, whole=True)(ours)
    soften(theirs)
    np.testing.assert_array_equal(ours, theirs)


def test_einsum_is_planned_as_the_same_products_are():
    a, v = mf.ArraySpec((512, 512)), mf.ArraySpec((512,))
    chain = mf.fuse(lambda a, v: np.einsum("ij,jk,kl,l->i", a, a, a, v))
    assert chain.explain(a, v, target="sm_90").flops == 3 * (2 * 512**2)
    gram = mf.fuse(lambda a: np.einsum("ki,kj->ij", a, a)).explain(a, target="sm_90")
    assert gram.flops == mf.gram.explain(a, target="sm_90").flops


def test_einsum_keeps_a_reordered_chain_in_range():
    small, large = np.full((64, 64), 1e-30, np.float32), np.full((64, 64), 1e30, np.float32)
    result = mf.einsum("ij,jk,k", small, large, large[0])
    np.testing.assert_allclose(result, np.full(64, 4.096e33, np.float32), rtol=1e-5)


@pytest.mark.parametrize(
    "function",
    [lambda x, v: np.tanh(np.convolve(x, v[:5], "same")), lambda x, v: np.interp(x, v, v[::-1])],
)
def test_a_filter_or_a_table_look_up_is_one_kernel(function):
    x, v = mf.ArraySpec((1 << 20,), "float64"), mf.ArraySpec((100,), "float64")
    plan = mf.fuse(function).explain(x, v, target="sm_90")
    assert len(plan.steps) == 1
    assert_compiles_cleanly(plan)


@pytest.mark.parametrize("seed", range(4))
def test_random_einsums(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        sizes = dict(zip("abcdZ", rng.integers(1, 4, 5).tolist(), strict=True))
        terms = ["".join(rng.choice([*sizes], rng.integers(4))) for _ in range(rng.integers(1, 5))]
        batches = [rng.choice([1, 2], rng.integers(2)).tolist() for _ in terms]
        operands = [
            rng.integers(-9, 9, [*batch, *map(sizes.get, term)], rng.choice(["int8", "int32"]))
            for batch, term in zip(batches, terms, strict=True)
        ]
        subscripts = ",".join(f"...{term}" for term in terms)
        if rng.random() < 0.7:
            kept = rng.permutation(sorted(set("".join(terms))))[: rng.integers(4)]
            subscripts += f"->{''.join(kept)}..."
        result = mf.einsum(subscripts, *operands, optimize=rng.random() < 0.5)
        wanted = np.asarray(np.einsum(subscripts, *operands))
        np.testing.assert_array_equal(result, wanted, err_msg=subscripts, strict=True)


@pytest.mark.parametrize(
    "expression",
    cases("""
        np.logaddexp(x, x[::-1]); special.expit(x * 400); special.logsumexp(np.stack([x, x]), 0)
        special.softmax(x); special.log_softmax(x); np.sinc(x); special.logit(x / 5 + 0.5)
        np.einsum('i,j,j', x, x, x); np.convolve(x, x); np.interp(x, [-9, -1, 9], x[:3])
        np.gradient(x, np.arange(5) ** 2); np.nanvar(x); np.pad(x, 9, 'reflect'); np.cov(x, x * x)
        np.logaddexp2(x, x[::-1]); np.linspace(x[0], x[1], 4); np.linalg.norm(x, 3)
    """),
)
def test_gradients_need_no_rules_of_their_own(expression):
    function = eval(f"lambda x: {expression}", {"np": np, "special": scipy.special})
    assert_has_slopes(Backend("cpu"), function, np.array([-2.0, 0.3, 0, 0.7, 2]))


@pytest.mark.parametrize("has_64_bits", [False, True])
def test_jax_decides_the_types_of_its_own_spellings(has_64_bits):
    jax = pytest.importorskip("jax")
    in_the_plan = "np.cov(m), np.meshgrid(m[0], k), np.nanmean(t), np.gradient(t, axis=(0, 1))"
    with jax.enable_x64(has_64_bits), jax.default_device(jax.devices("cpu")[0]):
        arrays = [jax.numpy.asarray(array) for array in ARRAYS.values()]
        for expression in (f"({in_the_plan})", "np.convolve(k, k)", "np.trapezoid(t)"):
            function = function_of(expression, jax.numpy)
            results = mf.fuse(function, whole=in_the_plan in expression)(*arrays)
            jax.tree.map(lambda *pair: assert_same(*pair, ""), results, jax.jit(function)(*arrays))
