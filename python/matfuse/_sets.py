"""Distinct values and their counts. How many there are depends on values, so each is a break."""

from typing import Any, NamedTuple

from matfuse._arguments import Array
from matfuse._operation import CallingOperation
from matfuse._registry import TRACED
from matfuse._values import operations
from matfuse._values.expr import mf


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def _runs_in(ordered: Any) -> tuple[Any, Any]:
    """Whether each value starts a run of equal ones, and where those that do are."""
    is_first = mf.concat([mf.ones(min(len(ordered), 1), bool), ordered[1:] != ordered[:-1]])
    return is_first, mf.nonzero(is_first)[0]


def _lengths(starts: Any, total: int) -> Any:
    return mf.diff(mf.concat([starts, mf.full(1, total, starts.dtype)]))


@CallingOperation
def unique_all(x: Array, /) -> UniqueAllResult:
    """The distinct values in order, where each is first, which each element is, and their counts.

    No NaN equals another.
    """
    flat = mf.reshape(x, -1)
    order = mf.argsort(flat)
    is_first, starts = _runs_in(mf.take(flat, order, mode="clip"))
    inverse = mf.zeros_like(order)
    inverse[order] = mf.cumulative_sum(is_first) - 1
    indices = mf.take(order, starts, mode="clip")
    values = mf.take(flat, indices, mode="clip")
    shape = mf.asarray(x).shape
    return UniqueAllResult(values, indices, inverse.reshape(shape), _lengths(starts, len(flat)))


@CallingOperation
def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The distinct values in order, and how often each occurs."""
    ordered = mf.sort(mf.reshape(x, -1))
    _, starts = _runs_in(ordered)
    return UniqueCountsResult(mf.take(ordered, starts, mode="clip"), _lengths(starts, len(ordered)))


@CallingOperation
def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The distinct values in order, and which of them each element is."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


@CallingOperation
def unique_values(x: Array, /) -> Array:
    """The distinct values in order."""
    return unique_counts(x).values


@CallingOperation
def bincount(
    x: Array, /, weights: Array = None, minlength: int = 0, *, length: int | None = None
) -> Array:
    """How often each of 0 to `length` - 1 occurs, or the sum of its weights.

    With no `length` it reaches the greatest value, which is a break, and at least `minlength`.
    """
    if length is None:
        length = max(int(mf.max(x)) + 1 if 0 not in mf.asarray(x).shape else 0, minlength, 0)
    return operations.attempt(TRACED["bincount"], None, (x, weights), {"length": length})
