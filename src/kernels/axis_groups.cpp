#include "kernels/axis_groups.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <utility>

#include "base/check.hpp"
#include "codegen/layout.hpp"

namespace matfuse::kernels {
namespace {

constexpr int kWidestAccessBytes = 16;

double footprint(const plan::Access& access, const Shape& domain) {
  double bytes = size_of(access.dtype);
  for (size_t axis = 0; axis < domain.size(); ++axis) {
    if (access.element.coefficients[axis] != 0) bytes *= static_cast<double>(domain[axis]);
  }
  return bytes;
}

}  // namespace

Axes other_axes(const Axes& axes, int rank) {
  Axes others;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::find(axes.begin(), axes.end(), axis) == axes.end()) others.push_back(axis);
  }
  return others;
}

std::vector<i64> spacings(const plan::Formula& formula) {
  std::vector<i64> result(formula.rank());
  double largest = 0;
  for (const plan::Access* access : codegen::regular_accesses(formula)) {
    const double bytes = footprint(*access, formula.domain);
    if (bytes <= largest) continue;
    largest = bytes;
    for (int axis = 0; axis < formula.rank(); ++axis) {
      result[axis] = std::abs(codegen::stride_along(access->element, formula.domain, axis));
    }
  }
  return result;
}

int closest_axis(const std::vector<i64>& spacings) {
  int closest = -1;
  for (int axis = 0; axis < std::ssize(spacings); ++axis) {
    if (spacings[axis] > 0 && (closest < 0 || spacings[axis] <= spacings[closest])) closest = axis;
  }
  return closest;
}

Axes in_memory_order(Axes axes, const std::vector<i64>& spacings) {
  const int closest = closest_axis(spacings);
  const auto rank_of = [&](int axis) {
    return std::pair(axis == closest ? 1 : -spacings[axis], axis);
  };
  std::sort(axes.begin(), axes.end(), [&](int a, int b) { return rank_of(a) < rank_of(b); });
  return axes;
}

int loads_in_flight(const plan::Formula& formula, int width) {
  // 128 bytes a thread is more than memory's latency needs, and leaves registers for the rest.
  // Costly code hides the latency by itself, and would take long to compile many times over.
  constexpr int kBytes = 128;
  constexpr int kMostInstructions = 1024;
  int bytes = 0;
  for (const plan::Access* access : codegen::regular_accesses(formula)) {
    bytes += std::max(4, size_of(access->dtype)) * width;
  }
  const int loads =
      std::min(kBytes / std::max(bytes, 1), kMostInstructions / (width * (formula.cost() + 1)));
  return floor_power_of_two(std::clamp(loads, 1, 8));
}

GroupedFormula::GroupedFormula(const plan::Formula& formula, const std::array<Axes, 2>& groups) {
  Axes order;
  Shape merged;
  for (const Axes& group : groups) {
    split_ = static_cast<int>(merged.size());
    merged.push_back(1);
    int previous = -1;
    for (const int axis : group) {
      if (formula.domain[axis] == 1) continue;
      if (previous >= 0 && !plan::can_merge_axes(formula, previous, axis)) merged.push_back(1);
      merged.back() *= formula.domain[axis];
      order.push_back(axis);
      previous = axis;
    }
  }
  for (int axis = 0; axis < formula.rank(); ++axis) {
    if (formula.domain[axis] == 1) order.push_back(axis);
  }
  auto reshaped = plan::reshape(plan::permute(formula, order), merged);
  invariant(reshaped.has_value(), "axes that can merge did not");
  formula_ = std::move(*reshaped);
}

i64 GroupedFormula::count(int group) const {
  const auto first = formula_.domain.begin();
  return element_count({first + (group == 0 ? 0 : split_), first + last_axis(group) + 1});
}

int GroupedFormula::natural_width(const plan::Lowering& lowering, int group, int limit) const {
  const int axis = last_axis(group);
  for (const plan::Access* access : codegen::regular_accesses(formula_)) {
    if (access->element.coefficients[axis] == 0) continue;
    limit = std::min(limit, kWidestAccessBytes / size_of(access->dtype));
  }
  return codegen::natural_width(formula_, lowering, axis, limit);
}

int GroupedFormula::even_width(int group, int limit) const {
  return std::min(limit, alignment_of(formula_.domain[last_axis(group)]));
}

void GroupedFormula::add_to(codegen::KernelBuilder& kernel, std::string_view name, int vector_group,
                            int width, const std::vector<DType>& arguments) const {
  kernel.functor(name, formula_, {last_axis(vector_group), width}, arguments);
  kernel.divisors(fmt::format("{}_shape", name), formula_.domain);
  kernel.constant(fmt::format("k{:c}{}Split", std::toupper(name[0]), name.substr(1)), split_);
}

}  // namespace matfuse::kernels
