"""JAX's side: a piece is a call through XLA's foreign function interface, with a custom VJP."""

from typing import Any

import jax
import numpy as np

from matfuse import _core
from matfuse._arguments import Array, dtype_name
from matfuse._frameworks.pieces import Arrays, Floats, Piece
from matfuse._libraries import HOST
from matfuse._tracing import build

NAME = "JAX"
TRACKS_RESULTS = False
_TARGET = "matfuse"

jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(True), platform="CUDA")


def takes_all(model: Array) -> bool:
    return False


def can_write(array: Array) -> bool:
    return False


def representable(node: _core.Node) -> _core.Node:
    """Without `jax_enable_x64`, JAX has no 64-bit arrays."""
    dtype = jax.dtypes.canonicalize_dtype(node.dtype).name
    return node if dtype == node.dtype else build(_core.astype, node, dtype)


def operand(array: Array, model: Array, *, is_overwritten: bool) -> Array:
    """XLA may read it much later."""
    if isinstance(array, jax.Array) and array.dtype == jax.dtypes.canonicalize_dtype(array.dtype):
        return array
    return jax.numpy.asarray(np.array(array))


def _enlisted(piece: Piece, arrays: Arrays, floats: Floats) -> int:
    types = tuple((dtype_name(array.dtype), array.shape) for array in arrays)
    key = _TARGET, types, len(floats)
    if key not in piece.known:
        inputs = [_core.input(piece.scope, slot, *kind) for slot, kind in enumerate(types)]
        scalars = [_core.scalar(piece.scope, slot) for slot in range(len(floats))]
        sketch = _core.Sketch(piece.on(inputs, scalars), piece.scope)
        specs, options = [_core.Spec(*kind, None, HOST) for kind in types], piece.options
        choices = _core.Precision[options.precision], options.reorder
        piece.known[key] = _core.xla_enlist(
            sketch, specs, *choices, _core.Placement[options.device]
        )
    return piece.known[key]  # type: ignore[no-any-return]


def _mapped_axes(*arrays: Array) -> set[Any]:
    """Those of a `shard_map` along which any of them varies."""
    kinds = (getattr(jax.typeof(array), "manual_axis_type", None) for array in arrays)
    return {axis for kind in kinds if kind for axis in kind.varying}


def _varying(arrays: Arrays, axes: set[Any]) -> Arrays:
    """JAX leaves it to a foreign call to cast its operands and results to one such type."""
    lacks = (tuple(axes - _mapped_axes(array)) if axes else () for array in arrays)
    pairs = zip(arrays, lacks, strict=True)
    return tuple(jax.lax.pcast(x, lack, to="varying") if lack else x for x, lack in pairs)


def _run(piece: Piece, arrays: Arrays, floats: Floats) -> Arrays:
    # A tracer's value may be the NumPy array or the number that a transformation was given.
    arrays = tuple(map(jax.numpy.asarray, arrays))
    if not any(isinstance(array, jax.core.Tracer) for array in arrays):
        return piece.run(arrays, floats)  # type: ignore[no-any-return]
    words = np.array([_enlisted(piece, arrays, floats), *np.array(floats).view(np.int64)], np.int64)
    results = [jax.ShapeDtypeStruct(node.shape, node.dtype) for node in piece.results]
    call = jax.ffi.ffi_call(_TARGET, results, vmap_method="sequential")
    return _varying(tuple(call(*arrays, call=words)), _mapped_axes(*arrays))


def _may_vary(array: Array) -> bool:
    is_zero = isinstance(array, jax.custom_derivatives.SymbolicZero)
    return not is_zero and jax.numpy.issubdtype(array.dtype, np.inexact)


def _untyped(array: Array) -> Array:
    """JAX has no public cast to a weak type, but `full_like` keeps that of its model."""
    zero = array.dtype.type().item()
    return jax.vmap(lambda x: jax.lax.full_like(zero, x))(array.ravel()).reshape(array.shape)


def apply(piece: Piece, arrays: Arrays, floats: Floats) -> Arrays:
    call = jax.custom_vjp(lambda *arrays: _run(piece, arrays, floats))

    def forward(*primals: Any) -> tuple[Arrays, Any]:
        values = tuple(primal.value for primal in primals)
        # What is kept must be a tree of arrays, so this is told by the tree's form.
        marks = [() if primal.perturbed else None for primal in primals]
        return call(*values), (values, marks)

    def backward(kept: Any, seeds: Arrays) -> Arrays:
        values, marks = kept
        pairs = zip(marks, values, strict=True)
        wanted = tuple(mark is not None and _may_vary(value) for mark, value in pairs)
        given = tuple(jax.numpy.asarray(seed) if _may_vary(seed) else None for seed in seeds)
        return piece.pull(tuple(map(jax.numpy.asarray, values)), floats, wanted, given)

    call.defvjp(forward, backward, symbolic_zeros=True)
    results = zip(piece.results, call(*_varying(arrays, _mapped_axes(*arrays))), strict=True)
    return tuple(_untyped(x) if node.weak and x.dtype.kind != "b" else x for node, x in results)
