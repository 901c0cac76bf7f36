#include "ir/box.hpp"

#include <algorithm>
#include <cmath>

namespace matfuse::ir {

Box::Box(const Shape& domain, const Guards& guards) {
  for (const i64 size : domain) sides.push_back({0, size - 1});
  for (const auto& [constant, steps] : guards) {
    const auto is_used = [](i64 step) { return step != 0; };
    if (std::ranges::count_if(steps, is_used) != 1) {
      ++slanted;
      continue;
    }
    const auto step = std::ranges::find_if(steps, is_used);
    Side& side = sides[step - steps.begin()];
    if (*step > 0) {
      side.first = std::max(side.first, ceil_div(-constant, *step));
    } else {
      side.last = std::min(side.last, constant < 0 ? -1 : constant / -*step);
    }
  }
}

double share_where(const Guards& guards, const Shape& domain) {
  if (guards.empty()) return 1;
  const Box box(domain, guards);
  double share = std::ldexp(1, -box.slanted);
  for (std::size_t axis = 0; axis < domain.size(); ++axis) {
    const auto [first, last] = box.sides[axis];
    if (first > last) return 0;
    share *= static_cast<double>(last - first + 1) / static_cast<double>(domain[axis]);
  }
  return share;
}

}  // namespace matfuse::ir
