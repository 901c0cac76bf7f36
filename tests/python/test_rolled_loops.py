"""A `for` loop becomes a loop in the plan, with the meaning that it has in Python."""

import math

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import (
    as_test,
    assert_plan_does_not_grow,
    assert_same_as_plain,
    counting,
    mixed,
)
from support import without_portable


def rolled(*arguments, gpu=True):
    """The function takes these and then n, which may be up to 40."""

    def check(backend, function):
        for n in (7,) if backend.is_gpu else (0, 1, 4, 5, 6, 7, 12):
            assert_same_as_plain(backend, function, *arguments, n, whole=True)
        assert_plan_does_not_grow(backend, function, (*arguments, 16), (*arguments, 40))

    return lambda function: as_test(lambda backend: check(backend, function), gpu)


@rolled(counting(3), np)
def test_the_counter_in_arithmetic(x, xp, n):
    for t in range(n):
        x = x + t * 0.5 - (t - 3) // 2 + (t - 4) % 3 + t / 4 + t**2 + abs(2 - t)
        x = xp.where(t > 2, x, -x) + (t % 2 == 0)
    return x


@rolled(counting(3, dtype="float32"), counting(3, dtype="uint8"))
def test_the_counter_has_a_python_ints_weak_type(x, bytes_, n):
    for t in range(n):
        x = x + t + t / 2
        bytes_ = bytes_ * 3 + t
    return x, bytes_


@rolled(mixed(48), counting(3))
def test_a_window_that_runs_backwards(x, w, n):
    for t in range(n):
        x[t + 6 : t : -2] += w * (x[t + 3 : t : -1] > 0)
    return x


def with_conditions(u, n):
    """A source that is switched off, two steps by turns, and a snapshot now and then."""
    frames, calls = [], 0
    for t in range(n):
        calls += 1
        u[0] = calls if t * 0.25 < 5 else 0
        if t % 2:
            u[1:] += u[:-1]
        else:
            u %= 7 + t
        if t % (n // 4) == 0:
            frames.append(u.copy())
        if t == n - 3:
            break
    else:
        u *= 0
    return frames, calls, t


@without_portable
def test_conditions_on_the_counter_cut_a_loop_into_stretches(backend):
    assert_same_as_plain(backend, with_conditions, counting(4), 160, whole=True)
    few, many = (counting(4), 160), (counting(4), 16_000)
    assert_plan_does_not_grow(backend, with_conditions, few, many)


def test_the_stretches_of_a_loop_share_their_kernels():
    def driven(u, n):
        frames = []
        for t in range(n):
            u = np.cumsum(u) * np.sin(0.1 * t)
            if t % 20 == 0:
                frames.append(u)
        return frames

    plans = (
        mf.fuse(driven).explain(mf.ArraySpec((1 << 20,)), n, target="sm_90") for n in (80, 160)
    )
    few, many = ({source for step in plan.steps for source in step.sources} for plan in plans)
    assert len(many) == len(few)


@rolled(mixed(41, 41, 2))
def test_the_counter_as_an_index_on_any_axis(a, n):
    for t in range(n):
        a[t + 1] += a[t]
        a[:, t] -= a[:, -1 - t]
        a[t, t, t % 2] = t
        a[..., t % 2][t // 2] += 1


@rolled(counting(8))
def test_an_index_that_is_negative_at_first(a, n):
    for t in range(n):
        a[t % 8] += a[t % 8 - 3]


@rolled(counting(90))
def test_a_window_that_moves_with_the_counter(a, n):
    for t in range(n):
        a[t + 1 : t + 4] += a[2 * t : 2 * t + 3]


@rolled(counting(3), np.zeros((40, 3)), np.zeros((3, 40)))
def test_a_history_keeps_each_step(u, rows, columns, n):
    for t in range(n):
        u += 1
        rows[t] = u
        columns[:, t] = 2 * u


@rolled(counting(130))
def test_ranges_with_starts_and_steps(a, n):
    for t in range(3, 3 * n + 1, 3):
        a[t] += a[t - 3]
    for t in range(n, 0, -1):
        a[t - 1] -= a[t]
    for t in reversed(range(-2, n - 2)):
        a[t] += t


@rolled(mixed(41, 41))
def test_nested_loops(a, n):
    for i in range(n):
        total = a[i, 0] * 0
        for j in range(n):
            total = total + a[i, j]
            a[i + 1, j] = (a[i, j] + i - j) % 7
        a[i, 40] = total


@rolled(mixed(40, 3), mixed(40), np.zeros((40, 3)))
def test_loops_over_rows(a, b, out, n):
    for row in a[:n]:
        row += 1
    for t, (row, scale) in enumerate(zip(a[:n], b, strict=False), 1):
        out[t - 1] = row * scale + t
    for row in reversed(a[:n]):
        out[0] = out[0] * 2 % 101 + row


@rolled(counting(41, 2))
def test_a_row_is_read_when_its_turn_comes(a, n):
    for t, row in enumerate(a[:n]):
        a[t + 1] += row


@rolled(counting(5))
def test_aliases_made_before_the_loop(x, n):
    y = x * 2
    alias, head, before = y, y[:2], y + 0
    for _ in range(n):
        alias += 1
        head -= y[3:]
        x += y
    return y, head, before


@rolled(counting(3))
def test_rebinding_in_the_loop_leaves_the_first_array_alone(x, n):
    first = x
    for _ in range(n):
        x = x + first
    return x, first


@rolled(counting(3))
def test_only_the_first_step_updates_the_argument(x, n):
    for _ in range(n):
        x += 1
        x = x * 2
    return x


@rolled(counting(3), mixed(3))
def test_swapped_arguments_end_where_python_leaves_them(a, b, n):
    for _ in range(n):
        a += b
        a, b = b, a
    a[0] = 0
    return a, b


@rolled(counting(3))
def test_the_value_of_the_step_before(u, n):
    before = u
    for _ in range(n):
        before, u = u, u + before
    return before, u


@rolled(counting(40, 2))
def test_variables_are_read_after_the_loop(a, n):
    t, row, doubled = -1, a[0], a[0] * 2
    for t in range(n):
        row = a[t]
        doubled = row * 2
    row += 100
    return t, row, doubled


@rolled(counting(3))
def test_a_counter_and_a_clock_that_are_python_numbers(x, n):
    count, clock = 0, 0.0
    for _ in range(n):
        count += 2
        clock += 0.1
        x = x + count * clock
    return x, count, clock


@rolled(counting(40, dtype="float32"), counting(40, dtype="int8"))
def test_an_accumulator_that_starts_as_a_python_number(x, bytes_, n):
    total, wrapped = 0.0, 0
    for t in range(n):
        total += x[t]
        wrapped = wrapped ^ bytes_[t]
    return total, wrapped


@rolled(mixed(4, 4) % 2, mixed(4, 4) % 3, np)
def test_the_modules_own_functions_in_a_loop(a, b, xp, n):
    for _ in range(n):
        buffer = xp.zeros((4, 4))
        buffer[1:] += xp.square(xp.matmul(a, b) + 1)[:-1]
        a = buffer % 5
    return a


@rolled(counting(3))
def test_a_loop_in_a_helper(x, n):
    def advance(u, steps):
        for t in range(steps):
            u += t

    advance(x[1:], n)
    advance(x, n)


def heat(u, history, n):
    for t in range(n):
        u[1:-1] += 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])
        history[t % len(history)] = u


