"""Updates in place follow NumPy's rules for aliasing and order."""

import collections
import operator

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import (
    assert_same_as_plain,
    counting,
    mixed,
    only_numpy,
    same,
    scenario,
    whole,
)
from support import without_portable

REPEATED = np.array([3, 0, 3, -1, 3, 0])
Pair = collections.namedtuple("Pair", "first second")


@whole(counting(3))
def test_an_update_is_seen_by_every_name_and_by_no_earlier_value(x):
    y = x * 1
    z, holder, before, copy = y, [y], y + 0, y.copy()
    z += 1
    holder[0] *= 2
    return y, z, before, copy


@whole(counting(2, 3), counting(3), counting(4))
def test_updates_reach_arguments_through_loops_and_helpers(w, b, v):
    def normalise(v):
        v /= v.max()

    for p in (w, b):
        p -= 0.5
    normalise(v)
    normalise(v[:2])


@whole(counting(3))
def test_rebinding_an_argument_leaves_it_alone(x):
    x = x + 1
    x += 1
    return x


@whole(counting(3))
def test_an_updated_argument_and_its_views_come_back_as_such(x):
    x += 1
    return x, x[1:], x[::-1], x[None], x + 0


@whole(counting(4, 6))
def test_views_made_before_and_after_an_update_see_it(a):
    row, column, corner, flipped = a[1], a[:, 2], a.T[1::2, :2], a[::-1, ::-2]
    row += 100
    column *= 2
    corner[...] = -1
    flipped[0][1:] = 7
    return row + 0, column + 0, corner + 0, flipped + 0, a.diagonal() + 0


@whole(counting(2, 3, 4), np)
def test_functions_that_give_views_can_be_written_through(a, xp):
    xp.swapaxes(a, 0, 2)[0] += 1
    xp.moveaxis(a, 0, -1)[1, :, 0] = 0
    xp.transpose(a, (1, 0, 2))[2] *= 2
    xp.expand_dims(a, 1).squeeze()[1, 1] -= 3
    xp.flip(a, 2)[..., 0] = 9
    xp.asarray(a)[0, 0] = 5
    a.astype(a.dtype, copy=False)[1, 0] = 6


@whole(counting(3, 4), np)
def test_copies_are_not_written_through(a, xp):
    copies = [a.copy(), xp.array(a), a.astype(a.dtype), a.flatten(), +a, a * 1, xp.roll(a, 0)]
    copies += [a[xp.arange(3)], xp.concatenate([a]), xp.pad(a, 0), a.sum(axis=())]
    for k, copy in enumerate(copies):
        copy += k + 1
    return copies


@same(mixed(4, 3), mixed(2, 2, 3), gpu=False)
def test_a_list_of_the_targets_own_rows_is_assigned_in_turn(a, b):
    a[:] = sorted(a, key=np.sum, reverse=True)
    for _ in range(6):
        b[0] = b[0, 0] + b[0, 1], b[0, 0]
    b[...] = [[b[1, 1], b[0, 0]], (b[0, 1], a[0])]


@scenario(gpu=False)
def test_so_is_a_stored_list_of_them(fuse, xp):
    a = counting(3, 2)
    rows = list(a[::-1])
    fuse(lambda a: a.__setitem__(..., rows))(a)
    yield a


@whole(counting(2, 3), counting(3), gpu=False)
def test_a_list_that_its_assignment_cannot_change_makes_no_break(state, force):
    state[:] = state[1], force
    state[0] = [state[0, 2], state[0, 0], 1]
    state[[0, 1]] = [state[1], state[0]]


@whole(counting(3))
def test_equal_results_are_separate_arrays(x):
    return x + 1, x + 1, x.copy(), x * 1


RESHAPES = {
    "whole": lambda a: a.reshape(-1),
    "split": lambda a: a.reshape(2, 2, 6),
    "rows": lambda a: a[1:3].ravel(),
    "transposed": lambda a: a.T.reshape(-1),
    "transposed and split": lambda a: a.T.reshape(2, 3, 4),
    "some columns": lambda a: a[:, :4].reshape(-1),
    "alternate columns": lambda a: a[:, ::2].reshape(-1),
    "alternate columns ravelled": lambda a: a[:, ::2].ravel(),
    "reversed": lambda a: a[::-1, ::-1].reshape(6, 4),
}


@only_numpy
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", RESHAPES)
def test_reshape_is_a_view_just_where_numpys_is(backend, name, order):
    def f(a):
        fresh = a + 1  # has the layout of a
        for target in (a, fresh):
            RESHAPES[name](target)[1:] *= -1
        return fresh

    try:
        assert_same_as_plain(backend, f, np.asarray(counting(4, 6), order=order))
    except ValueError as error:
        assert order == "F"
        assert "depends on the order of a transposed operand" in str(error)


