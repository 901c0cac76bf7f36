#include "plan/concatenation.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace matfuse::plan {
namespace {

using ir::Node;

// The guard of a splice that puts two arrays end to end, and the axis along which it does.
struct Seam {
  const ir::Affine* guard;
  int axis;
};

std::optional<Seam> seam_of(const Node& node) {
  const auto* splice = node.as<ir::Splice>();
  if (!splice || splice->guards.size() != 1) return std::nullopt;
  const std::vector<i64>& slopes = splice->guards[0].coefficients;
  if (std::ranges::count(slopes, 0) != node.rank() - 1) return std::nullopt;
  const auto slope = std::ranges::find_if(slopes, [](i64 it) { return it != 0; });
  return Seam{splice->guards.data(), static_cast<int>(slope - slopes.begin())};
}

}  // namespace

bool is_concatenation(const Node& node) { return seam_of(node).has_value(); }

bool is_window(const Node& node) {
  const auto* view = node.as<ir::View>();
  if (!view || node.inputs[0]->rank() != node.rank()) return false;
  for (int axis = 0; axis < node.rank(); ++axis) {
    const ir::Affine& to = view->map.axes[axis];
    if (node.shape[axis] > 1 && to != ir::Affine::axis(node.rank(), axis, 1, to.constant))
      return false;
  }
  return true;
}

double share_of(const Node& node, std::size_t input) {
  const std::optional<Seam> seam = seam_of(node);
  if (!seam || node.inputs[0]->inputs == node.inputs[1]->inputs) return 1;
  const double slope = std::abs(static_cast<double>(seam->guard->coefficients[seam->axis]));
  const double inside = static_cast<double>(seam->guard->highest(node.shape)) / slope + 1;
  const double first = std::clamp(inside / static_cast<double>(node.shape[seam->axis]), 0.0, 1.0);
  return input == 0 ? first : 1 - first;
}

}  // namespace matfuse::plan
