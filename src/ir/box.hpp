// The indices of a domain at which some guards hold.
#pragma once

#include <vector>

#include "ir/affine.hpp"

namespace matfuse::ir {

struct Box {
  struct Side {
    i64 first, last;
  };
  std::vector<Side> sides;
  int slanted = 0;  // guards that are not on one axis, and so have cut nothing

  Box(const Shape& domain, const Guards& guards);
};

// Of the domain, roughly: a slanted guard, such as a triangle's, counts as a half.
double share_where(const Guards& guards, const Shape& domain);

}  // namespace matfuse::ir
