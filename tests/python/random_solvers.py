"""Random loops around a fixed matrix.

Values stay small whole numbers, so that every grouping of every sum gives the same answer.
"""

import random

import numpy as np

# The matrix is a, [m, n]. The vectors u and p have length m, and v and q length n, perhaps for each
# of a batch. A stage makes a vector like {x} and {y}, for which {a} is the matrix or its transpose,
# and {z} is a vector of the other length. s is a scalar.
THROUGH_THE_MATRIX = [
    "{z} @ {a}.T",
    "{x} + ({a} @ {z}.T).T",
    "({z} * {z} - s) @ {a}.T - {y}",
    "({a} + {z}[..., None, :]).max(axis=-1) + ({a} * {z}[..., None, :]).sum(axis=-1)",
    "np.abs({a} - {z}[..., None, :] + {x}[..., None]).sum(axis=-1)",
    "({a} * {z}[..., None, :]).argmax(axis=-1).astype(a.dtype)",
    "({a} > {z}[..., None, :] + 7).any(axis=-1) + {x}",
    "{x} + ({a} * {z}[..., None, :] > {y}[..., None]).astype(a.dtype).sum() % 5",
]
BESIDE_IT = [
    "{x} + {y} * s",
    "np.where({x} > {y}, {x}, t - {y})",
    "{x} + ({z} * {z}).sum(axis=-1, keepdims=True) % 7",
    "{x} - {y}.max() + {z}.min(axis=-1, keepdims=True)",
    "{x} + {y}.argmin(axis=-1, keepdims=True).astype(a.dtype)",
    "{x} + np.roll({y}, {shift}, -1)",
    "{x} - {y}[..., ::-1]",
    "{x} + {z}[..., 3:4]",
    "{x} + {z}[..., t, None]",
    "{x} + np.arange({x}.shape[-1]).astype(a.dtype)",
    "{x} + feed[t, : {x}.shape[-1]]",
    "np.concatenate([{x}[..., 5:], {z}[..., :5]], axis=-1)",
]
OTHER_STATEMENTS = [
    "s = ({x} * {y} % 3).sum() % 5",
    "{x}[..., 0] = s",
    "{x}[..., 1:] = {x}[..., :-1]",
    "history[t] = v",
    "history[t] = q",
    "v = history[t // 2] - v % 3",
]

# batch, m, n: in registers, with some in shared memory, tall, wide, batched, and streamed
SHAPES = [
    ((), 601, 601),
    ((), 515, 1300),
    ((), 2901, 2400),
    ((), 9001, 37),
    ((), 70, 4099),
    ((3,), 700, 530),
    ((21,), 640, 320),
    ((), 130_003, 101),
]
STEPS = 12


def random_solver(seed):
    """The text of `program`, and its arguments."""
    dice = random.Random(seed)
    batch, m, n = dice.choice(SHAPES)

    def statement(templates, side):
        own, other = ("up", "vq") if side else ("vq", "up")
        x, y = dice.choices(own, k=2)
        words = {"x": x, "y": y, "z": dice.choice(other), "a": "a" if side else "a.T"}
        text = dice.choice(templates).format(shift=dice.choice([-1, 2]), **words)
        return text if templates is OTHER_STATEMENTS else f"{dice.choice(own)} = ({text}) % 11 - 4"

    # A reference that makes arrays of the matrix's size would be slow for the largest.
    passes = THROUGH_THE_MATRIX[:3] if m * n > 10**6 else THROUGH_THE_MATRIX
    lines = [statement(passes, True), statement(passes, False)]
    for _ in range(dice.randint(0, 4)):
        templates = dice.choice([passes, BESIDE_IT, BESIDE_IT, OTHER_STATEMENTS])
        lines.insert(dice.randint(0, len(lines)), statement(templates, dice.random() < 0.5))
    body = "".join(f"        {line}\n" for line in lines)
    text = (
        "def program(a, u, v, feed):\n"
        "    u, p, v, q, s = u.copy(), u + 1, v.copy(), v - 1, v.max()\n"
        f"    history = np.zeros(({STEPS}, *v.shape), a.dtype) + v\n"
        f"    for t in range({STEPS}):\n{body}"
        "    return u, p, v, q, s, history\n"
    )
    rng, dtype = (
        np.random.default_rng(seed),
        dice.choice(["float32", "float32", "float64", "int32"]),
    )
    shapes = (m, n), (*batch, m), (*batch, n), (STEPS, max(m, n))
    a, *others = (rng.integers(-2, 3, shape, np.int8).astype(dtype) for shape in shapes)
    return text, [np.asfortranarray(a) if dice.random() < 0.25 else a, *others]
