#include "ops/composing.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {
namespace {

Expr evenly_spaced(const Literal& start, const std::optional<Literal>& stop, const Literal& step,
                   std::optional<DType> dtype) {
  return stop ? arange(start, *stop, step, dtype) : arange(0, start, step, dtype);
}

Expr full_like(const Expr& x, const Expr& value, std::optional<DType> dtype) {
  return full(x.shape(), value, dtype.value_or(x.dtype()));
}

}  // namespace

Family building() {
  // clang-format off
  return {"Building", {
    {"zeros(shape, dtype=None)", zeros, "zeros",
     "Without a dtype, it takes the float type of the operand that it meets."},
    {"ones(shape, dtype=None)", ones, "ones",
     "Without a dtype, it takes the float type of the operand that it meets."},
    {"empty(shape, dtype=None)", zeros, "empty", "The same as `zeros`, which costs no more."},
    {"full(shape, fill_value, dtype=None)", full, "full", "`fill_value` everywhere."},
    {"zeros_like(x, /, dtype=None)", zeros_like, "zeros_like", "Zeros of `x`'s shape and dtype."},
    {"ones_like(x, /, dtype=None)", ones_like, "ones_like", "Ones of `x`'s shape and dtype."},
    {"empty_like(x, /, dtype=None)", zeros_like, "empty_like", "The same as `zeros_like`."},
    {"full_like(x, /, fill_value, dtype=None)", full_like, "full_like",
     "`fill_value` in `x`'s shape and dtype."},
    {"eye(n_rows, n_cols=None, /, k=0, dtype=None)", eye, "eye",
     "Ones on diagonal `k`. Without a dtype, it takes the float type of the operand it meets."},
    {"arange(start, /, stop=None, step=1, dtype=None)", evenly_spaced, "arange",
     "Evenly spaced numbers, with a given step."},
    {"linspace(start, stop, /, num=50, endpoint=True, *, dtype=None)", linspace, "linspace",
     "`num` evenly spaced numbers. If the ends are arrays, these lie along a new first axis."},
    {"meshgrid(*arrays, indexing=xy|ij)", meshgrid, "meshgrid",
     "Each vector of coordinates, repeated along the axes of the others."},
    {"diag(x, /, k=0)", diag, "diag",
     "A matrix with the vector `x` on diagonal `k`, or that diagonal of the matrix `x`."},
    {"tril(x, /, k=0)", tril, "tril",
     "Zero above diagonal `k`. Those zeros add no term to a product, even against Inf or NaN."},
    {"triu(x, /, k=0)", triu, "triu",
     "Zero below diagonal `k`. Those zeros add no term to a product, even against Inf or NaN."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
