"""Random fronts that spread over a grid until they stop, with small states that watch and count.

Values stay small whole numbers, so that every grouping of every sum gives the same answer.
"""

import random

import numpy as np

SHAPES = [(200, 256), (201, 259), (50_001,)]
CHANGES = ["(v - u).max()", "(v - u).sum(dtype=u.dtype)", "(v != u).any().astype(u.dtype)"]
WATCHES = [
    "n = n + 1",
    "n = (n * 3 + 1) % 11",
    "a = np.maximum(a, change)",
    "a = (a + change) % 11",
    "a, b = b, a",
    "b = (b + v.min() + 1) % 11",
    "b = change * 1",
]


def random_front(seed):
    """The text of `program`, which calls `iterate`, and its arguments."""
    dice = random.Random(seed)
    shape = dice.choice(SHAPES)
    near = (f"np.roll(u, {by}, {dice.randrange(len(shape))})" for by in (1, -1))
    body = [
        f"v = np.maximum(u, np.maximum({', '.join(near)}) - 1)",
        f"change = {dice.choice(CHANGES)}",
        *dice.choices(WATCHES, k=dice.randint(1, 3)),
    ]
    results = dice.sample(["u", "change", "n", "a", "b"], dice.choice([1, 2, 3, 5]))
    limit = dice.choice([97, 120, 500])
    text = (
        "def program(u, change, n, a, b):\n"
        "    def step(state):\n"
        "        u, change, n, a, b = state\n"
        + "".join(f"        {line}\n" for line in body)
        + "        return v, change, n, a, b\n"
        "    u, change, n, a, b = iterate(\n"
        f"        {limit}, step, (u, change, n, a, b), until=lambda s: s[1] == 0\n"
        "    )\n"
        f"    return {', '.join(results)},\n"
    )

    # A peak's height is the number of steps, and a GPU takes those in rounds of 24.
    dtype = dice.choice(["float32", "float64", "int32"])
    u = np.zeros(shape, dtype)
    u.flat[dice.randrange(u.size)] = dice.choice([5, 24, 24, 25, 47, 48])
    return text, [u, np.array(1, dtype), np.array(0), np.array(1, dtype), np.array(2, dtype)]