@without_portable
def test_a_billion_steps_are_planned_like_ten(backend):
    arrays = counting(50), np.zeros((4, 50))
    assert_plan_does_not_grow(backend, heat, (*arrays, 10), (*arrays, 10**9))


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_writing_a_row_costs_that_row(target):
    def traffic(rows):
        arrays = mf.ArraySpec((512,), "float64"), mf.ArraySpec((rows, 512), "float64")
        plan = mf.fuse(heat, whole=True).explain(*arrays, 1000, target=target)
        return sum(step.bytes for step in plan.steps)

    passes = (traffic(8192) - traffic(64)) / (8192 * 512 * 8)
    assert passes < 8, "a few passes in the whole call, and none for each step"


@without_portable
@pytest.mark.parametrize("n", [0, 1, 6])
def test_iterate_collects_each_steps_output(backend, n):
    def run(x, over):
        def body(u, row):
            return u + row, {"before": u, "total": (u * row).sum()}

        return mf.iterate(n, body, x, over=over, collect=True)

    x, over = counting(3), mixed(n, 3)
    states = np.cumsum(np.vstack([x, over]), axis=0)
    for function in (run, mf.fuse(run)):
        last, outputs = function(backend.array(x), backend.array(over))
        found = backend.numpy((last, outputs["before"], outputs["total"]))
        expected = states[-1], states[:-1], (states[:-1] * over).sum(axis=1)
        for result, wanted in zip(found, expected, strict=True):
            np.testing.assert_array_equal(result, wanted, strict=True)


@rolled(counting(3), np.float64(0.1), gpu=False)
def test_a_clock_of_numpys_floats_keeps_numpys_rules(x, dt, n):
    clock = dt * 0
    for t in range(n):
        x = x + ~(t * dt > 0.35) + ((clock > 0.15) + (clock > 0.25)) * 4
        clock += dt
    return x, clock, clock > 1


@rolled(counting(3, dtype="int8"), gpu=False)
def test_numpys_functions_of_the_counter_give_its_widest_int(x, n):
    clipped = largest = x.astype(int)
    for t in range(n):
        clipped, largest = np.clip(t, 2, 50) * x * 50, np.fmax(2, t) * x * 50
    return clipped, largest


@rolled(counting(40) ** 2, counting(3, dtype="float32"), gpu=False)
def test_math_takes_an_element(squares, x, n):
    for t in range(max(n, 5)):
        root = math.sqrt(squares[t])
        x = x + root
    return x, root


@rolled(mixed(8, 2), counting(8, dtype="int8") % 4, np.zeros((40, 2)))
def test_a_sum_or_mean_under_a_mask(points, labels, out, n):
    for t in range(max(n, 5)):
        chosen = labels == t % 4
        out[t] = points[chosen].mean(axis=0) + points[points > t].sum() + labels[chosen].mean()
