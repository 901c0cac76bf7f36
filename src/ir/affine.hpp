// Affine functions of an index. Every view, mask and address in a program is one.
#pragma once

#include <vector>

#include "base/shape.hpp"

namespace matfuse::ir {

// constant + coefficients[0] * i0 + coefficients[1] * i1 + ...
struct Affine {
  i64 constant = 0;
  std::vector<i64> coefficients;

  static Affine fixed(int rank, i64 value) { return {value, std::vector<i64>(rank)}; }
  static Affine axis(int rank, int axis, i64 coefficient = 1, i64 constant = 0);

  bool is_fixed() const;
  bool varies_along(std::size_t first, std::size_t end) const;  // any of these axes

  // The least and greatest values over a domain that is not empty.
  i64 lowest(const Shape& domain) const;
  i64 highest(const Shape& domain) const;

  bool operator==(const Affine&) const = default;
};

Affine operator+(Affine a, const Affine& b);
Affine operator*(Affine a, i64 factor);

// Takes an index with `rank` axes to one with `axes.size()`.
struct IndexMap {
  int rank = 0;
  std::vector<Affine> axes;

  static IndexMap identity(int rank);
  static IndexMap permutation(const std::vector<int>& order);  // new axis i is old axis order[i]

  bool operator==(const IndexMap&) const = default;
};

// outer(inner(i))
Affine compose(const Affine& outer, const IndexMap& inner);
IndexMap compose(const IndexMap& outer, const IndexMap& inner);

// Conditions on an index: each holds where its value is at least 0.
using Guards = std::vector<Affine>;

// Holds exactly where `guard` does not.
Affine opposite(const Affine& guard);

bool holds_at_centre(const Affine& guard, const Shape& domain);

}  // namespace matfuse::ir
