// Which elements an index reaches. Slices often cover an array between them, as a stencil's
// interior and border do. Where tracing can see that, the gradient needs no mask.
#pragma once

#include "ops/build.hpp"

namespace matfuse::gradient {

// Whether a mask is true everywhere, judged by its constants and its splices' guards alone.
bool is_surely_true(const Expr& mask);

// The one axis that `index` moves along, if there is just one.
std::optional<int> sole_axis(const ir::Affine& index, const Shape& domain);

// The axes from the longest stride to the shortest.
std::vector<int> by_stride(const Strides& strides);

// Whether two indices may lead to one position.
bool may_overlap(const Shape& shape, const Strides& strides);

// Some of a domain: its index i is the whole's index `map(i)`.
struct Part {
  ir::IndexMap map;
  Shape shape;

  static Part whole(const Shape& shape);

  // Drops the indices at which a guard of the whole fails, if that leaves a box.
  void confine(const ir::Affine& guard);
};

}  // namespace matfuse::gradient
