"""Proposals for the statements of a random program. Each takes the `Builder`, as `b`."""

import math
import textwrap
from typing import NamedTuple

import numpy as np

from exact_numpy import is_float, require

ARITHMETIC = "add add subtract multiply multiply maximum minimum".split()
BINARY = """divide floor_divide remainder pow equal not_equal less less_equal greater greater_equal
    logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor bitwise_left_shift
    bitwise_right_shift isclose""".split()
UNARY = """negative abs square sign floor ceil sqrt isnan isinf isfinite logical_not
    bitwise_invert""".split()
TRANSCENDENTAL = "exp expm1 log log1p tanh sin cos".split()
REDUCTIONS = "sum sum sum prod max min argmax argmin all any".split()


class Proposal(NamedTuple):
    expression: str
    results: int = 1
    preamble: str = ""  # definitions that the expression uses


def of_rank(b, least):
    return b.value(lambda x: x.ndim >= least)


def an_axis(b, x):
    return b.randrange(-b[x].ndim, b[x].ndim)


def some_axes(b, x):
    if b[x].ndim == 0 or b.chance(0.2):
        return None
    if b.chance(0.7):
        return an_axis(b, x)
    return tuple(b.sample(range(b[x].ndim), b.randint(1, b[x].ndim)))


def partner(b, x):
    """Something that broadcasts with `x`."""
    if b.chance(0.25):
        return b.number()
    shape = b[x].shape
    if b.chance(0.3):
        shape = [1 if b.chance(0.3) else size for size in shape[b.randint(0, len(shape)) :]]
    elif b.chance(0.1):
        shape = (b.size(), *[b.size() if size == 1 else size for size in shape])
    return b.shaped(shape)


def elementwise(b):
    x = b.value()
    if b.chance(0.2):
        return f"xp.{b.choice(UNARY)}({x})"
    if b.chance(0.15):
        return f"xp.astype({x}, {b.dtype()!r})"
    if b.chance(0.1):
        return f"xp.where({b.shaped(b[x].shape)}, {x}, {partner(b, x)})"
    if b.chance(0.05):
        return f"xp.clip({x}, {b.choice([None, 0, -2])}, {partner(b, x)})"
    operands = b.sample([x, partner(b, x)], 2)
    return f"xp.{b.choice(ARITHMETIC if b.chance(0.65) else BINARY)}({', '.join(operands)})"


def subscript(b, size):
    if b.chance(0.2):
        return str(b.randrange(-size, size))
    bound = lambda: b.choice(["", "", 1, -1, 2, b.randint(-size - 1, size + 1)])
    return f"{bound()}:{bound()}:{b.choice(['', '', '', -1, 2, -3])}"


def indexing(b):
    x = of_rank(b, 1)
    items = [subscript(b, size) if b.chance(0.6) else ":" for size in b[x].shape]
    if b.chance(0.2):
        items.insert(b.randint(0, len(items)), "None")
    expression = f"{x}[{', '.join(items)}, ...]"
    require(eval(expression, b.namespace).size > 0 or b.chance(0.1))
    return expression