@whole(counting(4), gpu=False)
def test_an_element_is_a_copy(a):
    first = a[0]
    a[0], a[1] = a[1], a[0]
    second = alias = a[2]
    second += 1
    total = other = a.sum()
    total *= 2
    a[3, ...] += 1
    return first, second, alias, total, other


@whole(counting(3, 2))
def test_swapping_rows_by_views_copies_one_as_in_numpy(a):
    a[0], a[1] = a[1], a[0]


OVERLAPPING = [
    "a[1:] = a[:-1]",
    "a[:-1] = a[1:]",
    "a[:, 1:] += a[:, :-1]",
    "a += a.T",
    "a[...] = a.T",
    "a[:] = a[::-1, ::-1]",
    "a -= a[0]",
    "a *= a[:, 1:2]",
    "a[2] = a[:, 1]",
    "a -= a.max(axis=0)",
    "a @= a",
    "xp.matmul(a, a.T, out=a)",
    "xp.add(a[:-1], a[1:], out=a[1:])",
    "a[:] = xp.roll(a, 1, axis=1)",
]
ASSIGNMENTS = [
    "a[1:-1, ::2] = 0",
    "a[..., -1] = a[0, 0] + 1",
    "a[None, 2:4] = a[None, None, 0]",
    "a[5:2] = 1; a[60:600] = 2",
    "a[::-3, 1] //= 2; a[0] %= 3; a[1] **= 2",
    "a.fill(3)",
    "xp.copyto(a[1], a[2])",
    "xp.negative(a, out=a); xp.maximum(a, 0, a)",
    "xp.multiply(a[0], 2, out=a[1])[:3] = 0",
    "xp.clip(a, -2, 2, out=a)",
    "a[a > 0] *= 2",
    "m = a > 0; a[m] = abs(a.T[m]) + a[m] * 2",
    "m = a > 0; a[m] = 0; a[~m] -= 1",
    "m = a > 0; a[m] = -a[m]; m[0] = True; a[m] += 1",
    "a[a[:, 0] > 0] = a[0] + 1",
    "a[:, a[0] > 0] = 5",
    "a[1:][a[:-1] < 0] = 4",
    "a[[0, 2]] = a[[2, 0]]",
    "a[:, [1, -1]] += 3",
    "i = xp.arange(5); a[i, i + 1] = i",
    "i = xp.arange(3); a[i[:, None], 2 * i] *= -1",
]


@without_portable
@pytest.mark.parametrize("statement", OVERLAPPING + ASSIGNMENTS)
def test_a_statement_updates_as_in_numpy(backend, statement):
    namespace = {}
    exec(f"def f(a, xp): {statement}", namespace)
    # More than one block of threads, so that an update which reads what it writes would show.
    assert_same_as_plain(backend, namespace["f"], mixed(70, 70) % 3 - 1, np, whole=True)


@same(mixed(4, 5), np, gpu=False)
def test_rarer_ways_to_update(a, xp):
    xp.add(a, 100, out=a, where=a > 3)
    xp.copyto(a, -a, where=a < 0)
    xp.fill_diagonal(a, 0)
    xp.putmask(a, a == 1, 50)
    xp.sum(a[1:], axis=0, out=a[0])
    xp.cumsum(a[1], out=a[1])
    a.flat[::3] = 2
    a[2].sort()
    a[3] = [1, 2, a[0, 0], 4, 5]


@same(counting(6), counting(6) * 10)
def test_a_selection_goes_to_other_places_in_order(a, b):
    a[b > 30] = b[b < 40]


@same(counting(6), mixed(6))
def test_a_selection_is_a_copy_made_with_the_mask_as_it_was(a, b):
    mask = a > a.mean()
    chosen = b[mask]
    b += 100
    mask[:] = ~mask
    b[mask] = chosen


@same(counting(5), counting(5), counting(5), REPEATED, np)
def test_repeated_indices_add_once_keep_the_last_or_add_each_time(a, b, c, i, xp):
    a[i] += 1
    b[i] = xp.arange(6)
    xp.add.at(c, i, 1)
    xp.add.at(c, i, b[i])


@whole(np.zeros((7, 3)), np.arange(3000) % 7, counting(3000, 3))
def test_the_last_of_thousands_of_writes_to_a_row_stays(a, i, values):
    a[i] = values


