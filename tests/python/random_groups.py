"""Random programs on a batch of items, most of whose stages keep the items apart.

Values stay small whole numbers, so that every grouping of every sum gives the same answer.
"""

import random

import numpy as np

# Each makes an array like x and y, [items, rows, columns], from them and from w and m. All items
# share w, [columns, columns], and each has its own m, [rows, rows].
STAGES = [
    "{a} + {b}",
    "np.maximum({a}, {b}) * 2 - {a}",
    "np.where({a} > {b}, {a}, t - {b})",
    "{a} @ w",
    "m @ {a}",
    "({a} @ {b}.mT % 5) @ {a}",
    "{a} - {b}.max(axis={axis}, keepdims=True)",
    "{a} * {b}.sum(axis={axis}, keepdims=True)",
    "{a} + ({b} > 2).all(axis={axis}, keepdims=True)",
    "{a} + {b}.argmin(axis={own}, keepdims=True).astype(x.dtype)",
    "{a} + np.cumsum({b}, axis={own})",
    "{a} + np.roll({b}, {shift}, {own})",
    "{a} - np.flip({b}, {own})",
    "np.concatenate([{a}[..., 1:], {b}[..., :1]], axis=-1)",
    "np.tril({a}) + {b}[:, :1]",
    "{a} + np.arange(len(x)).astype(x.dtype)[:, None, None]",
    "{a} + {b}[:, t % x.shape[1]][:, None]",
    "{a} + feed[t]",
    "({a}[..., None] + w).max(axis=2)",
    "{a} + ({b} @ w[:, :2]).sum(axis=2, keepdims=True)",
]
# These mix the items, so a group must end at them or be refused.
MIXING = [
    "{a} + {b}.sum(axis=0) % 7",
    "{a} + {b}.max()",
    "{a} - {b}[::-1]",
    "{a} + np.roll({b}, 1, 0)",
    "{a} + {b}[t % len(x)]",
    "{a} + {b}[:, 0].T @ {a}[:, 0] % 7 @ w[0]",
]
UPDATES = ["{a}[:, 0] = {b}[:, -1]", "{a}[..., 1:] = {a}[..., :-1]", "history[t] = {a}[:, 0]"]

# items, rows, columns: for a thread, for a warp or a block, and for strips on the CPU
SHAPES = [
    (1, 3, 3),
    (5, 1, 4),
    (3, 3, 3),
    (1031, 2, 3),
    (4100, 4, 4),
    (67, 9, 33),
    (1201, 7, 35),
    (4099, 1, 67),
    (3001, 1, 21),
    (2053, 1, 32),
]


def random_group(seed):
    """The text of `program`, and its arguments."""
    dice = random.Random(seed)

    def statement():
        a, b = dice.choices("xyz", k=2)
        words = {"a": a, "b": b, "own": dice.choice([1, 2]), "shift": dice.choice([-1, 1, 2])}
        words["axis"] = dice.choice([1, 2, (1, 2)])
        if dice.random() < 0.15:
            return dice.choice(UPDATES).format(**words)
        stage = dice.choice(MIXING if dice.random() < 0.1 else STAGES).format(**words)
        return f"{dice.choice([a, 'x', 'z'])} = ({stage}) % 11 - 4"

    items, rows, columns = dice.choice(SHAPES)
    steps = dice.choice([1, 7, 7]) if columns < 60 else dice.choice([1, 1, 1, 5])
    body = "".join(f"        {statement()}\n" for _ in range(dice.randint(2, 6)))
    results = dice.choice(
        ["x, y, z, history", "x,", "z.sum(axis=2), history", "(x * z).sum(axis=0),"]
    )
    text = (
        "def program(x, y, w, m, feed):\n"
        "    x, y, z = x.copy(), y.copy(), x - y\n"
        f"    history = np.zeros_like(x, shape=({steps}, {items}, {columns}))\n"
        f"    for t in range({steps}):\n{body}"
        f"    return {results}\n"
    )
    shapes = [
        *[(items, rows, columns)] * 2,
        (columns, columns),
        (items, rows, rows),
        (steps, items, 1, 1),
    ]
    dtype, numbers = dice.choice(["float32", "float64", "int32"]), np.random.default_rng(seed)
    arrays = [numbers.integers(-4, 5, shape).astype(dtype) for shape in shapes]
    return text, [np.asfortranarray(x) if dice.random() < 0.15 else x for x in arrays]
