"""mf.random: known answers, the distributions, and new numbers where they are due."""

import pickle

import numpy as np
import pytest
from scipy import stats

import matfuse as mf
from program import evaluate
from support import assert_compiles_cleanly, captured

COUNT = 20_000


def word(first, second):
    return np.array([second << 32 | first], np.uint64)


# Random123's known-answer vectors for threefry2x32 with 20 rounds: counter, key and result.
@pytest.mark.parametrize(
    ("counter", "key", "result"),
    [
        ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
        ((0xFFFFFFFF, 0xFFFFFFFF), (0xFFFFFFFF, 0xFFFFFFFF), (0x1CB996FC, 0xBB002BE7)),
        ((0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), (0xC4923A9C, 0x483DF7A0)),
    ],
)
def test_known_answers(backend, counter, key, result):
    block = mf.threefry(backend.array(word(*key)), backend.array(word(*counter)))
    assert backend.numpy(block) == word(*result)


def test_a_stream_is_the_blocks_of_its_positions(backend):
    rng = mf.random.default_rng(backend.array(7))
    parts = [backend.numpy(rng.bits(size)).ravel() for size in [(2, 3), None, 0, 5]]
    blocks = mf.threefry(7, np.arange(12, dtype=np.uint64))
    np.testing.assert_array_equal(np.concatenate(parts), blocks, strict=True)
    later = mf.threefry(7, np.arange(12, 15, dtype=np.uint64))
    np.testing.assert_array_equal(backend.numpy(rng.random(3)), (later >> 11) / 2**53, strict=True)


