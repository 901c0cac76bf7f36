"""Fused functions under JAX's transformations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import matfuse as mf
import support  # noqa: F401 (it keeps JAX from taking the GPU's memory)

jax = pytest.importorskip("jax", minversion="0.10")
jnp = jax.numpy

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3)
W = np.cos(np.arange(9, dtype=np.float32)).reshape(3, 3)


@pytest.fixture(autouse=True, params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def _place(request):
    with jax.default_device(jax.devices(request.param)[0]):
        yield


def layers(w, x, rate=0.5):
    for _ in range(5):
        x = jnp.tanh(x @ w) * rate + x
    return x


def loss(w, x):
    return (layers(w, x) ** 2).sum()


def assert_same(transform, function, *args):
    found, expected = (transform(f)(*args) for f in (mf.fuse(function), function))
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert isinstance(ours, jax.Array)
        assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=2e-4, atol=2e-5, strict=True)


TRANSFORMS = {
    "jit": jax.jit,
    "grad": lambda f: jax.value_and_grad(f, (0, 1)),
    "vmap": lambda f: jax.jit(jax.vmap(f, (None, 0))),
    "jit of vmap of grad": lambda f: jax.jit(jax.vmap(jax.grad(f), (None, 0))),
    "grad of vmap": lambda f: jax.jit(jax.grad(lambda w, x: jax.vmap(f, (None, 0))(w, x).sum())),
    "grad of grad": lambda f: jax.jit(jax.grad(lambda w, x: jax.grad(f)(w, x)[0, 1], 1)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transformations(name):
    assert_same(TRANSFORMS[name], loss, jnp.asarray(W), jnp.asarray(X))


def test_a_gradient_through_shard_map():
    mesh, spec = jax.sharding.Mesh([jnp.ones(1).device], "rows"), jax.sharding.PartitionSpec

    def transform(function):
        total = lambda w, x: jax.lax.psum(function(w, x), "rows")
        mapped = jax.shard_map(total, mesh=mesh, in_specs=(spec(), spec("rows")), out_specs=spec())
        return jax.jit(jax.value_and_grad(mapped, (0, 1)))

    assert_same(transform, loss, W, X)


def test_a_gradient_at_numpy_arrays_and_numbers():
    w, x = np.asarray(W), np.asarray(X)
    assert_same(TRANSFORMS["grad"], loss, w, x)
    assert_same(TRANSFORMS["grad"], lambda rate, x: (rate * x * x).sum(), 2.0, x)


def test_a_custom_rule_is_given_numpy_arrays():
    def with_rule(function):
        ruled = jax.custom_vjp(function)
        ruled.defvjp(lambda x: (function(x), function(x)), lambda kept, seed: (kept * seed,))
        return jax.grad(lambda x: jnp.sum(ruled(x)))

    assert_same(with_rule, lambda x: x * x + 1, np.asarray(X))


def test_it_is_one_call_with_no_callback():
    text = jax.jit(mf.fuse(loss)).lower(W, X).as_text()
    assert text.count("custom_call") == 1 and "@matfuse" in text and "tanh" not in text


def test_integers_trees_and_closures():
    def outer(w, x, picks):
        def inner(x, picks):
            y = (x @ w)[picks] * np.arange(3.0) + jnp.ones(3)
            return {"total": y.max(), "at": y.argmax(), "count": jnp.arange(3) * 2, "row": x[::-2]}

        return inner, x, picks

    def transform(fuse):
        def function(w, x, picks):
            inner, *args = outer(w, x, picks)
            found = fuse(inner)(*args)
            return found["total"] + found["row"].sum(), found

        return jax.jit(jax.grad(function, (0, 1), has_aux=True))(W, X, jnp.array([3, 0, 3]))

    jax.tree.map(
        lambda a, b: assert_allclose(a, b, 1e-5, strict=True),
        transform(mf.fuse),
        transform(lambda f: f),
    )


def test_a_break_goes_to_jax():
    def function(x):
        y = jax.nn.softplus(x * 2) + 1
        return y.sum() if y.min() > 0 else y.max()

    assert_same(jax.grad, function, jnp.asarray(X))
    with pytest.raises(jax.errors.TracerBoolConversionError):
        jax.jit(mf.fuse(function))(X)


def test_arrays_that_are_not_traced():
    constant, counts = jnp.asarray(X), np.zeros(1)

    @mf.fuse
    def scaled(data, w, counts):
        counts += 1
        return data @ w

    found = jax.jit(lambda w: scaled(X.astype(float), w, counts) + mf.negative(constant))(W)
    assert_allclose(found, X @ W - X, atol=1e-6)
    assert counts == 1

    def writes(w):
        counts[0] = w.sum()

    with pytest.raises(TypeError, match="JAX tracks cannot be written"):
        jax.jit(mf.fuse(writes))(W)


def test_an_executable_outlasts_the_function_and_its_cache():
    compiled = jax.jit(lambda w, x: mf.fuse(layers)(w, x, 0.25)).lower(W, X).compile()
    for _ in range(2):
        assert_allclose(compiled(W, X), layers(W, X, 0.25), atol=1e-5)
        mf.clear_cache()


def test_our_gradient_inside_jit():
    assert_allclose(jax.jit(mf.grad(loss))(W, X), jax.grad(loss)(W, X), rtol=1e-4)


def test_an_error_in_the_data_is_raised():
    with pytest.raises(Exception, match="index 7 is out of range"):
        jax.jit(lambda x, i: mf.take(x, i))(X[0], jnp.array([7])).block_until_ready()


def test_halves_and_complex_numbers():
    total = mf.fuse(lambda x: (x * x).sum())
    assert jax.jit(jax.grad(total))(jnp.ones(3, jnp.bfloat16)).tolist() == [2, 2, 2]
    assert jax.jit(total)(jnp.array([1j])) == -1


def test_a_traced_number_takes_the_type_of_the_array():
    halves = jnp.arange(4, dtype=jnp.float16)
    scaled = lambda rate, x: (x * rate + x * (rate * rate + 1)).sum()
    assert_same(jax.jit, scaled, 2.0, halves)
    assert_same(lambda f: jax.value_and_grad(f, (0, 1)), scaled, 2.0, halves)
    assert_same(jax.jit, lambda count, x: x * count, 3, halves.astype(jnp.int8))


def test_what_is_made_of_traced_ints_stays_untyped():
    def shifted(n, m, x):
        offsets = (
            n * n,
            -n,
            abs(n),
            n**2,
            jnp.where(n > 1, n, 2),
            jnp.full(4, n) + 1,
            n + m,
            m.max(),
        )
        return [x + offset for offset in offsets], (n * 2**30 + 5) // 2

    x, m = jnp.arange(4, dtype=jnp.int8), jnp.full(4, 2)
    assert_same(jax.jit, shifted, 3, m, x)
    assert_same(lambda f: jax.jit(lambda n: x + f(n)), lambda n: n * n + 1, 3)


@pytest.mark.parametrize("has_64_bits", [False, True])
@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_what_is_made_of_untyped_floats_stays_so(transform, has_64_bits):
    def function(w, x):
        return w * x, jnp.sin(w) * 2, jnp.where(x > 0, 1.0, 2.0), jnp.full(3, 1.0) + w

    fused, x = transform(mf.fuse(function)), jnp.ones(3, "float16")
    with jax.enable_x64(has_64_bits):
        for w in [jnp.asarray(2.0), jnp.float32(2)] * 2:
            for ours, theirs in zip(fused(w, x), function(w, x), strict=True):
                assert (ours.dtype, ours.weak_type) == (theirs.dtype, theirs.weak_type)
                assert_allclose(ours, theirs, rtol=1e-6)


def test_pythons_own_numbers_keep_their_bits():
    def timed(x):
        t, steps = 0.0, 1 << 40
        for n in range(9):
            x, t, steps = x * t + 1, t + 0.1, steps + n
        return x, t, steps

    assert mf.fuse(timed)(jnp.ones(2))[1:] == timed(jnp.ones(2))[1:]


def test_a_float_beside_a_mapped_array():
    function = lambda b, x: jnp.tanh(x * b).sum()
    assert_same(lambda f: jax.vmap(jax.grad(f), (None, 0)), function, 1.5, X)


def test_an_untyped_int_is_told_from_a_typed_one():
    x, scaled = jnp.arange(4, dtype=jnp.int8), mf.fuse(lambda n, x: x * n)
    for n in [jnp.asarray(3), jnp.int32(3)] * 3:
        assert scaled(n, x).dtype == (x * n).dtype


def test_a_generator_refuses_to_repeat_its_numbers():
    rng = mf.random.default_rng(0)
    noise = mf.fuse(lambda: rng.random(3, "float32"))
    assert len({noise().tobytes() for _ in range(4)}) == 4  # by now it is replayed

    def per_step(x):
        own = mf.random.default_rng(1)
        return jax.lax.fori_loop(0, 3, lambda _, x: x + own.random(3, "float32"), x)

    for function in (
        lambda x: x + noise(),
        mf.fuse(lambda x: x + rng.random(3, "float32")),
        jax.grad(lambda x: (x * mf.random.random(3, "float32")).sum()),
        lambda x: x + mf.random.default_rng().random(3, "float32"),
        per_step,
    ):
        with pytest.raises(TypeError, match="would repeat its numbers"):
            jax.jit(function)(W[0])


def test_a_generator_works_where_it_would_not_repeat():
    rng = mf.random.default_rng(0)
    slope = jax.grad(mf.fuse(lambda x: (x * rng.random(3, "float32")).sum()))
    assert (slope(jnp.ones(3)) != slope(jnp.ones(3))).all()
    seeded = mf.fuse(lambda x: (x * mf.random.default_rng(5).random(3, "float32")).sum())
    assert_allclose(jax.jit(jax.grad(seeded))(W[0]), mf.random.default_rng(5).random(3, "float32"))
