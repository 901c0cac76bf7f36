"""Loops that are hard or impossible to roll keep the meaning that they have in Python."""

import collections
import functools

import numpy as np

from plain_oracle import counting, same, scenario, whole


@whole(counting(7, 7), np)
def test_bounds_that_depend_on_an_outer_counter(a, xp):
    for i in range(7):
        for j in range(i):
            a[i, j] -= a[j, i]
        a[i, i] = a[i, :i].sum() + xp.arange(i).sum()


@whole(counting(3))
def test_branches_on_the_counter_with_break_continue_else_and_return(x):
    for t in range(12):
        if t % 3 == 0:
            continue
        x += t
        if t == 8:
            break
    else:
        x *= 0
    for _ in range(6):
        x += 1
    else:
        x *= 2
    for u in range(9):
        x -= 1
        if u == 6:
            return x, t, u
    return None


@whole(counting(3), [], {"steps": 0})
def test_side_effects_happen_at_each_step(x, log, counts):
    for t in range(7):
        x = x + 1
        log.append((t, x))
    for _ in range(7):
        counts["steps"] += 1
        x = x * 2
    return x


@whole(counting(3))
def test_hidden_state_moves_on_at_each_step(x):
    numbers, stack, calls = iter(range(100)), list(range(20)), 0

    def tick():
        nonlocal calls
        calls += 1
        return calls

    for _ in range(6):
        x = x + next(numbers)
    for _ in range(6):
        x = x * 2 + stack.pop()
    for _ in range(6):
        x = x - tick()
    return x, calls, next(numbers), stack


@whole(counting(3), np.random.default_rng(0))
def test_each_step_draws_its_own_random_numbers(x, rng):
    for _ in range(8):
        x += rng.random()


@whole(counting(3))
def test_closures_see_the_loops_variables_as_they_are_now(x):
    def shifted():
        return x + t

    getters = []
    for t in range(6):  # noqa: B007
        x = shifted() * 2
    for k in range(6):
        getters.append(lambda now=k: x * now + k)  # noqa: B023
    return shifted(), [get() for get in getters]


@whole(counting(3))
def test_the_counter_is_a_python_int(x):
    table, big = [3, 1, 4, 1, 5, 9, 2, 6], 1
    for t in range(8):
        x = x + table[t] + len(str(t)) + isinstance(t, int)
    for t in range(8):
        x = x + ((t > 1) + (t > 2)) + min(t, 3)
    for t in range(8):
        x = x + 10 ** (3 * t) % 7
    for t in range(8):
        big *= 1000 + t
        t = 2 * t
        x = x + t
    return x, big, t


@whole(counting(2, dtype="int32"), counting(9), np)
def test_a_variable_changes_its_type_or_shape(x, shrinking, xp):
    last, grown = None, x
    for _ in range(6):
        x = x / 2 if last is None else x + last
        last = x
    for _ in range(6):
        shrinking = shrinking[1:]
        shrinking += 1
        grown = xp.concatenate([grown, grown[:1]])
    return x, shrinking, grown


@whole(counting(3), counting(3), counting(3))
def test_aliasing_that_changes_from_step_to_step(a, b, c):
    for _ in range(7):
        a += 1
        a, b, c = b, c, c
    for _ in range(7):
        a = a[::-1]
        a[0] += 1
    return a, b, c


@whole(counting(7), raises=IndexError)
def test_an_index_past_the_end_raises_after_the_steps_before_it(a):
    for t in range(9):
        a[t] += 1


@whole(counting(3), raises=ZeroDivisionError)
def test_dividing_by_a_counter_of_zero_raises_at_that_step(x):
    for t in range(-4, 4):
        x += 12 / t


@whole(counting(3, dtype="int8"), raises=OverflowError, gpu=False)
def test_a_counter_too_large_for_the_type_raises_at_that_step(x):
    for t in range(120, 135):
        x += t


@whole(counting(7))
def test_a_moving_window_is_cut_short_at_the_ends(a):
    total = a[0] * 0
    for t in range(9):
        a[t : t + 3] += 1
    for t in range(9):
        total = total + a[t - 2 : t + 1].sum()
    return total


@whole(counting(3))
def test_a_local_named_range_is_not_the_builtin(x):
    def range(n):
        return [n, 1, n, 2, n, 3]

    for t in range(9):
        x = x * 2 + t
    return x


@whole(counting(12, 3))
def test_views_that_are_handed_on_stay_views(x):
    oldest, last, row, total = x[0], x[0], x[1], 0
    for t in range(2, 12):
        oldest, last, row = last, row, x[t]
        total = total + row - oldest
    last += 100
    x[9] = -1
    return oldest, last, row, total


@whole(counting(9, 3), counting(3))
def test_a_row_that_is_swapped_out_of_the_loops_variable_stays_a_view(x, other):
    for row in x:
        row, other = other, row
    x *= 2
    return row, other


@whole(counting(9, 3), counting(3))
def test_a_new_array_may_be_the_first_that_is_handed_on(x, total):
    row = x[0] * 0
    for t in range(9):
        last, row = row, x[t]
        total = total + last
    x -= 1
    return last, total


@same(counting(2), gpu=False)
def test_the_identity_of_a_bool_depends_on_its_value(x):
    for t in range(9):
        x = x + ((t > 3) is True)
    for t in range(9):
        x = x * (1 + ((t > 3) is not (t > 5)))
    for t in range(9):
        match t > 3:
            case False:
                x = x + 100
    return x, (x[0] > 0) is np.True_


@same(counting(2), gpu=False)
def test_identity_in_a_chain_of_comparisons(x):
    for t in range(9):
        x = x + ((t > 3) is (t > 5) is True)
    three, looks = 3, []
    for t in range(9):
        x = x * (1 + (1 < t is not three in (3, 4))) + (t is three is not None)
    return x, x is None is looks.append(1), x is x is not looks.append(2), looks


@whole(counting(2), gpu=False)
def test_the_counter_has_no_attribute_of_an_arrays(x):
    for t in range(9):
        x += getattr(t, "dtype", None) is None


@scenario
def test_a_failed_attempt_leaves_what_only_a_helper_reaches_as_it_was(fuse, xp):
    weights, order = [1, 2, 7], collections.OrderedDict(a=1, b=5)
    draw = functools.partial(next, iter(range(99)))

    def turned():
        weights.reverse()
        return weights[0]

    def oldest():
        order.move_to_end(next(iter(order)))
        return next(iter(order.values()))

    def run(x, step):
        for _ in range(8):
            x = x * 0.5 + step()
        return x

    for step in turned, oldest, draw:
        yield fuse(run)(xp.ones(1), step), weights


@whole([counting(3), counting(3) * 2], counting(3))
def test_an_array_that_a_lists_method_hands_on_stays_itself(pair, x):
    for _ in range(7):
        pair.reverse()
        pair[1] = x
    x += 1


@whole(counting(3), counting(3), counting(3))
def test_arrays_that_are_handed_on_end_as_one_where_python_has_one(a, b, c):
    for _ in range(12):
        c, a = a, c
        b, c = c, a
    first, second, left, right = a + 1, a + 2, a + 3, a + 4
    for _ in range(12):
        left, right = first, second
        first = second = left + right
    return a, b, c, left, right
