"""The Array API standard's main namespace, against its strict implementation."""

import inspect

import array_api_strict as strict
import numpy as np
import pytest

import matfuse as mf

RANDOM = np.random.default_rng(0)
ARRAYS = {
    "x": RANDOM.uniform(0.1, 0.9, (3, 3)).astype(np.float32),
    "y": RANDOM.uniform(1, 2, 3),
    "i": RANDOM.integers(0, 3, (3, 3), np.int16),
    "b": RANDOM.random((3, 3)) < 0.5,
}
STANDARD = {
    name
    for name in strict.__all__
    if inspect.isfunction(getattr(strict, name)) and "strict" not in name
}

CALLS = """
    arange(1, 9, 2); arange(3, dtype=xp.float32); asarray([1.5, 2])
    asarray(x, dtype=xp.float64, copy=True); eye(2, 3, k=1, device=None); full((2,), 3)
    full_like(i, 2, dtype=xp.uint8); ones(2); ones_like(b); linspace(0, 1, 7)
    linspace(1, 0, num=4, endpoint=False, dtype=xp.float32); zeros((1, 2), dtype=xp.bool)
    meshgrid(y, y[:2], indexing='ij'); tril(x, k=-1); triu(i); zeros_like(x)
    astype(x, xp.int8, copy=False); broadcast_arrays(x, y); broadcast_to(y, (2, 3))
    take(y, i[0, :], axis=0); take_along_axis(x, i, axis=0); matmul(x, y); matrix_transpose(i)
    tensordot(x, x, axes=((0,), (1,))); vecdot(x, y, axis=-1); concat((x, x), axis=None)
    expand_dims(x, axis=-1); flip(x, axis=(0,)); moveaxis(x, 0, 1); permute_dims(x, (1, 0))
    repeat(x, 2, axis=1); reshape(x, (-1, 1), copy=False); roll(x, 1, axis=1)
    squeeze(x[:1, :], axis=0); stack((x, x), axis=1); tile(y, (2, 2)); unstack(x, axis=1)
    argmax(x, axis=0, keepdims=True); argmin(x); count_nonzero(i, axis=1); where(b, x, 2.0)
    cumulative_sum(i, axis=1, include_initial=True); cumulative_prod(y, dtype=xp.float32)
    max(i, axis=0); min(x, keepdims=True); mean(x, axis=(0, 1)); prod(i, axis=1)
    sum(i, dtype=xp.int32); std(x, correction=1); var(x, axis=0, correction=0.5); all(b, axis=0)
    any(i, keepdims=True); diff(x, axis=0, n=2, prepend=x, append=x); clip(x, min=0.3, max=0.6)
    clip(i, max=1); round(y * 5); add(i, 2); pow(2.0, x); logaddexp(x, 1); copysign(1.0, -x)
    nextafter(x, 0.0); hypot(3, y)
"""
BY_VALUE = "nonzero(b); repeat(x, i[0, :], axis=0); repeat(y, i[0, :1]); repeat(i, xp.asarray([2]))"


def cases(text):
    return [case.strip() for case in text.strip().replace("\n", ";").split(";")]


def function_of(call, xp):
    return eval(f"lambda x, y, i, b: xp.{call}", {"xp": xp})


def assert_as_strict(call, fused):
    expected = function_of(call, strict)(*map(strict.asarray, ARRAYS.values()))
    for ours in (function_of(call, mf), fused):
        results = ours(*ARRAYS.values())
        is_one = not isinstance(expected, (tuple, list))
        for result, wanted in (
            [(results, expected)] if is_one else zip(results, expected, strict=True)
        ):
            wanted = np.from_dlpack(wanted)
            rtol = 8 * np.finfo(wanted.dtype).eps if wanted.dtype.kind in "fc" else 0
            np.testing.assert_allclose(result, wanted, rtol, err_msg=call, strict=True)


