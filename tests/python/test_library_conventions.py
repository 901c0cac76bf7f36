"""Calls at the edge of what the plan holds, where the library's conventions decide."""

import numpy as np
import pytest
import scipy.fft

import matfuse as mf
from plain_oracle import HOST, assert_same_as_plain, counting
from routines import breaks


def each(*functions):
    return pytest.mark.parametrize("function", functions, ids=range(len(functions)))


@each(
    lambda v: np.append(v, 0.1),
    lambda v: (np.outer(v, 0.1), np.kron(0.1, v), np.dot(v, 0.1), v.dot(1j), np.add.outer(v, 2)),
    lambda v: (np.hstack([v, 0.1]), np.stack([v[0], 100]), np.diff(v, prepend=0.1)),
    lambda v: (np.polyval(v, 0.5), np.convolve(v, 0.1), np.einsum("i,", v, 0.1)),
    lambda v: (np.sum([v[0], 0.1]), np.round([v[0], 300]), np.meshgrid(v, 0.1)[1] * v),
    lambda v: (np.median([v[0], 100]), np.broadcast_arrays(v, 100)[1] * v, np.sort([v[0], 0.1])),
    lambda v: (np.searchsorted(v / 10, 0.1, "right"), np.digitize(0.1, v / 10)),
    lambda v: (np.concatenate([v, 0.5], axis=None), np.select([v > 1], [v], 0.5)),
    lambda v: [x * v for x in (*np.atleast_1d(v, 0.1), *np.atleast_2d(0.1, v))],
    lambda v: (np.linspace(v, v[0].astype(np.float32) + 4, 5), np.linspace(v[0], 301, 5)),
    lambda v: (np.clip(0.1, v / 100, v), np.zeros_like([v[0], 0.1]), np.ones_like([v[0], 300])),
    lambda v: np.clip(a=300, a_min=v, a_max=None),
    lambda v: (np.full_like([1.0, 2.0], v[1]), np.full_like(0.5, v[1]), np.full_like(2, v[1])),
)
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_numbers_count_as_they_do_in_numpy(function, dtype):
    assert_same_as_plain(HOST, function, counting(3, dtype=dtype), whole=True)


def test_a_list_with_a_counter_is_an_array_of_int64():
    def turn(v):
        for k in range(6):
            v = np.cross(v, [k, 1, 0])
        return v

    assert_same_as_plain(HOST, turn, counting(3, dtype="int8"))


@each(
    lambda v: (np.nansum(v[0], axis=0), v[0].max(-1), np.squeeze(v[0], 0)),
    lambda v: np.fft.fftshift(v, axes=(0, 0)),
    lambda v: scipy.fft.irfftn(v[:1]),
    lambda v: np.isclose(v, v, rtol=-1),
    lambda v: np.pad(v.astype(np.uint32), 1, constant_values=-1),
    lambda v: np.allclose(v, v),
    lambda v: (np.split(v, v[:2].astype(int)), np.split(v, v[1].astype(int))),
)
def test_what_the_library_accepts(function):
    assert_same_as_plain(HOST, function, counting(4))


def root_until_close(x, steps):
    return mf.iterate(steps, lambda r: (r + x / r) / 2, x, until=lambda r: np.allclose(r * r, x))


def root_unless_close(x, steps):
    r, idle = x, 0
    for _ in range(steps):
        is_close = np.allclose(r * r, x)
        r, idle = np.where(is_close, r, (r + x / r) / 2), idle + (is_close + is_close)
    return r, idle, is_close


@each(root_until_close, root_unless_close)
def test_allclose_makes_no_break_in_a_loop(function):
    assert_same_as_plain(HOST, function, counting(4), 50)
    assert not breaks(function, counting(4), 50)


def test_a_wrong_call_has_the_error_of_the_library_and_our_remedy():
    with pytest.raises(np.exceptions.AxisError) as caught:
        mf.fuse(lambda v: np.moveaxis(v, 0, 2))(counting(2, 2))
    assert "Use -2 to 1" in caught.value.__notes__[0]


def test_errors_of_values_come_in_time_to_be_caught():
    def summary(v):
        try:
            mean = np.average(v, weights=v - v)
        except ZeroDivisionError:
            mean = v[0]
        try:
            return mean, np.nanargmax(v * np.nan)
        except ValueError:
            return mean, None

    assert_same_as_plain(HOST, summary, counting(4))


def test_singular_vectors_have_numpys_signs():
    stack = np.random.default_rng(0).normal(size=(30, 64, 64))
    found = mf.fuse(lambda a: np.linalg.svd(a).U)(stack)
    np.testing.assert_allclose(found, np.linalg.svd(stack).U, atol=1e-9)