def reshaping(b):
    x = b.value()
    shape = list(b[x].shape)
    if b.chance(0.3):
        return f"xp.reshape({x}, {tuple(b.sample(shape, len(shape)))})"
    if b.chance(0.5):
        first = b.randint(0, len(shape))
        shape[first : first + 2] = [math.prod(shape[first : first + 2])]
    else:
        axis = an_axis(b, x) % len(shape)
        factor = b.choice([n for n in range(1, 9) if shape[axis] % n == 0])
        shape[axis : axis + 1] = b.sample([factor, shape[axis] // factor], 2)
    return f"xp.reshape({x}, {tuple(shape)})"


def view(b):
    x = b.value()
    shape = b[x].shape
    return b.choice(
        [
            lambda: f"{x}.T",
            lambda: f"xp.matrix_transpose({x})",
            lambda: f"xp.permute_dims({x}, {b.sample(range(len(shape)), len(shape))})",
            lambda: f"xp.flip({x}, axis={some_axes(b, x)})",
            lambda: f"xp.broadcast_to({x}, {(b.size(), *shape)})",
            lambda: f"xp.diagonal({x}, {b.randint(-2, 2)}, {an_axis(b, x)}, {an_axis(b, x)})",
        ]
    )()


def building(b):
    shape, dtype, k = b.shape(), repr(b.dtype()), b.randint(-2, 2)
    require(math.prod(shape) < 100_000)
    return b.choice(
        [
            lambda: f"xp.{b.choice(['zeros', 'ones'])}({shape}, dtype={dtype})",
            lambda: f"xp.full({shape}, 3, dtype={dtype})",
            lambda: f"xp.zeros_like({b.value()})",
            lambda: f"xp.eye({b.size()}, {b.size()}, k={k}, dtype={dtype})",
            lambda: f"xp.arange({k}, {k + b.size()}, dtype={dtype})",
            lambda: f"xp.diag({b.value(lambda x: x.ndim == 2 or x.size < 500)}, k={k})",
        ]
    )()


def triangle(b, x):
    return f"xp.{b.choice(['tril', 'triu'])}({x}, k={b.choice([0, 0, -1, 1, b.randint(-9, 9)])})"


def padding(b):
    x = of_rank(b, 1)
    widths = [(b.choice([0, 0, 1, 2, 5]), b.choice([0, 0, 1, 3])) for _ in b[x].shape]
    mode = b.choice(["", ", constant_values=1", ", mode='edge'", ", mode='wrap'"])
    return f"xp.pad({x}, {widths}{mode})"


def joining(b):
    x = of_rank(b, 1)
    axis, shape = an_axis(b, x), list(b[x].shape)
    name = b.choice(["concat", "concat", "stack"])
    parts = [x]
    for _ in range(b.choice([1, 1, 2, 3])):
        if name == "concat" and b.chance(0.5):
            shape[axis] = b.size()
        parts.insert(b.randint(0, len(parts)), b.shaped(shape))
    return f"xp.{name}([{', '.join(parts)}], axis={axis})"


def rolling(b):
    x = of_rank(b, 1)
    return f"xp.roll({x}, {b.randint(-9, 9)}, axis={some_axes(b, x)})"


def taking(b):
    x = of_rank(b, 1)
    axis = an_axis(b, x)
    size, shape = b[x].shape[axis], [b.size() for _ in range(b.choice([0, 1, 1, 1, 2]))]
    require(b[x].size * math.prod(shape) < 1e7)
    indices = np.asarray(b.numbers.integers(-size, size, shape, b.choice(["int32", "int64"])))
    return f"xp.take({x}, {b.give(indices)}, axis={axis})"


def factors(b):
    x = of_rank(b, 1)
    shape = b[x].shape
    if len(shape) >= 2 and b.chance(0.15):
        return b.sample([x, f"xp.matrix_transpose({x})"], 2)
    on_left = b.chance(0.6)
    inner = shape[-1] if on_left or len(shape) == 1 else shape[-2]
    outer = inner if b.chance(0.8 if b.depth else 0.3) else b.size()
    other = (inner, outer) if on_left else (outer, inner)
    other = b.choice([other, other, other, (inner,), (*shape[:-2], *other), (b.size(), *other)])
    pair = [x, b.shaped(other, b[x].dtype if b.chance(0.7) else None)]
    pair = [triangle(b, y) if b[y].ndim >= 2 and b.chance(0.15) else y for y in pair]
    return pair if on_left else pair[::-1]


def product(b):
    return f"xp.matmul({', '.join(factors(b))})"


def reduction(b):
    x = b.value()
    return f"xp.{b.choice(REDUCTIONS)}({x}, axis={some_axes(b, x)}, keepdims={b.chance(0.4)})"


def normalizing(b):
    """Reductions whose totals go back to the elements that they came from."""
    x = of_rank(b, 1)
    axes = -1 if b.chance(0.6) else some_axes(b, x)
    for _ in range(b.choice([1, 1, 2])):
        total = f"xp.{b.choice(REDUCTIONS)}({x}, axis={axes}, keepdims={b.chance(0.9)})"
        x = f"xp.{b.choice(ARITHMETIC)}({x}, {total})"
    return x


def scanning(b):
    x = of_rank(b, 1)
    axis, dtype = an_axis(b, x), b[x].dtype
    if b.chance(0.5):
        name = b.choice(["cumulative_sum", "cumulative_sum", "cumulative_prod"])
        return f"xp.{name}({x}, axis={axis}, include_initial={b.chance(0.2)})"
    options = f"axis={axis}, exclusive={b.chance(0.4)}"
    if dtype.kind in "fb" or b.chance(0.3):
        return f"xp.scan(lambda p, q: xp.where(q != 0, q, p), {x}, {dtype.type(0)}, {options})"
    if b.chance(0.5):
        return f"xp.scan(xp.{b.choice(['add', 'bitwise_xor'])}, {x}, 0, {options})"
    affine = "lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1])"
    pair = f"({x}, {b.shaped(b[x].shape, dtype)})"
    return Proposal(f"xp.scan({affine}, {pair}, (1, 0), {options})", results=2)


def formula(b, terms):
    text = terms[0]
    for term in terms[1:]:
        text = f"xp.{b.choice(['add', 'add', *ARITHMETIC])}({text}, {term})"
    return text


def stencil(b):
    x = b.value(lambda x: 1 <= x.ndim <= 4)
    grids = {"u": x} | ({"w": b.shaped(b[x].shape)} if b.chance(0.3) else {})
    offsets = lambda: [b.choice([0, 0, 0, 0, 1, -1, 1, -1, 2, -3]) for _ in b[x].shape]
    terms = [f"{b.choice(list(grids))}{offsets()}" for _ in range(b.randint(1, 6))]
    rule = formula(b, terms + [b.number()] * b.chance(0.5))
    boundary = b.choice(["pad", "edge", "wrap", "keep", "clear"])
    arguments = ", ".join(grids.values())
    return f"xp.stencil(lambda {', '.join(grids)}: {rule}, {arguments}, boundary={boundary!r})"


def sweep(b):
    x = of_rank(b, 1)
    others = [b.shaped(b[x].shape, b[x].dtype)] * b.chance(0.4)
    rows = ["p", "q", "r", "o"][: 3 + len(others)]
    rule = formula(b, b.sample(rows, b.randint(2, len(rows))))
    arguments = ", ".join([x, *others])
    return f"xp.sweep(lambda {', '.join(rows)}: {rule}, {arguments}, axis={an_axis(b, x)})"


def next_state(b, state, steps):
    """An expression of the state's shape and dtype that uses what the body has computed."""
    shape, dtype = b[state].shape, b[state].dtype.name
    fitting = [name for name in steps if b[name].shape == shape]
    if fitting and b.chance(0.8):
        value = fitting[-1] if b.chance(0.7) else b.choice(fitting)
    else:
        value = f"xp.add({state}, xp.sum({b.choice(steps)}))"
    if dtype != "bool" and b.chance(0.5):
        value = f"xp.remainder({value}, 5)"  # so that sums stay exact
    return f"xp.astype({value}, {dtype!r})"


def loop(b):
    require(b.depth < 2)
    count = b.choice([0, 1, 2, 2, 3, 3, 4, 5, 9])
    initial = [b.value() for _ in range(b.choice([1, 1, 1, 2, 3]))]
    state = [b.new_name("h") for _ in initial]
    b.namespace.update(zip(state, [b[name] for name in initial], strict=True))
    options, sliced = "", []
    if b.chance(0.25):
        over, sliced = b.new_input((count, *b[state[0]].shape)), [b.new_name("t")]
        b.namespace[sliced[0]] = b[over][0, ...]
        options += f", over={over}"
    if b.chance(0.2):
        options += f", until=lambda h: xp.{b.choice(['all', 'any'])}(h[0] > {b.randint(0, 6)})"

    outer = b.visible, b.statements
    b.visible, b.statements, b.depth = b.visible + sliced + state[::-1], [], b.depth + 1
    for _ in range(b.randint(1, 4)):
        b.add_statement()
    steps = state + [name for name in b.visible if name[0] == "v" and name not in outer[0]]
    returned = ", ".join(next_state(b, name, steps) for name in state)
    lines = "\n".join([f"{', '.join(state)}, = state", *b.statements, f"return {returned},"])
    (b.visible, b.statements), b.depth = outer, b.depth - 1

    body = b.new_name("body")
    preamble = f"def {body}({', '.join(['state', *sliced])}):\n{textwrap.indent(lines, '    ')}\n"
    call = f"xp.iterate({count}, {body}, ({', '.join(initial)},){options})"
    return Proposal(call + "[0]" * (len(state) == 1), len(state), preamble)


WEIGHTS = {
    elementwise: 24,
    product: 14,
    reduction: 8,
    loop: 6,
    normalizing: 4,
    view: 6,
    indexing: 6,
    reshaping: 4,
    scanning: 4,
    stencil: 3,
    joining: 3,
    building: 3,
    sweep: 2,
    padding: 2,
    rolling: 2,
    taking: 2,
    lambda b: triangle(b, of_rank(b, 2)): 2,
}


def propose(b):
    (kind,) = b.choices(list(WEIGHTS), b.weights)
    proposal = kind(b)
    return proposal if isinstance(proposal, Proposal) else Proposal(proposal)


def propose_inexact(b):
    """An expression that rounds, and its tolerance in epsilons as a function of its value."""
    x = b.value()
    if b.chance(0.5):
        name = b.choice(TRANSCENDENTAL)
        require(np.all(np.abs(b[x][np.isfinite(b[x])].astype(float)) < 80))
        return f"xp.{name}({x})", lambda expected: 8 * np.abs(expected)
    if b.chance(0.2):
        require(is_float(b[x]))
        require(np.all((b[x] == 0) | (np.abs(b[x]) > 1e-9) & (np.abs(b[x]) < 1e9)))
        return f"xp.pow(xp.abs({x}), 1.7)", lambda expected: 8 * np.abs(expected)

    require(b[x].size > 0 and np.all(np.abs(b[x].astype(float)) < 1e15))
    largest = np.abs(b[x].astype(float)).max()
    if b.chance(0.4) and b[x].ndim == 2 and is_float(b[x]):
        inner = b[x].shape[1]
        require(b[x].size * inner < 3e8)
        y = b.give(b.numbers.uniform(-1, 1, (inner, b.size())).astype(b[x].dtype))
        return f"xp.matmul({x}, {y})", lambda _: (64 + inner) * (np.abs(b[x]) @ np.abs(b[y]))
    name, axes = b.choice(["mean", "var", "std"]), some_axes(b, x)
    scale = largest**2 if name == "var" else largest
    # NumPy itself adds along an outer axis one term at a time.
    terms = lambda expected: b[x].size / expected.size
    return f"xp.{name}({x}, axis={axes})", lambda expected: (16 + terms(expected) / 4) * scale
