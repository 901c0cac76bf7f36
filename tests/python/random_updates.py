"""Seeded random programs that update arrays in place, through views and in loops.

Values are whole numbers, and floats are kept small, so every result is exact.
"""

import dataclasses
import linecache
import random

import numpy as np

SIDE = 8  # of every array that is not a view, so any counter can index any axis
VECTORS, MATRICES = ("u", "v", "w"), ("a", "b")


@dataclasses.dataclass(frozen=True)
class Program:
    seed: int
    source: str
    arguments: tuple
    has_source: bool
    whole: bool

    def function(self):
        name = f"<random updates {self.seed}>"
        if self.has_source:
            linecache.cache[name] = (len(self.source), None, self.source.splitlines(True), name)
        namespace = {}
        exec(compile(self.source, name, "exec"), namespace)
        return namespace["program"]


class _Writer:
    def __init__(self, dice, dtype, may_break):
        self.dice, self.may_break = dice, may_break
        self.is_float = np.dtype(dtype).kind == "f"
        self.lines, self.counters, self.branches = [], [], 0

    def pick(self, *choices):
        return self.dice.choice(choices)

    def emit(self, line):
        self.lines.append("    " * (1 + len(self.counters) + self.branches) + line)

    def position(self):
        if not self.counters or self.dice.random() < 0.25:
            return str(self.dice.randrange(-SIDE, SIDE))
        t, s = self.pick(*self.counters), self.pick(*self.counters)
        return self.pick(t, t, f"{t} - 1", f"-1 - {t}", f"{t} // 2", f"({t} + 3 * {s}) % {SIDE}")

    def span(self, size):
        """A slice of `size` elements."""
        if size == SIDE:
            return self.pick(":", ":", "::-1")
        if size <= SIDE // 2 and self.counters and self.dice.random() < 0.3:
            start = f"{self.pick(*self.counters)} // 2"
            return f"{start} : {start} + {size}"
        step = self.pick(1, 1, 2) if 2 * size <= SIDE else 1
        start = self.dice.randrange(SIDE - (size - 1) * step)
        last = start + (size - 1) * step
        if self.dice.random() < 0.2:
            return f"{last}:{start - 1 if start else ''}:{-step}"
        return f"{start}:{last + 1}:{step}"

    def shape(self):
        sizes = (SIDE, SIDE, SIDE - 1, 4, 3, 1)
        return tuple(self.pick(*sizes) for _ in range(self.pick(0, 1, 1, 1, 2, 2)))

    def view(self, shape):
        matrix = self.pick(*MATRICES) + self.pick("", "", ".T")
        if len(shape) == 2:
            return f"{matrix}[{self.span(shape[0])}, {self.span(shape[1])}]"
        at, along = self.position(), self.span(*shape) if shape else self.position()
        vector = f"{self.pick(*VECTORS)}[{along}]"
        lines = f"{matrix}[{at}, {along}]", f"{matrix}[{along}, {at}]", f"{matrix}[{at}][{along}]"
        return self.pick(vector, vector, *lines)

    def number(self):
        return self.pick(str(self.dice.randint(1, 5)), "count % 5", *self.counters)

    def value(self, shape, depth=2):
        """An array of the program's type, and of just this shape."""
        if depth == 0:
            return self.view(shape)
        inner = lambda shape=shape: self.value(shape, depth - 1)
        forms = [
            lambda: self.view(shape),
            lambda: f"({inner()} {self.pick('+', '-')} {inner(shape[self.pick(0, 0, 1) :])})",
            lambda: f"({inner()} {self.pick('+', '-', '*')} ({self.number()}))",
            lambda: f"xp.{self.pick('maximum', 'minimum')}({inner()}, {inner()})",
        ]
        if len(shape) < 2:
            forms.append(lambda: f"{inner((*shape, 3))}.max(axis=-1)")
            forms.append(lambda: f"({self.view((*shape, 4))} @ {self.view((4,))})")
        if shape:
            forms.append(lambda: f"xp.where({self.mask(shape)}, {inner()}, {inner()})")
            forms.append(lambda: f"xp.roll({inner()}, {self.pick(1, -2)}, 0)")
        return self.pick(*forms)()

    def bounded(self, value):
        """Integers wrap exactly, but floats must not grow."""
        return f"{value} % 11" if self.is_float else value

    def mask(self, shape):
        return f"{self.view(shape)} {self.pick('>', '<', '!=')} {self.view(shape)}"

    def update(self, target, value):
        operator = self.pick("=", "=", "+=", "-=", "*=")
        self.emit(f"{target} {operator} {self.bounded(value)}")
        if self.is_float and operator != "=":
            self.emit(f"{target} %= 11")

    def update_a_slice(self):
        shape = self.shape()
        self.update(self.view(shape), self.value(shape[self.pick(0, 0, 0, 1) :]))

    def update_through_a_name(self):
        shape = self.shape() or (SIDE,)
        self.emit(f"part = {self.view(shape)}")
        self.update_a_slice()
        self.update("part[...]", self.value(shape))
        self.emit(f"part {self.pick('+=', '-=')} {self.number()}")

    def update_by_a_mask(self):
        shape = self.shape() or (SIDE,)
        self.emit(f"mask = {self.mask(shape)}")
        value = self.pick(self.value(()), f"({self.value(shape, 1)}[mask] + 1)")
        self.update(f"{self.view(shape)}[mask]", value)

    def update_by_indices(self):
        rest = self.pick((), (), (3,))
        target, value = self.view((SIDE, *rest)), self.value((4, *rest))
        indices = f"index[{self.span(4)}]"
        if self.dice.random() < 0.3:
            self.may_break = True
            self.emit(f"xp.add.at({target}, {indices}, {value} % 3)")
        else:
            self.update(f"{target}[{indices}]", self.pick(value, f"{target}[index[:4]]"))

    def update_by_out(self):
        shape = self.shape() or (SIDE,)
        name = self.pick("maximum", "minimum", *(() if self.is_float else ("add", "multiply")))
        self.emit(f"xp.{name}({self.view(shape)}, {self.view(shape)}, out={self.view(shape)})")

    def rebind(self):
        names, shape = self.pick((VECTORS, (SIDE,)), (MATRICES, (SIDE, SIDE)))
        first, second = self.dice.sample(names, 2)
        self.emit(
            self.pick(
                f"{first}, {second} = {second}, {first}",
                f"{first} = {second}.copy()",
                f"{first} = {self.value(shape)} % 11",
                f"{first} = {self.view(shape)}",
                f"{first} = xp.ones({shape}, dtype={second}.dtype)",
            )
        )

    def count(self):
        self.emit(f"count += {self.pick('1', '2', *self.counters)}")

    def branch(self):
        tests = ["count % 2", *(f"{t} % 3 == 1" for t in self.counters)]
        test = self.mask(()) if self.may_break else self.pick(*tests)
        self.emit(f"if {test}:")
        self.emit(f"    {self.view((4,))} += 1")

    def loop(self):
        counter = "ijk"[len(self.counters)]
        ranges = [f"range({self.pick(0, 2, 5, 6, 7, 8)})", "range(1, 8)", "range(7, 1, -1)"]
        ranges += ["reversed(range(5))", *(f"range({t})" for t in self.counters)]
        if self.dice.random() < 0.15:
            self.emit(f"for {counter}, w in enumerate({self.view((SIDE, SIDE))}):")
        else:
            self.emit(f"for {counter} in {self.pick(*ranges)}:")
        self.counters.append(counter)
        self.block(self.dice.randint(1, 3))
        self.counters.pop()

    def loop_in_stretches(self):
        """Conditions on its counter cut it into several loops."""
        counter, step = "ijk"[len(self.counters)], "nm"[len(self.counters)]
        self.emit(f"for {step} in range({self.pick('24', '3, 30', '25, 0, -1')}):")
        self.counters.append(counter)
        self.emit(f"{counter} = {step} % {SIDE}")
        tests = "N < 9", "N % 2", "N % 3 == 1", "N % 11 == 0", "N == 16", "abs(N - 12) * 0.5 > 3"
        for _ in range(self.pick(1, 1, 2)):
            self.block(self.pick(0, 1))
            self.emit(f"if {self.pick(*tests).replace('N', step)}:")
            self.arm("kept.append(u)", "kept.append(w * 1)", "continue", "break")
            if self.dice.random() < 0.4:
                self.emit("else:")
                self.arm()
        self.block(1)
        self.counters.pop()

    def arm(self, *endings):
        self.branches += 1
        self.block(1)
        self.emit(self.pick(*["pass"] * 4, *endings))
        self.branches -= 1

    def block(self, length):
        weights = {
            self.update_a_slice: 6,
            self.update_through_a_name: 2,
            self.update_by_a_mask: 2,
            self.update_by_indices: 2,
            self.update_by_out: 1,
            self.rebind: 3,
            self.count: 1,
            self.branch: 2 if self.may_break else 0.5,
            self.loop: (7, 2, 0)[len(self.counters)],
            self.loop_in_stretches: (1.5, 0.2, 0)[len(self.counters)],
        }
        for write in self.dice.choices(list(weights), list(weights.values()), k=length):
            write()


def random_program(seed):
    dice, rng = random.Random(seed), np.random.default_rng(seed)
    dtype = dice.choice(["float64", "float32", "int64", "int32"])
    writer = _Writer(dice, dtype, may_break=dice.random() < 0.2)
    writer.emit("count, kept = 0, []")
    writer.emit(f"w = {writer.pick('u + v', 'a[2]', 'v[::-1]', 'xp.zeros_like(u)')}")
    writer.block(dice.randint(2, 5))
    results = dice.sample([*VECTORS, *MATRICES, "count", "a[1:]", "u + w"], dice.randint(0, 4))
    writer.emit(f"return [{', '.join([*results, '*kept'])}]")

    a, b = rng.integers(0, 11, (2, SIDE, SIDE)).astype(dtype)
    u, v = rng.integers(0, 11, (2, 2 * SIDE)).astype(dtype)
    index = rng.integers(-SIDE, SIDE, SIDE)
    return Program(
        seed,
        source="\n".join(["def program(xp, a, b, u, v, index):", *writer.lines, ""]),
        arguments=(np, a, dice.choice([b, b.T]), u[:SIDE], v[:: dice.choice([2, -2])], index),
        has_source=dice.random() < 0.85,
        whole=not writer.may_break,
    )