@pytest.mark.parametrize("subscripts", ["i,j,ij", "i, j, ij -> j", "...i,j,...ij"])
def test_einsum_multiplies_from_left_to_right(subscripts):
    large = counting(3, dtype="float32") * 2.0**100
    operands = large, counting(2, dtype="float32") / 2.0**100, np.stack([large, large], 1)
    assert_same_as_plain(HOST, lambda *x: np.einsum(subscripts, *x), *operands, whole=True)


@pytest.mark.parametrize("subscripts", ["i,j->", "i,i,j->"])
def test_einsum_sums_whole_products_if_it_may_not_reorder(subscripts):
    large, small = np.full(4, 2.0**127, np.float32), np.full(4, 2.0**-10, np.float32)
    operands = large, *[np.ones(4, np.float32)] * (subscripts.count(",") - 1), small
    fused = mf.fuse(lambda *x: np.einsum(subscripts, *x), reorder=False, whole=True)
    assert fused(*operands) == 2.0**121


@each(
    lambda jnp, m: (jnp.cov(m, ddof=9), jnp.var(m, ddof=9), m.std(ddof=9), jnp.nanvar(m, ddof=9)),
    lambda jnp, m: (jnp.round(m, 400), jnp.round(m.astype("float16") * 999, 2)),
    lambda jnp, m: (jnp.average(m, weights=m - m), jnp.nanargmin(m * np.nan)),
)
def test_jax_has_results_of_its_own(function):
    jnp = pytest.importorskip("jax.numpy")
    m = jnp.asarray(counting(2, 3, dtype="float32"))
    for found, wanted in zip(mf.fuse(function)(jnp, m), function(jnp, m), strict=True):
        np.testing.assert_array_equal(np.asarray(found), np.asarray(wanted), strict=True)


def test_a_division_by_zero_in_the_plan_has_pythons_error():
    def harmonic(v):
        for t in range(9):
            v = v + 1 / (t * t - 4)
        return v

    for function in (lambda v: np.average(v, weights=v - v), harmonic):
        with pytest.raises(ZeroDivisionError):
            mf.fuse(function, whole=True)(counting(4))


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
def test_integers_are_rounded_as_numpy_does_at_their_limits(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([low, low + 5, 15, 25, high // 2 + 1, high - 6, high], dtype)
    places = -1, -2, -9, -19, -30, -400
    results = mf.fuse(lambda x: [np.round(x, n) for n in places], whole=True)(x)
    for n, result in zip(places, results, strict=True):
        # One at a time, since NumPy's vector loop has other results for uint32.
        with np.errstate(all="ignore"):
            expected = np.concatenate([np.round(one, n) for one in x[:, None]])
        np.testing.assert_array_equal(result, expected, strict=True)


@each(
    lambda v, n: np.logical_and(v, n),
    lambda v, n: np.logical_xor(n, v / 2),
    lambda v, n: np.full_like(v > 1, n),
    lambda v, n: np.full(3, n, bool) & (v > 1),
    lambda v, n: np.take(v, n, mode="clip"),
)
@pytest.mark.parametrize("number", [2**63, 2**64 - 1, 2**70])
def test_an_int_beyond_int64_raises_where_numpy_does(function, number):
    v = counting(3, dtype="uint64")
    fused = mf.fuse(function)
    for _ in range(3):
        fused(v, 1)
    with pytest.raises(OverflowError):
        fused(v, number)
    assert_same_as_plain(HOST, function, v, number, raises=OverflowError)


@each(
    lambda v: np.select([v > 1], [2**63]),
    lambda v: np.select([v > 1], [1], 2**64 - 1),
    lambda v: np.select([v > 1], [v > 2], default=2**63),
)
def test_an_int_beyond_int64_wraps_where_it_does_in_numpy(function):
    assert_same_as_plain(HOST, function, counting(3))


def test_an_int_beyond_int64_is_joined_to_bools_as_this_numpy_does_it():
    raises = OverflowError if np.lib.NumpyVersion(np.__version__) >= "2.6.0" else None
    function = lambda v: np.concatenate([v > 1, 2**63], None)
    assert_same_as_plain(HOST, function, counting(3), raises=raises)


def test_the_items_of_a_list_are_cast_one_by_one():
    def assign(signed, unsigned):
        unsigned[:] = [2**63 + 1, 1]
        signed[0] = [2**53 + 1, 1.5]
        signed[1] = [signed[0, 0], 0.5]
        return np.array([unsigned[0], signed[0, 1]], "uint64")

    arrays = np.zeros((2, 2), "int64"), np.zeros(2, "uint64")
    assert_same_as_plain(HOST, assign, *arrays, whole=True)
