"""Random programs on grids, with every kind of edge. No sum leaves their bits open."""

import random

import numpy as np

MODES = ["constant", "edge", "wrap", "reflect", "symmetric"]

# The grid's shape, and how many of its last axes have neighbours.
GRIDS = [
    ((70_000,), 1),
    ((3, 70_001), 1),
    ((96, 512), 2),
    ((131, 389), 2),
    ((700, 50), 2),
    ((3, 64, 260), 2),
    ((40, 64, 72), 3),
    ((35, 69, 67), 3),
]


class Writer:
    def __init__(self, dice, shape, rank):
        self.dice, self.sizes = dice, shape[-rank:]

    def offsets(self):
        reach = 2 if len(self.sizes) < 3 and self.dice.random() < 0.2 else 1
        return [self.dice.randint(-reach, reach) for _ in self.sizes]

    def window(self, offsets, margin):
        spans = (f"{margin + by}:{by - margin or ''}" for by in offsets)
        return f"[..., {', '.join(spans)}]"

    def neighbour(self, name):
        """An array of the grid's shape."""
        offsets, rank = self.offsets(), len(self.sizes)
        if self.dice.random() < 0.5:
            return f"np.roll({name}, {tuple(offsets)}, {tuple(range(-rank, 0))})"
        margin = max(1, *map(abs, offsets))
        widths = f"[(0, 0)] * (u.ndim - {rank}) + [({margin}, {margin})] * {rank}"
        return (
            f"np.pad({name}, {widths}, '{self.dice.choice(MODES)}'){self.window(offsets, margin)}"
        )

    def face(self, axis, index):
        return f"[..., {index}{', :' * (len(self.sizes) - 1 - axis)}]"

    def statement(self):
        dice = self.dice
        a, b = dice.choices("uuv", k=2)
        axis = dice.randrange(len(self.sizes))
        middle = self.window([0] * len(self.sizes), 2)
        near = [self.window(self.offsets(), 2) for _ in range(3)]
        edge, source = dice.choice([(0, 1), (-1, -2), (0, -2), (-1, 1)])
        return dice.choice(
            [
                f"{a} = 0.5 * {a} + 0.25 * ({self.neighbour(a)} - {self.neighbour(b)})",
                f"{a} = np.maximum({self.neighbour(b)}, {a} * c) - 0.1 * {self.neighbour('c')}",
                f"{a}{middle} += c{near[0]} * ({b}{near[1]} - {a}{near[2]})",
                f"{a}{middle} = ({b}{near[0]} + {b}{near[1]}) / 3",
                f"{a}{self.face(axis, edge)} = {b}{self.face(axis, source)}",
                f"{a}{self.face(axis, edge)} = feed[t]",
                f"{a}{self.face(axis, self.sizes[axis] // 3)} += t",
                f"{a} = np.where(c > 0.4, {b}, {a} + profile)",
                f"u, v = 1.5 * u - v + 0.1 * {self.neighbour('u')}, u",
            ]
        )


def random_grid(seed):
    """The text of `program`, and its arguments."""
    dice = random.Random(seed)
    shape, rank = dice.choice(GRIDS)
    writer = Writer(dice, shape, rank)
    steps = dice.choice([17, 20, 23])
    statements = [f"u = u + 0.1 * ({writer.neighbour('u')} - {writer.neighbour('v')})"]
    statements += [writer.statement() for _ in range(dice.randint(0, 5 - rank))]
    dice.shuffle(statements)
    body = "".join(f"        {statement}\n" for statement in statements)
    text = (
        "def program(u, v, c, profile, feed):\n"
        "    u, v = u.copy(), v.copy()\n"
        f"    for t in range({steps}):\n{body}"
        f"    return {dice.choice(['u, v', 'u,', 'u.max(axis=-1),'])}\n"
    )
    dtype, numbers = dice.choice(["float32", "float32", "float64"]), np.random.default_rng(seed)
    shapes = [shape, shape, shape, shape[-1:], (steps,)]
    arrays = [numbers.uniform(0, 0.5, size).astype(dtype) for size in shapes]
    return text, [np.asfortranarray(x) if dice.random() < 0.1 else x for x in arrays]
