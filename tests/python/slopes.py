"""Checks derivatives against differences of the plain function, and makes programs to try."""

import numpy as np

import matfuse as mf

STEP = 1e-5


def difference(function, arrays, directions):
    """The slope along `directions`. The function gets copies, which it may change."""

    def at(t):
        return np.asarray(function(*(x + t * d for x, d in zip(arrays, directions, strict=True))))

    return (8 * (at(STEP) - at(-STEP)) - (at(2 * STEP) - at(-2 * STEP))) / (12 * STEP)


def weighed(function):
    """One number, in which each element of the result counts differently."""

    def loss(*arrays):
        result = function(*arrays)
        return np.sum(result * np.cos(np.arange(1.0, result.size + 1)).reshape(result.shape))

    return loss


def assert_has_slopes(backend, function, *arrays, order=1):
    """Each argument's gradient, and then the gradient of those in turn."""
    loss, rng = weighed(function), np.random.default_rng(1)
    everything = tuple(range(len(arrays)))
    for _ in range(order):
        gradient = mf.grad(loss, everything)
        found = backend.numpy(gradient(*map(backend.array, arrays)))
        directions = [rng.normal(size=x.shape) for x in arrays]
        for i, x in enumerate(arrays):
            assert (found[i].shape, found[i].dtype) == (x.shape, x.dtype)
            only = [d * (j == i) for j, d in enumerate(directions)]
            scale = 1 + np.abs(found[i]).sum()
            np.testing.assert_allclose(
                np.sum(found[i] * only[i]),
                difference(loss, arrays, only),
                atol=1e-7 * scale,
                rtol=0,
            )
        loss = _along(gradient, directions)


def _along(gradient, directions):
    return lambda *x: sum(np.sum(g * d) for g, d in zip(gradient(*x), directions, strict=True))


# Each makes a 4x4 array from A, B and C, and keeps values of about 1.
_EXPRESSIONS = """
A * B
A - 0.5 * B
A / (2 + B * B)
np.tanh(A)
np.sin(A + B)
np.sqrt(1 + A * A)
np.where(A > 0.2, np.log(np.where(A > 0.2, A, 1)), B)
np.maximum(A, B + 0.1)
A @ B / 2
np.tril(A) @ B.T / 2
(A @ B[0])[:, None] * C / 2
np.outer(A[1], B[:, 2])
(A.reshape(2, 2, 4) @ B).reshape(4, 4) / 2
A.T
A[::-1, :] + B[:, ::-1]
A.reshape(2, 8).T.reshape(4, 4)
np.concatenate([A[:1], B[1:3], C[::4]])
np.concatenate([A[::2].reshape(4, 2), B.reshape(8, 2)[1::2]], axis=1)
np.roll(A, 1, 0) + np.roll(B, -2, 1)
np.pad(A[1:-1, 1:], ((1, 1), (0, 1)), mode="edge")
np.diag(np.diagonal(A)) + np.triu(B, 1)
A[[2, 0, 2, 3]]
A[:, [1, 1, 0, 3]] * B[[0, 3, 3, 1], [2, 2, 2, 0]]
A - A.mean(0)
A * B.sum(1, keepdims=True) / 2
A + B.max(1)
A * np.tanh(B).prod(0)
A + B.std()
np.cumsum(A, 1) / 2
np.cumprod(np.tanh(A), 0)
mf.scan(lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]), (np.sin(A), B), (1, 0))[1]
mf.sweep(lambda p, x, n, o: np.sin(p) * o + x * n, A, B)
mf.stencil(lambda u: u[0, 1] * u[-1, 0] + u[0, 0], A, boundary="wrap")
mf.iterate(3, lambda x, row: np.sin(x) + row * C[0], A, over=B)
""".strip().splitlines()

# T is the counter of a loop around it, or a number.
_UPDATES = """
V[1:3] = E[:2]
V[T % 4] = E[1]
V[:, T % 4] *= np.cos(E[0])
V[1:] += 0.5 * np.sin(V[:-1])
V[V > 0.3] *= 0.5
V[[0, 2, 0]] = E[:3]
V[::2, 1::2] -= E[:2, :2] / 2
V[T % 4, 1] = E[2, (T + 1) % 4]
""".strip().splitlines()


def random_source(seed):
    """Of a function of three 4x4 arrays."""
    rng = np.random.default_rng(seed)
    pick = lambda items: items[rng.integers(len(items))]

    def expression():
        text = pick(_EXPRESSIONS)
        for name in "ABC":
            text = text.replace(name, pick("xyz"))
        return f"({text})"

    def block(counter, depth):
        for _ in range(rng.integers(2, 4)):
            roll, target = rng.random(), pick("xyz")
            if roll < 0.25 and depth < 2:
                yield f"for t{depth} in range({rng.integers(5, 8)}):"
                yield from (f"    {line}" for line in block(f"t{depth}", depth + 1))
            elif roll < 0.5:
                update = pick(_UPDATES).replace("V", target).replace("T", counter)
                yield update.replace("E", f"np.sin{expression()}")
            else:
                yield f"{target} = np.tanh({expression()} + 0.3 * {pick('xyz')})"

    lines = ["x, y, z = x.copy(), y.copy(), z.copy()", *block("1", 0), "return x + y * z"]
    return "def program(x, y, z):\n" + "".join(f"    {line}\n" for line in lines)
