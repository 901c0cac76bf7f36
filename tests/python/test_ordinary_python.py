"""Python's own statements and idioms mean in a fused function what they mean outside one."""

import collections.abc
import contextlib
import dataclasses
import math
import types

import numpy as np
import pytest

import matfuse as mf
from plain_oracle import counting, mixed, same, scenario, whole

sparse = pytest.importorskip("scipy.sparse")


@scenario
def test_a_with_block_may_change_arrays_at_either_end(fuse, xp):
    weights = xp.ones(2)

    @contextlib.contextmanager
    def doubled():
        weights[...] *= 2
        yield
        weights[...] /= 2

    @fuse
    def thrice(x):
        before = x * weights
        with doubled():
            during = x * weights
        return before, during, x * weights

    yield thrice(xp.ones(2))
    yield thrice(xp.ones(2))


@scenario
def test_a_generator_may_fill_the_same_array_again(fuse, xp):
    def batches():
        batch = xp.zeros(2)
        while True:
            batch += 1
            yield batch

    source = batches()

    @fuse
    def total(x):
        x = x + next(source) * next(source)
        for batch, _ in zip(source, range(3), strict=False):
            x = x * batch
        return x

    yield total(xp.ones(2))
    yield total(xp.ones(2))


@whole(counting(2, 2), counting(2, 2), counting(3))
def test_views_of_views_in_a_loop_are_still_views(a, b, v):
    for _ in range(7):
        a, b = b.T, a[::-1]
    for _ in range(7):
        v = v[::-1]
    v[0] = 0
    return a, b


def test_a_count_that_meets_floats_needs_no_new_program():
    @mf.fuse
    def include(mean, x, n):
        mean += (x - mean) / n

    mean = np.zeros(2, np.float32)
    for n in range(1, 10):
        include(mean, np.full(2, 2 * n, np.float32), n)
    assert mean.tolist() == [10, 10]
    assert len(include._programs._planned) == 3  # for 1, for 2 and for the rest


@whole(counting(2, dtype="int8"), gpu=False)
def test_a_ufunc_of_a_counter_gives_numpys_int(x):
    for t in range(9):
        x = x + np.maximum(t, 3) * 10
    return x


@same(counting(2), gpu=False)
def test_an_object_that_keeps_an_array_sees_it_change(x):
    y = x * 2
    matrix, flat = sparse.csr_array((y, [0, 1], [0, 1, 2])), y.flat
    before = y + 1
    matrix *= 2
    y += 1
    flat[0] = 7
    return before, y + 1, matrix.toarray()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@same(counting(2, 2), gpu=False)
def test_a_library_may_give_a_subclass_with_other_arithmetic(x):
    sums = sparse.csr_matrix(x).sum(axis=1)
    return np.asarray(sums.T * x), np.ma.masked_less(x, 2).filled(0) + x


@same(counting(2), np)
def test_a_class_pattern_matches_an_array(x, xp):
    match x * 2:
        case xp.ndarray() as y:
            return y + 1
    return None


@whole(counting(2), gpu=False)
def test_an_element_is_not_a_sequence(x):
    kind = collections.abc.Iterable
    return [(hasattr(y, "__len__"), isinstance(y, kind)) for y in (x, x[0])]


@same(counting(3, dtype="int64"), gpu=False)
def test_an_element_repeats_a_list(n):
    return [0.5] * n[1], n.max() * (1,)


@dataclasses.dataclass
class Box:
    contents: object


@same(counting(2))
def test_an_arrays_repr_is_its_own(x):
    y = x * 2
    return "%r" % (y,), "{!r}".format(y + 1), str(Box(y + 2))  # noqa: UP031, UP032


@same(counting(4))
def test_a_shape_can_be_assigned(x):
    y = x * 2
    tail = y[1:]
    y.shape = 2, 2
    y[0, 1] = 0
    x.shape = 4, 1
    return y, tail, x + 1


@whole(counting(2))
def test_an_int_past_64_bits_meets_floats(x):
    return x / math.factorial(25)


@whole(counting(2))
def test_an_arrays_device_needs_no_value(x):
    return (x * 2).device == x.device


@same(mixed(3, 4), np)
def test_other_borders_are_the_librarys(x, xp):
    return xp.pad(x, 1, mode="reflect"), xp.pad(x, 1, constant_values=(1, 2))


def test_swapped_bytes_and_packed_fields_are_updated_in_place():
    @mf.fuse
    def advance(x, records):
        x += 1
        records["x"] += x

    x, records = counting(2).astype(">f8"), np.ones(2, [("x", "f8"), ("tag", "i1")])
    advance(x, records)
    assert (x.tolist(), records["x"].tolist()) == ([2, 3], [3, 4])


@same(counting(4, dtype="G") * 1j + 1, counting(4), counting(*[1] * 6, 4), gpu=False)
def test_arrays_that_the_graph_cannot_hold_stay_real(z, x, deep):
    before = z.real * x
    z *= 2
    z.real[:] += x
    return before, z * 2, abs(z.imag) + x * 2, deep + x


def test_whole_refuses_arrays_that_would_stay_real():
    with pytest.raises(TypeError, match="unsupported dtype complex"):
        mf.fuse(lambda z: z + 1, whole=True)(np.ones(2, np.clongdouble))


@same(counting(2))
def test_a_loop_leaves_no_variable_of_its_own(x):
    for _ in range(6):
        x = x + 1
    return sorted(locals())


@whole(np.array([1, np.nan, 3, -0.0, 0]), counting(9000, dtype="uint8"), mixed(4, 3), gpu=False)
def test_sum_min_and_max_of_an_array_are_reductions(x, bytes_, rows):
    extremes = max(x), max(x[1:]), np.signbit(min(x)), min([x[2], x[0]])
    with np.errstate(over="ignore"):
        return extremes, sum(bytes_), sum(bytes_ > 9), sum(rows, 0.5)


@same(mixed(9000), counting(2, dtype="uint8"), gpu=False)
def test_other_builtins_over_an_array(x, bytes_):
    return any(x > 8), all(x > -9), sorted(x[:9], reverse=True), max(bytes_[0], -1)


@whole(counting(2, dtype="float32"), gpu=False)
def test_a_number_in_a_list_of_elements_has_the_widest_type(x):
    return np.abs([x[0], 2.0]), x + (x[1], 1)  # noqa: RUF005


def test_a_subclass_of_arrays_keeps_its_attributes(tmp_path):
    @mf.fuse
    def save(mapped):
        mapped += 1
        mapped.flush()
        return mapped.mode

    assert save(np.memmap(tmp_path / "x", float, "w+", shape=2)) == "w+"
    assert np.fromfile(tmp_path / "x").tolist() == [1, 1]


@same(counting(2), gpu=False)
def test_an_array_keeps_its_class_and_text_inside_other_objects(x):
    y = x * 2
    return y.__class__ is np.ndarray, y[0].__class__(3), repr(types.SimpleNamespace(y=y))


@same(counting(2), gpu=False)
def test_a_subclass_of_arrays_takes_attributes(x):
    class Parameter(np.ndarray):
        pass

    w = (x * 2).view(Parameter)
    w.grad = x + 1
    w -= w.grad
    return np.asarray(w) + w.grad