@scenario
def test_arguments_that_overlap_only_on_a_later_call(fuse, xp):
    @fuse
    def f(a, b):
        a += b
        b *= 2
        return a + b

    x, y = xp.arange(12.0), xp.arange(12.0)
    pairs = [(x[:4], y[:4]), (x[:4], y[:4]), (x[:4], x[:4]), (x[2:6], x[:4]), (x[:4], x[2:6])]
    for a, b in [*pairs, (x[::2], x[1::2]), (x, x[::-1]), (x, x), (x, y)]:
        yield f(a, b), x, y


@scenario
def test_an_argument_that_is_also_closed_over(fuse, xp):
    w = xp.arange(4.0)

    @fuse
    def f(x):
        x += 1
        return x + w * 2

    for x in (xp.ones(4), xp.ones(4), w, w[::-1], xp.ones(4)):
        yield f(x), x, w


@scenario
def test_an_update_to_a_view_leaves_the_rest_of_its_base(fuse, xp):
    f, base = fuse(lambda a: operator.iadd(a, 1)), xp.zeros((6, 7), "int8")
    for view in (base[1:-1, 1:-1], base[::2, ::-3], base.T[3], base[:0], base[2, 2:3].reshape(())):
        yield f(view), base


@whole(counting(3, dtype="float32"), np)
def test_buffers_are_filled_with_traced_values(x, xp):
    grid, empty, full = xp.zeros((2, 3)), xp.empty(3, dtype=x.dtype), xp.full((3,), 7)
    eye, ramp, like = xp.eye(3), xp.arange(3.0), xp.ones_like(x, dtype="int16")
    line, row = xp.linspace(0, 1, 3), grid[1]
    row += x
    empty[:] = x[::-1]
    full[1], like[0], line[2] = x[2], x[1], x[0]
    eye[0] = x
    ramp *= x
    return grid, empty, full, eye, ramp, like, line, xp.zeros(2)


@whole(counting(2, dtype="float32"), gpu=False)
def test_an_array_is_built_from_traced_values_and_numbers(x):
    a, b = x
    rotation = np.array([[a, -b], [b, 1]])
    rotation[0] += 1
    return rotation, np.array([a, b]), np.asarray([x, x * 2]), np.array((a, b), dtype=int)


@whole(counting(3), {"scale": 2.0})
def test_results_of_any_form(x, options):
    y = x * options["scale"]
    return {"a": [y, (None, y[1:], [])], "b": Pair(y.sum(), "text"), 3: (1, 2.5, True, x.shape)}


@without_portable
def test_iterate_leaves_its_initial_state_alone(backend):
    def body(u):
        u[1:] += 1
        return u

    x = backend.array(np.zeros(3))
    for run in (lambda x: mf.iterate(6, body, x), mf.fuse(lambda x: mf.iterate(6, body, x))):
        assert backend.numpy(run(x)).tolist() == backend.numpy(run(x)).tolist() == [0, 6, 6]
        assert not x.any()


@scenario
def test_a_fused_function_updates_its_callers_array(fuse, xp):
    inner = fuse(lambda v: operator.imul(v, 2))

    @fuse
    def outer(x):
        y = x + 1
        inner(y[1:])
        inner(x)[0] = -1
        return y

    x = xp.arange(3.0)
    for _ in range(2):
        yield outer(x), x


@whole(counting(3, 4), np.array(1), gpu=False)
def test_an_index_array_with_no_axes_gives_a_copy(a, i):
    copy, view = a[i], a[i[()]]
    copy += 1
    a[i] *= 2
    return copy, view


@whole(counting(4, 6), gpu=False)
def test_column_major_reshapes_are_views_where_numpys_are(a):
    copy, view = a.reshape(3, 8, order="F"), np.ravel(a.T, "F")
    view[1] = copy[0] = 0
    return copy, view, a.T.flatten("F"), np.reshape(a.T, (2, -1), order="F")


@pytest.mark.parametrize("packed", [np.ravel, np.ascontiguousarray])
@pytest.mark.parametrize("turn", [lambda y: y, lambda y: y.T, lambda y: y[0]])
def test_a_write_is_refused_if_numpys_layout_decides_where_it_goes(packed, turn):
    def f(a):
        y = a.T + 1
        packed(turn(y))[0] = 0
        return y

    with pytest.raises(ValueError, match="transposed operand"):
        mf.fuse(f)(counting(3, 4))


@same(counting(3, 4), gpu=False)
def test_a_column_major_array_is_flattened_in_place(a):
    b = np.asfortranarray(a)
    b.ravel("F")[1] = 0
    return b
