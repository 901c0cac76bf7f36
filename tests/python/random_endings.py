"""Random loops whose test computes what their step needs too, and whose states trade places.

Values stay small whole numbers, so that every grouping of every sum gives the same answer.
"""

import random

import numpy as np

SHAPES = [(3,), (2, 2), (64,), (50, 3), (130, 70)]
VALUES = [
    "({x} + np.roll({y}, 1, 0)) % 11",
    "({x} * 2 + s) % 11",
    "({x} + {y}.max(axis=0)) % 11",
    "np.cumsum({x}, axis=0) % 11",
    "({x}[::-1] + 1) % 11",
    "put({x}, s)",
    "put({x}, s)",
    "put({x}, {y}[-1])",
    "np.where(True, {x}, np.sin({y}).astype(s.dtype))",
    "iterate(5, lambda z: (z + z[::-1] + {y}) % 11, {x})",
    "iterate(5, lambda z: put(z, (z[-1] + s) % 11), {x}, until=lambda z: z.sum() % 3 == 0)",
]
PROGRAM = """\
def program(a, b, c, s):
    def put(x, y):
        x = x.copy()
        x[{place}] = y
        return x

    def shared(a, b, c, s):
        p = {p}
        q = {q}
        return p, q, (q.sum() + s) % 11

    def step(state):
        a, b, c, s = state
        p, q, r = shared(*state)
        return {arrays}, {number}

    def is_done(state):
        p, q, r = shared(*state)
        return ({tested}) % 7 == {goal}

    for _ in range({rounds}):
        a, b, c, s = iterate({limit}, step, ({start}, s), until={until})
        s = (s + 1) % 11
    return {results},
"""


def random_ending(seed):
    """The text of `program`, which calls `iterate`, and its arguments."""
    dice = random.Random(seed)

    def value(names):
        return dice.choice(VALUES).format(x=dice.choice(names), y=dice.choice(names))

    text = PROGRAM.format(
        place=dice.choice(["0", "1:", "::2"]),
        p=value("abc"),
        q=dice.choice([value("pabc"), "put(p, s)"]),
        arrays=", ".join(dice.choice([dice.choice("abcpq"), value("abcpq")]) for _ in range(3)),
        number=dice.choice(["r", "s", "(s + 1) % 11", "a.max()"]),
        tested=dice.choice(["r", "p.sum() + q.sum()", "q.reshape(-1)[1]", "state[3]"]),
        goal=dice.randrange(7),
        rounds=dice.choice([1, 1, 5]),
        limit=dice.choice([1, 2, 7, 30]),
        start=dice.choice(["a, b, c", "a, a, c", "a, b + 1, b"]),
        until=dice.choice(["is_done", "is_done", "is_done", "None"]),
        results=", ".join(dice.sample("abcs", dice.choice([1, 2, 4]))),
    )
    shape, dtype = dice.choice(SHAPES), dice.choice(["int64", "float64"])
    numbers = np.random.default_rng(seed)
    return text, [numbers.integers(0, 11, size).astype(dtype) for size in [shape] * 3 + [()]]
