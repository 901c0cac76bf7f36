"""Code spelled with `jnp` does the same when fused, and JAX's arrays stay immutable."""

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import counting, mixed

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def assert_same_as_jax(function, *arguments, whole=True):
    given = [jnp.array(a) if isinstance(a, np.ndarray) else a for a in arguments]
    fused = mf.fuse(function, whole=whole)
    expected, form = jax.tree.flatten(function(*given))
    for _ in range(2):
        results, found_form = jax.tree.flatten(fused(*given))
        assert found_form == form
        for result, wanted in zip(results, expected, strict=True):
            assert type(result) is type(wanted)
            np.testing.assert_array_equal(result, wanted, strict=True)
        for after, before in zip(given, arguments, strict=True):
            np.testing.assert_array_equal(after, before)


A = mixed(4, 4, dtype="float32")
REPEATED = np.int32([3, 0, 3, -1])

SPELLINGS = {
    "operators": lambda a, i: jnp.square(jnp.matmul(a, a.T) + 1),
    "reductions": lambda a, i: (jnp.sum(a, axis=0), jnp.max(a), jnp.mean(a, 1, keepdims=True)),
    "where": lambda a, i: jnp.where(a > 0, a, 0.5 * jnp.abs(a)),
    "joining": lambda a, i: jnp.concatenate([jnp.roll(a, 1, 0), jnp.stack([a[0], a[1]])]),
    "buffers": lambda a, i: (jnp.zeros(4) + a, jnp.eye(4) @ a, jnp.ones_like(a), jnp.arange(4) + i),
    "array": lambda a, i: jnp.array([a[0, 0], a[1, 1] * 2]),
    "32-bit results": lambda a, i: (i.sum(), i / 2, i * 0.5, a + i, jnp.argmax(a), (a > 0).sum()),
    "set": lambda a, i: a.at[1:-1, ::2].set(0),
    "set in a buffer": lambda a, i: jnp.zeros((2, 4)).at[1].set(a[0]),
    "set from itself": lambda a, i: (a.at[1:].set(a[:-1]), a + 0),
    "set by a mask": lambda a, i: a.at[a > 0].set(1),
    "set in a slice": lambda a, i: (a[1].at[0].set(99), a + 0),
    "arithmetic": lambda a, i: a.at[0].add(1).at[:, 1].multiply(2).at[2].divide(4).at[3].power(2),
    "min and max": lambda a, i: a.at[0].min(a[1]).at[2].max(0),
    "get": lambda a, i: a.at[i].get() + a[i],
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("has_64_bits", [False, True])
def test_a_spelling_stays_in_the_plan(name, has_64_bits):
    with jax.enable_x64(has_64_bits):
        assert_same_as_jax(SPELLINGS[name], A, REPEATED)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, i: (jnp.sqrt(i * i), jnp.mean(i), i.mean(), i.var(), jnp.copysign(i, i)),
        lambda a, i: (jnp.matmul(i, a), i @ a, i.dot(a), i.clip(a), jnp.add.outer(i, a)),
        lambda a, i: (i.cumsum(), i.astype("int8").cumprod(), jnp.add.accumulate(i)),
        lambda a, i: (jnp.square(i > 0), (i > 0) ** 2, i.astype("uint32") / (i * 0 + 4)),
    ],
)
@pytest.mark.parametrize("has_64_bits", [False, True])
def test_functions_methods_and_operators_have_jaxs_types(function, has_64_bits):
    with jax.enable_x64(has_64_bits):
        assert_same_as_jax(function, A, REPEATED, whole=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, i: a.at[i].multiply(2),
        lambda a, i: a.at[i].max(a),
        lambda a, i: a.at[i + 2].add(1),
        lambda a, i: a.at[i].add(a),
        lambda a, i: a.at[i + 2].get(mode="fill", fill_value=-1),
        lambda a, i: jnp.sort(a + 1, axis=0) * 2,
        lambda a, i: jax.nn.relu(a - 1) + jax.lax.cummax(a * 2),
        lambda a, i: a[a > 0] * float(a.max()),
    ],
)
def test_the_rest_has_jaxs_meaning(function):
    assert_same_as_jax(function, A, REPEATED, whole=False)


@pytest.mark.parametrize("function", [lambda a, i: a.at[9].set(1), lambda a, i: a[i + 2]])
def test_an_index_out_of_range_is_an_error_where_jax_would_ignore_it(function):
    with pytest.raises(IndexError, match="out of range"):
        mf.fuse(function)(jnp.asarray(A), jnp.asarray(REPEATED))


def test_an_augmented_assignment_only_rebinds():
    def f(x, counts):
        y = alias = x * 2
        y += 1
        x *= 3
        counts += 0.5
        buffer = other = jnp.zeros(4)
        buffer += x[0]
        return x, y, alias, counts, buffer, other

    assert_same_as_jax(f, A, REPEATED)


@pytest.mark.parametrize("target", [lambda x: x, lambda x: x + 1, lambda x: jnp.zeros(3)])
def test_assigning_to_an_item_is_refused(target):
    def f(x):
        target(x)[0] = x[1]

    x = jnp.arange(3.0)
    with pytest.raises(TypeError, match="immutable"):
        mf.fuse(f)(x)
    assert x.tolist() == [0, 1, 2]


def test_a_loop_of_updates_is_rolled():
    def heat(u, n):
        history = jnp.zeros((40, len(u)))
        for t in range(n):
            u = u.at[1:-1].add(0.5 * (u[2:] - 2 * u[1:-1] + u[:-2])).at[0].set(t)
            u += 1
            history = history.at[t].set(u)
        return {"u": u, "history": history}

    u = counting(6, dtype="float32")
    assert_same_as_jax(heat, u, 7)
    few, many = (mf.fuse(heat).explain(jnp.array(u), n) for n in (16, 40))
    assert len(many.steps) <= len(few.steps)


def test_a_closed_over_array_is_current():
    w = jnp.ones(3)
    f = mf.fuse(lambda x: x * (2 * w))
    assert f(jnp.ones(3)).tolist() == f(jnp.ones(3)).tolist() == [2, 2, 2]
    w = w.at[0].set(5)
    assert f(jnp.ones(3)).tolist() == [10, 2, 2]


def test_a_method_that_only_real_arrays_have():
    assert mf.fuse(lambda x: (x * 2).block_until_ready().tolist())(jnp.arange(2)) == [0, 2]
