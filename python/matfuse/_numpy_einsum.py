"""`np.einsum`, which may give a view, and unless it optimises multiplies from left to right."""

import collections
from typing import Any

import numpy as np

from matfuse._arguments import Array
from matfuse._tracing import current
from matfuse._values.expr import mf
from matfuse._values.routines import is_numpy
from matfuse._values.spellings import FUNCTIONS
from matfuse._values.value import as_expr


def _letters(text: str) -> str:
    return "".join(dict.fromkeys(filter(str.isalpha, text)))


def _would_regroup(terms: list[str], output: str) -> bool:
    """Whether pairs would meet out of their order, or in a way that `reorder=False` forbids."""
    if not current.recording.options.reorder:
        lone = set(terms[0]) ^ set(terms[-1])
        return len(terms) > 2 or bool(set(_letters("".join(lone))) - set(output))
    # The core puts off an outer product, and then a partial product may leave its type's range.
    return any(
        terms[k] and set(_letters("".join(terms[:k]))).isdisjoint(terms[k])
        for k in range(1, len(terms) - 1)
    )


def _term_by_term(terms: list[str], output: str, operands: list[Array]) -> Array:
    """The sum of whole products, which are never stored. It is as much work as NumPy does."""
    held, product = terms[0], operands[0]
    for term, operand in zip(terms[1:], operands[1:], strict=True):
        both = "..." + _letters(held + term)
        held, product = both, mf.einsum(f"{held},{term}->{both}", product, operand)
    return mf.einsum(f"{held}->{output}", product)


def _einsum(subscripts: str, /, *operands: Array, optimize: Any = False) -> Array:
    result = mf.einsum(subscripts, *operands, optimize=optimize)
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    uses = collections.Counter(filter(str.isalpha, inputs))
    output = output if arrow else "..." + "".join(sorted(x for x in uses if uses[x] == 1))
    if len(operands) == 1:
        is_view = result.ndim > 0 and uses.keys() <= set(output)
        return as_expr(operands[0])._view(_rearranged, subscripts) if is_view else result
    # Integers are exact in any order, and halves are multiplied in a far wider range.
    is_ordered = is_numpy() and not optimize and result.dtype.kind in "fc" and result.itemsize > 2
    terms = inputs.split(",")
    if is_ordered and _would_regroup(terms, output):
        return _term_by_term(terms, output, [mf.astype(x, result.dtype) for x in operands])
    return result


def _rearranged(array: Array, subscripts: str) -> Array:
    return np.einsum(subscripts, array)


FUNCTIONS["einsum"] = _einsum
