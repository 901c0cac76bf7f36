"""Random loops whose counters pick, read and write the elements of small items.

Values stay small whole numbers, so that every grouping of every sum gives the same answer.
"""

import random

import numpy as np

SIDE = 6  # of each of an item's axes

# The sizes of an array's axes. Those of SIDE are an item's own.
SHAPES = [
    (SIDE,),
    (SIDE, SIDE),
    (100, SIDE),
    (1031, SIDE),
    (SIDE, 1031),
    (517, SIDE, SIDE),
    (SIDE, 517, SIDE),
    (SIDE, SIDE, 517),
    (9, 130, SIDE),
    (9, SIDE, 130),
]


class Writer:
    def __init__(self, dice, shape):
        self.dice, self.shape = dice, shape

    def element(self, counters):
        """One number for each item. No counter passes SIDE - 2."""
        t = self.dice.choice(counters)
        moving = [t, t, f"{t} + 1", f"{SIDE - 1} - {t}", f"-1 - {t}", f"{t} // 2", f"2 * {t} % 5"]
        picks = (
            self.dice.choice(self.dice.choice([moving, moving, ["0", "2", "-1"]]))
            if size == SIDE
            else ":"
            for size in self.shape
        )
        return f"{self.dice.choice('xxy')}[{', '.join(picks)}]"

    def line(self, counters):
        """All of an item's last axis."""
        last = max(axis for axis, size in enumerate(self.shape) if size == SIDE)
        t = self.dice.choice(counters)
        picks = (
            self.dice.choice([t, f"{t} + 1", "0"]) if size == SIDE and axis < last else ":"
            for axis, size in enumerate(self.shape)
        )
        axis = last - sum(size == SIDE for size in self.shape[:last])
        return f"{self.dice.choice('xxy')}[{', '.join(picks)}]", axis

    def statement(self, counters):
        a, b, c = (self.element(counters) for _ in range(3))
        (p, axis), (q, _) = self.line(counters), self.line(counters)
        return self.dice.choice(
            [
                f"{a} = {b} * 1",
                f"{a} = ({b} * 2 + {c}) % 11",
                f"{a} = ({a} - {b} + {counters[-1]}) % 7",
                f"{a} = ({b} + feed[{counters[0]}]) % 11",
                f"{a} = s * 1",
                f"{a} = {p}.max(axis={axis}) - {b} % 3",
                f"s = (s + {a}) % 11",
                f"s = np.where({a} > s, {b}, s) + feed[{counters[-1]}] % 2",
                f"{p} = ({q} + np.expand_dims({a}, {axis})) % 11",
                f"{p} = np.roll({q}, 1, {axis})",
                f"x = (x + y * {counters[-1]}) % 11",
                "x, y = y, x",
            ]
        )

    def loop(self, counters, depth):
        dice, indent = self.dice, "    " * (len(counters) + 1)
        t = "tu"[len(counters)]
        span = dice.choice([f"{SIDE - 1}", f"1, {SIDE - 1}", f"{SIDE - 2}, -1, -1", "0, 5, 2"])
        lines = [
            f"{indent}    {self.statement([*counters, t])}\n" for _ in range(dice.randint(1, 3))
        ]
        if depth > 1:
            lines.insert(dice.randint(0, len(lines)), self.loop([*counters, t], depth - 1))
        return f"{indent}for {t} in range({span}):\n{''.join(lines)}"


def random_walk(seed):
    """The text of `program`, and its arguments."""
    dice = random.Random(seed)
    shape = dice.choice(SHAPES)
    text = (
        "def program(x, y, s, feed):\n"
        "    x, y = x.copy(), y.copy()\n"
        f"{Writer(dice, shape).loop([], dice.choice([1, 1, 2]))}"
        f"    return {dice.choice(['x, y, s', 'x,', 's, y'])}\n"
    )
    items = tuple(size for size in shape if size != SIDE)
    dtype, numbers = dice.choice(["float32", "float64", "int64"]), np.random.default_rng(seed)
    shapes = [shape, shape, items, (SIDE, *items)]
    return text, [numbers.integers(0, 11, size).astype(dtype) for size in shapes]