DISTRIBUTIONS = [
    ("random", (), stats.uniform()),
    ("uniform", (-2, 3.5), stats.uniform(-2, 5.5)),
    ("standard_normal", (), stats.norm()),
    ("normal", (1, 2), stats.norm(1, 2)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
    ("exponential", (3,), stats.expon(scale=3)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("logistic", (1, 2), stats.logistic(1, 2)),
    ("gumbel", (1, 2), stats.gumbel_r(1, 2)),
    ("cauchy", (1, 2), stats.cauchy(1, 2)),
    ("rayleigh", (2,), stats.rayleigh(scale=2)),
    ("weibull", (1.5,), stats.weibull_min(1.5)),
    ("pareto", (3,), stats.lomax(3)),
    ("triangular", (1, 2, 5), stats.triang(0.25, 1, 4)),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "parameters", "law"), DISTRIBUTIONS)
def test_continuous_distributions(backend, name, parameters, law, dtype):
    rng = mf.random.default_rng(backend.array(1))
    sample = backend.numpy(getattr(rng, name)(*parameters, COUNT, dtype))
    assert sample.dtype == dtype and np.isfinite(sample).all()
    assert stats.kstest(sample, law.cdf).pvalue > 0.001


def assert_follows(sample, probabilities):
    counts = np.bincount(sample, minlength=len(probabilities))
    assert stats.chisquare(counts, np.multiply(probabilities, len(sample))).pvalue > 0.001


def test_discrete_distributions():
    rng = mf.random.default_rng(2)
    assert_follows(rng.bernoulli(0.3, COUNT), [0.7, 0.3])
    assert_follows(np.minimum(rng.geometric(0.5, COUNT), 4) - 1, [0.5, 0.25, 0.125, 0.125])
    assert_follows(rng.integers(7, size=COUNT), [1 / 7] * 7)
    assert_follows(rng.integers(-2, 2, COUNT, np.int8, endpoint=True) + 2, [0.2] * 5)
    assert rng.geometric(1.0, 9).tolist() == [1] * 9
    assert rng.bernoulli(np.array([0, 1])).tolist() == [False, True]


@pytest.mark.parametrize(
    ("low", "last", "dtype"),
    [
        (5, 5, "int16"),
        (0, 255, "uint8"),
        (-10, 3 << 61, "int64"),
        (-(2**63), 2**63 - 2, "int64"),
        (-(2**63), 2**63 - 1, "int64"),
        (2**63, 2**64 - 1, "uint64"),
    ],
)
def test_integers_scale_a_fraction_of_128_bits(backend, low, last, dtype):
    positions = np.arange(50, dtype=np.uint64)
    first, second = (mf.threefry(3, positions + half).tolist() for half in (0, 2**63))
    count = last - low + 1
    expected = [low + ((a << 64 | b) * count >> 128) for a, b in zip(first, second, strict=True)]
    for high, endpoint in [(last, True), (last + 1, False)][: 1 + (last < 2**64 - 1)]:
        drawn = mf.random.default_rng(backend.array(3)).integers(low, high, 50, dtype, endpoint)
        assert drawn.dtype == dtype and drawn.tolist() == expected


def test_neighbouring_positions_and_seeds_are_unrelated():
    a, b = (mf.random.default_rng(seed).standard_normal(COUNT, np.float32) for seed in (0, 1))
    c, d = (child.standard_normal(COUNT) for child in mf.random.default_rng(0).spawn(2))
    correlations = np.corrcoef([a, np.roll(a, 1), a * a, b, c, d]) - np.eye(6)
    assert abs(correlations).max() < 5 / COUNT**0.5


@pytest.mark.parametrize(("shape", "axis"), [((2, 30_000), 0), ((20_000, 1, 3), 2), ((60_001,), 0)])
def test_normal_numbers_that_share_a_word_are_its_two_halves(backend, shape, axis):
    rng = mf.random.default_rng(backend.array(4))
    sample = backend.numpy(rng.standard_normal(shape, "float32"))
    words = np.moveaxis(mf.random.default_rng(4).bits(shape), axis, -1)[..., ::2]
    halves = np.ascontiguousarray(words).view(np.int32)[..., : shape[axis]].astype(float)
    expected = np.copysign(stats.norm.ppf((abs(halves) + 0.5) / 2**32), halves)
    np.testing.assert_allclose(np.moveaxis(sample, axis, -1), expected, rtol=0, atol=2e-6)


def test_parameters_give_the_shape_and_the_type():
    rng = mf.random.default_rng(0)
    centres = np.array([0, 100, 200], np.float32)
    sample = rng.normal(centres, 0.1)
    assert sample.dtype == np.float32 and abs(sample - centres).max() < 1
    assert rng.normal(centres, size=(2, 3), dtype=np.float64).shape == (2, 3)
    assert rng.random().shape == () and rng.random().dtype == np.float64
    assert (rng.integers(centres.astype(int), [1, 101, 201]) == centres).all()


def walk(rng, x, steps):
    for _ in range(steps):
        x = x + rng.integers(1000, size=x.shape) - rng.integers(1000)
    return x


def iterated_walk(rng, x, steps):
    return mf.iterate(steps, lambda x: walk(rng, x, 1), x)


def walk_until(rng, x, steps):
    step = lambda state: (walk(rng, state[0], 1), state[1] + 1)
    return mf.iterate(99, step, (x, 0), until=lambda state: state[1] == steps)[0]


def nested_walk(rng, x, steps):
    for _ in range(6):
        x = iterated_walk(rng, x, steps // 6)
    return x


@pytest.mark.parametrize("function", [walk, iterated_walk, walk_until, nested_walk])
def test_every_step_and_call_draws_what_plain_code_does(backend, function):
    ours, plain = mf.random.default_rng(backend.array(5)), mf.random.default_rng(5)
    fused, x = mf.fuse(function, whole=True), np.zeros(9, int)
    for _ in range(3):
        result = backend.numpy(fused(ours, backend.array(x), 12))
        np.testing.assert_array_equal(result, walk(plain, x, 12), strict=True)
    assert len(fused.explain(plain, x, 60).steps) < 12


def test_a_function_without_source_draws_without_a_break():
    scope = {"rng": mf.random.default_rng(5)}
    noisy = mf.fuse(eval("lambda x: x + rng.random(3) + rng.random(3)", scope), whole=True)
    expected = mf.random.default_rng(5).random((2, 2, 3)).sum(axis=1)
    np.testing.assert_array_equal([noisy(np.zeros(3)) for _ in range(2)], expected)


def never_runs_again(monkeypatch):
    monkeypatch.setattr(mf.random.Generator, "_state", None)


@pytest.mark.parametrize("way", ["closure", "argument", "module"])
def test_a_replay_draws_new_numbers(way, monkeypatch):
    rng = mf.random.default_rng(4)
    mf.random.seed(4)
    expected = mf.random.default_rng(4).random((4, 3))
    noisy = {
        "closure": mf.fuse(lambda x, _: x + rng.random(3)),
        "argument": mf.fuse(lambda x, given: x + given.random(3)),
        "module": mf.fuse(lambda x, _: x + mf.random.random(3)),
    }[way]
    arguments = np.zeros(3), rng if way == "argument" else None
    first = noisy(*arguments)
    never_runs_again(monkeypatch)
    np.testing.assert_array_equal([first, *(noisy(*arguments) for _ in range(3))], expected)


def test_a_seed_repeats_the_numbers():
    inside = mf.fuse(lambda x, seed: x + mf.random.default_rng(seed).random(3), whole=True)
    expected = mf.random.default_rng(8).random(3)
    for seed in (8, 8, 8, np.array(8), np.array(8)):
        np.testing.assert_array_equal(inside(np.zeros(3), seed), expected)
    assert len({inside(np.zeros(3), None)[0] for _ in range(4)}) == 4

    @mf.fuse
    def reseeded(x):
        mf.random.seed(8)
        return x + mf.random.random(3)

    for _ in range(3):
        np.testing.assert_array_equal(reseeded(np.zeros(3)), expected)


def test_a_generator_outlives_the_call_that_made_it():
    def start(x):
        rng = mf.random.default_rng(6)
        return x + rng.random(2), rng

    for _ in range(3):
        first, rng = mf.fuse(start)(np.zeros(2))
        rest = pickle.loads(pickle.dumps(rng)).random(2)
        np.testing.assert_array_equal([*first, *rest], mf.random.default_rng(6).random(4))


def test_jax_arrays():
    jnp = pytest.importorskip("jax.numpy")
    rng = mf.random.default_rng(4)
    noisy = mf.fuse(lambda x: x + rng.random(3, jnp.float32))
    results = [noisy(jnp.zeros(3, jnp.float32)) for _ in range(3)]
    np.testing.assert_array_equal(results, mf.random.default_rng(4).random((3, 3), np.float32))


def test_a_seed_may_be_traced_by_jax():
    jax = pytest.importorskip("jax")
    draw = mf.fuse(lambda seed: mf.random.default_rng(seed).random(3, np.float32))
    jitted = jax.jit(draw)
    for seed in (1, 2):
        np.testing.assert_array_equal(jitted(np.int32(seed)), draw(seed), strict=True)


def test_the_command_line_draws_the_same():
    drawn, *_ = evaluate("random.normal(1, 2, (2, 3), seed=9)")
    np.testing.assert_array_equal(drawn, mf.random.default_rng(9).normal(1, 2, (2, 3)))


@pytest.mark.gpu
def test_replays_of_a_captured_graph_draw_new_numbers():
    import cupy

    rng, on_host = mf.random.default_rng(cupy.array(4)), mf.random.default_rng(4)
    noisy, x = mf.fuse(lambda x, rng: x + rng.random(3)), cupy.zeros(3)
    out = noisy(x, rng)
    _, replay = captured(cupy, lambda: noisy(x, rng, out=out))
    for expected in on_host.random((3, 3))[1:]:
        replay()
        np.testing.assert_array_equal(out.get(), expected)
    with pytest.raises(TypeError, match="Seed it with an array on the GPU"):
        captured(cupy, lambda: noisy(x, on_host))


def test_paths_draw_their_noise_on_the_chip():
    rng = mf.random.default_rng(0)

    @mf.fuse
    def paths(s, v):
        for _ in range(250):
            z = rng.standard_normal((2, *s.shape), np.float32)
            root = np.sqrt(np.maximum(v, 0) / 250)
            s, v = s * np.exp(root * z[0]), v + 0.3 * root * (z[1] - z[0])
        return s

    x = mf.ArraySpec((1 << 20,))
    plan = paths.explain(x, x, target="sm_90")
    assert all(step.repeats == 1 for step in plan.steps), plan
    assert not any("double" in source for step in plan.steps for source in step.sources)
    assert_compiles_cleanly(plan)


def test_a_drawn_index_needs_no_check():
    rng = mf.random.default_rng(0)
    pick = mf.fuse(lambda x: x[rng.integers(len(x), size=10)])
    assert "wait" not in str(pick.explain(mf.ArraySpec((1000,)), target="sm_90"))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda rng: mf.random.default_rng(-1), ValueError, "from 0 to"),
        (lambda rng: mf.random.default_rng(0.5), TypeError, "a seed is an int"),
        (lambda rng: mf.random.default_rng(np.arange(2)), TypeError, "an array of one"),
        (lambda rng: rng.integers(3, 3), ValueError, "the range from 3 must not be empty"),
        (lambda rng: rng.integers(257, dtype=np.uint8), ValueError, "must fit in uint8"),
        (lambda rng: rng.integers(2.5), TypeError, "must be integers: got float64"),
        (lambda rng: rng.normal(dtype=int), TypeError, "normal: gives floats"),
        (lambda rng: rng.normal(np.zeros(3), size=2), ValueError, "cannot broadcast 3 to 2"),
        (lambda rng: rng.random(-1), ValueError, "sizes cannot be negative"),
    ],
)
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(mf.random.default_rng(0))


def test_iterate_carries_any_array_that_its_body_writes_to():
    def tally(x, counts, rows):
        def step(state, row):
            counts[row] += state
            return state + counts.sum(), counts[0]

        def overwrite(state, row):
            rows[...] = 0
            return state + row

        return *mf.iterate(40, step, x, over=rows, collect=True), mf.iterate(
            3, overwrite, x, over=rows[:3]
        )

    rows, counts, state, firsts = np.arange(1, 41) % 3, np.zeros(3, int), 1, []
    ours = counts.copy()
    assert len(mf.fuse(tally).explain(np.array(1), ours, rows).steps) < 20
    last, collected, total = mf.fuse(tally)(np.array(1), ours, rows.copy())
    with np.errstate(over="ignore"):
        for row in rows:
            counts[row] += state
            state += counts.sum()
            firsts.append(counts[0])
    assert (last, total, collected.tolist(), ours.tolist()) == (state, 2, firsts, counts.tolist())
