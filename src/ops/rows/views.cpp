#include "ops/composing.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {

Family views() {
  // clang-format off
  return {"Views", {
    {"permute_dims(x, /, axes=None)",
     +[](const Expr& x, const Axes& axes) {
       return axes.chosen ? permute_dims(x, *axes.chosen) : x.T(); },
     "permute_dims transpose", "`x` with its axes in the order given, or reversed.", Form::view},
    {"matrix_transpose(x, /)", +[](const Expr& x) { return x.mT(); },
     "matrix_transpose linalg.matrix_transpose", "`x` with its last two axes swapped.", Form::view},
    {"moveaxis(x, /, source, destination)", moveaxis, "moveaxis",
     "`x` with some axes in new places, and the others in their order.", Form::view},
    {"swapaxes(x, /, axis1, axis2)", swapaxes, "swapaxes",
     "`x` with two axes swapped.", Form::view},
    {"expand_dims(x, /, axis=0)", expand_dims, "expand_dims",
     "`x` with new axes of size 1, at these places in the result.", Form::view},
    {"squeeze(x, /, axis=None)", squeeze, "squeeze",
     "`x` without some of its axes of size 1, or without all.", Form::view},
    {"flip(x, /, axis=None)", flip, "flip",
     "`x` reversed along some axes, or along all.", Form::view},
    {"unstack(x, /, *, axis=0)", unstack, "unstack",
     "The layers along an axis, as a tuple.", Form::view},
    {"broadcast_to(x, /, shape)", broadcast_to, "broadcast_to",
     "`x` repeated along new axes, and along those of size 1.", Form::locked_view},
    {"diagonal(x, /, offset=0, axis1=0, axis2=1)", diagonal, "diagonal",
     "The diagonal of two axes, as the last axis.", Form::locked_view},
    {"linalg.diagonal(x, /, *, offset=0)",
     +[](const Expr& x, i64 offset) { return diagonal(x, offset, -2, -1); },
     "linalg.diagonal", "The diagonal of each matrix.", Form::locked_view},
    {"reshape(x, /, shape)", reshape, "reshape",
     "The same elements in row-major order. One size may be -1."},
    {"ravel(x, /)", flattened, "ravel", "The elements in row-major order, as a vector."},
    {"broadcast_arrays(*arrays)", broadcast_arrays, "broadcast_arrays",
     "The arrays, each broadcast to their common shape."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
