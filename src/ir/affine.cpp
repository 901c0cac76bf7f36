#include "ir/affine.hpp"

#include <algorithm>
#include <span>

namespace matfuse::ir {

Affine Affine::axis(int rank, int axis, i64 coefficient, i64 constant) {
  Affine result = fixed(rank, constant);
  result.coefficients.at(axis) = coefficient;
  return result;
}

bool Affine::is_fixed() const { return !varies_along(0, coefficients.size()); }

bool Affine::varies_along(std::size_t first, std::size_t end) const {
  return std::ranges::any_of(std::span(coefficients).subspan(first, end - first),
                             [](i64 coefficient) { return coefficient != 0; });
}

i64 Affine::lowest(const Shape& domain) const {
  i64 value = constant;
  for (std::size_t i = 0; i < domain.size(); ++i) {
    value += std::min<i64>(coefficients[i], 0) * (domain[i] - 1);
  }
  return value;
}

i64 Affine::highest(const Shape& domain) const { return -(*this * -1).lowest(domain); }

Affine operator+(Affine a, const Affine& b) {
  a.constant += b.constant;
  for (std::size_t i = 0; i < a.coefficients.size(); ++i) a.coefficients[i] += b.coefficients[i];
  return a;
}

Affine operator*(Affine a, i64 factor) {
  a.constant *= factor;
  for (i64& coefficient : a.coefficients) coefficient *= factor;
  return a;
}

IndexMap IndexMap::identity(int rank) {
  IndexMap map{.rank = rank};
  for (int axis = 0; axis < rank; ++axis) map.axes.push_back(Affine::axis(rank, axis));
  return map;
}

IndexMap IndexMap::permutation(const std::vector<int>& order) {
  const int rank = static_cast<int>(order.size());
  IndexMap map{rank, std::vector<Affine>(rank)};
  for (int axis = 0; axis < rank; ++axis) map.axes[order[axis]] = Affine::axis(rank, axis);
  return map;
}

Affine compose(const Affine& outer, const IndexMap& inner) {
  Affine result = Affine::fixed(inner.rank, outer.constant);
  for (std::size_t i = 0; i < inner.axes.size(); ++i) {
    result = result + inner.axes[i] * outer.coefficients[i];
  }
  return result;
}

IndexMap compose(const IndexMap& outer, const IndexMap& inner) {
  IndexMap result{.rank = inner.rank};
  for (const Affine& axis : outer.axes) result.axes.push_back(compose(axis, inner));
  return result;
}

Affine opposite(const Affine& guard) {
  Affine result = guard * -1;
  result.constant -= 1;
  return result;
}

bool holds_at_centre(const Affine& guard, const Shape& domain) {
  i64 value = guard.constant;
  for (std::size_t axis = 0; axis < domain.size(); ++axis) {
    value += guard.coefficients[axis] * (domain[axis] / 2);
  }
  return value >= 0;
}

}  // namespace matfuse::ir