def test_every_function_is_there():
    assert not {name for name in STANDARD if not callable(getattr(mf, name, None))}


@pytest.mark.parametrize("name", sorted(STANDARD))
def test_every_way_to_call_it_is_taken(name):
    try:
        ours = inspect.signature(getattr(mf, name))
    except ValueError:
        return  # one of NumPy's own
    standard = inspect.signature(getattr(strict, name)).parameters.values()
    by_place = [p.name for p in standard if p.kind is not p.KEYWORD_ONLY]
    by_name = {p.name: 0 for p in standard if p.kind is p.KEYWORD_ONLY and p.name != "device"}
    ours.bind(*by_place, **by_name)
    either = {p.name: 0 for p in standard if p.kind is p.POSITIONAL_OR_KEYWORD}
    ours.bind(*by_place[: len(by_place) - len(either)], **either, **by_name)


@pytest.mark.parametrize("call", cases(CALLS))
def test_in_the_plan(call):
    assert_as_strict(call, mf.fuse(function_of(call, mf), whole=True))


@pytest.mark.parametrize("call", cases(BY_VALUE))
def test_shapes_that_depend_on_values(call):
    assert_as_strict(call, mf.fuse(function_of(call, mf)))


ELEMENTWISE = [name for name in STANDARD if "elementwise" in getattr(strict, name).__module__]


@pytest.mark.parametrize("name", sorted(ELEMENTWISE))
def test_elementwise(name):
    arity = sum(
        p.default is p.empty for p in inspect.signature(getattr(strict, name)).parameters.values()
    )
    tried = 0
    for operands in (
        ("x", "y"),
        ("y + 1", "x"),
        ("i", "i[::-1, :]"),
        ("b", "b.T"),
        ("x + 1j * x.T", "x"),
    ):
        call = f"{name}({', '.join(operands[:arity])})"
        try:
            with np.errstate(all="ignore"):
                function_of(call, strict)(*map(strict.asarray, ARRAYS.values()))
        except TypeError:
            continue
        with np.errstate(all="ignore"):
            assert_as_strict(call, mf.fuse(function_of(call, mf), whole=True))
        tried += 1
    assert tried


def test_questions_about_types_make_no_break():
    def ask(x, i):
        xp = x.__array_namespace__()
        assert xp.finfo(x).eps == np.finfo(np.float32).eps and xp.iinfo(i).max == 32767
        assert xp.result_type(x, i, 1.0) == xp.float32 and xp.result_type(i, xp.uint16) == xp.int32
        assert xp.can_cast(i, xp.int32) and not xp.can_cast(xp.int32, i.dtype)
        assert xp.isdtype(x.dtype, "real floating") and xp.from_dlpack(x) is x
        assert xp.broadcast_shapes(x.shape, (2, 1, 1)) == (2, 3, 3)
        return xp.empty_like(x).shape, xp.empty(2, dtype=i.dtype, device=x.device).dtype

    assert mf.fuse(ask, whole=True)(ARRAYS["x"], ARRAYS["i"]) == ((3, 3), np.int16)
    information = mf.__array_namespace_info__()
    assert information.capabilities()["max dimensions"] == 6
    assert information.default_dtypes()["real floating"] == mf.float64


def test_a_copy_is_made_or_refused_as_asked():
    def write(x):
        mf.reshape(x, (9,), copy=True)[0] = 1
        mf.asarray(x, copy=True)[0, 1] = 1
        mf.reshape(x, (9,), copy=False)[2] = 1
        mf.asarray(x, copy=False)[1, 0] = 1

    x = np.zeros((3, 3))
    mf.fuse(write)(x)
    assert np.flatnonzero(x).tolist() == [2, 3]
    with pytest.raises(ValueError, match="reshape: copy is False"):
        mf.reshape(x.T, (9,), copy=False)
    with pytest.raises(ValueError, match="asarray: copy is False"):
        mf.asarray(x, dtype=mf.int8, copy=False)
