"""PyTorch's side: a piece is an autograd function, and in `torch.compile` a custom operator."""

import functools
import itertools
import threading
from typing import Any

import torch

from matfuse import _core
from matfuse._arguments import Array
from matfuse._frameworks.pieces import Arrays, Floats, Piece
from matfuse._libraries import is_fake

NAME = "PyTorch"
TRACKS_RESULTS = True  # each has a gradient of its own, for hooks and `autograd.grad`


def takes_all(model: Array) -> bool:
    """While a graph is compiled, no tensor can be made."""
    return is_fake(type(model))


def can_write(array: Array) -> bool:
    return isinstance(array, torch.Tensor)


def representable(node: _core.Node) -> _core.Node:
    return node


def operand(array: Array, model: Array, *, is_overwritten: bool) -> Array:
    """The backward pass needs it as it is now."""
    if not isinstance(array, torch.Tensor):
        return torch.tensor(array.copy(), device=model.device)
    is_unsavable = not is_fake(type(array)) and array.is_inference()
    return array.clone() if is_overwritten or is_unsavable else array


class _Function(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, piece: Piece, floats: Floats, *tensors: Array) -> Arrays:
        if any(is_fake(type(tensor)) for tensor in tensors):
            results = tuple(_operator()(tensors, floats, _enlisted(piece)))
        else:
            results = piece.run(tensors, floats)
        context.piece, context.floats = piece, floats
        context.save_for_backward(*tensors)
        context.set_materialize_grads(False)
        are_smooth = piece.have_derivatives(context.needs_input_grad[2:])
        context.mark_non_differentiable(*itertools.compress(results, (not x for x in are_smooth)))
        return results

    @staticmethod
    def backward(context: Any, *seeds: Array) -> Arrays:
        wanted = context.needs_input_grad[2:]
        found = context.piece.pull(
            context.saved_tensors, context.floats, wanted, _conjugates(seeds)
        )
        return None, None, *_conjugates(found)


def _conjugates(tensors: Arrays) -> Arrays:
    """PyTorch's complex gradients are the conjugates of JAX's, and so of ours."""
    return tuple(x.conj_physical() if x is not None and x.is_complex() else x for x in tensors)


def apply(piece: Piece, tensors: Arrays, floats: Floats) -> Arrays:
    return _Function.apply(piece, floats, *tensors)  # type: ignore[no-any-return]


# An operator's arguments cannot be objects. A compiled graph may last as long as the process.
_compiled: list[tuple[Piece, list[Any]]] = []
compiling = threading.local()  # the `guards` of the call that is being compiled


def _enlisted(piece: Piece) -> int:
    _compiled.append((piece, getattr(compiling, "guards", [])))
    return len(_compiled) - 1


@functools.cache
def _operator() -> Any:
    def run(tensors: list[Array], floats: list[float], number: int) -> list[Array]:
        piece, guards = _compiled[number]
        if not _core.all_hold(guards):
            raise RuntimeError(
                "torch.compile: a fused function reads a global, a closure or an attribute that "
                "has changed since it was compiled. Pass that value as an argument."
            )
        return list(piece.run(tuple(tensor.detach() for tensor in tensors), tuple(floats)))

    def describe(tensors: list[Array], floats: list[float], number: int) -> list[Array]:
        results = _compiled[number][0].results
        return [tensors[0].new_empty(x.shape, dtype=getattr(torch, x.dtype)) for x in results]

    schema = "(Tensor[] tensors, float[] floats, int number) -> Tensor[]"
    operator = torch.library.custom_op("matfuse::run", run, mutates_args=(), schema=schema)
    operator.register_fake(describe)
    return operator
