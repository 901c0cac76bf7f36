// Reading and replacing the elements that a strided view of an array would show.
#pragma once

#include <optional>

#include "ops/build.hpp"

namespace matfuse::ops {

// Element i is the one at the row-major position offset + strides . i + shift[i], which must be in
// range. `shift` is int64, and broadcasts to `shape`.
struct Region {
  i64 offset = 0;
  Shape shape;
  Strides strides;
  std::optional<Expr> shift;
  bool repeats = false;  // `shift` may bring two elements to one position
};

Expr extract(const Expr& x, const Region& region);

// `x` with `values`, cast and broadcast, in the region. Of those for one position, the last wins.
Expr assign(const Expr& x, const Region& region, const Expr& values);

// Whether NumPy, which lays a result out as its operands are, might not make `x` row-major.
bool may_be_transposed(const Expr& x);

}  // namespace matfuse::ops
