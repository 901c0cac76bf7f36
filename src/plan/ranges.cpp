#include "plan/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace matfuse::plan {
namespace {

using ir::Function;
using ir::Node;
using Number = Range::Number;

static_assert(std::numeric_limits<Number>::digits >= 64);

constexpr Number kInfinity = std::numeric_limits<Number>::infinity();
constexpr Range kUnknown = {-kInfinity, kInfinity};

Range hull(std::initializer_list<Number> values) { return {std::min(values), std::max(values)}; }
Range hull(Range a, Range b) { return hull({a.lowest, a.highest, b.lowest, b.highest}); }
Range operator+(Range a, Range b) { return {a.lowest + b.lowest, a.highest + b.highest}; }
Range operator-(Range a) { return {-a.highest, -a.lowest}; }

// For a function that is monotonic in each operand.
Range at_corners(Range x, Range y, Number (*function)(Number, Number)) {
  return hull({function(x.lowest, y.lowest), function(x.lowest, y.highest),
               function(x.highest, y.lowest), function(x.highest, y.highest)});
}

Range operator*(Range a, Range b) {
  return at_corners(a, b, [](Number x, Number y) { return x * y; });
}

// Floats are rounded. Integers that overflow wrap, and may then be anything.
Range stored_as(DType dtype, Range range) {
  return with_type(dtype, [&]<class T>(T) -> Range {
    if (is_float(dtype)) return hull({Number(T(range.lowest)), Number(T(range.highest))});
    const Range all = {Number(std::numeric_limits<T>::lowest()),
                       Number(std::numeric_limits<T>::max())};
    return range.lowest >= all.lowest && range.highest <= all.highest ? range : all;
  });
}

Range is_less(Range x, Range y) {
  return {Number(x.highest < y.lowest), Number(x.lowest < y.highest)};
}

Range negation(Range truth) { return Range{1, 1} + -truth; }

Range magnitude(Range x) {
  return {std::max({x.lowest, -x.highest, Number{0}}), std::max(-x.lowest, x.highest)};
}

Range of_integers(Function function, Range x, Range y) {
  const bool is_natural = x.lowest >= 0 && y.lowest >= 0;
  const auto powers_of_two = [&] { return Range{std::exp2(y.lowest), std::exp2(y.highest)}; };
  const auto quotient = [](Number a, Number b) { return std::floor(a / b); };
  switch (function) {
    case Function::add: return x + y;
    case Function::subtract: return x + -y;
    case Function::multiply: return x * y;
    case Function::square: return magnitude(x) * magnitude(x);
    case Function::sign: return {x.lowest < 0 ? -1.0L : 0.0L, 1};
    case Function::floor_divide: return y.lowest > 0 ? at_corners(x, y, quotient) : kUnknown;
    case Function::remainder:  // which is 0 if y is
      if (is_natural) return hull({0, std::clamp<Number>(y.highest - 1, 0, x.highest)});
      return {std::min<Number>(y.lowest + 1, 0), std::max<Number>(y.highest - 1, 0)};
    case Function::bitwise_and:
      return {0,
              std::min(x.lowest < 0 ? kInfinity : x.highest, y.lowest < 0 ? kInfinity : y.highest)};
    case Function::bitwise_or:
    case Function::bitwise_xor:
      if (!is_natural) return kUnknown;
      return {0, std::exp2(std::logb(std::max({x.highest, y.highest, Number{1}})) + 1) - 1};
    case Function::bitwise_left_shift:
      return y.lowest >= 0 && y.highest < 64 ? x * powers_of_two() : kUnknown;
    case Function::bitwise_right_shift:
      if (y.lowest >= 0 && y.highest < 64) return at_corners(x, powers_of_two(), quotient);
      return hull(x, {});
    case Function::less: return is_less(x, y);
    case Function::greater: return is_less(y, x);
    case Function::less_equal: return negation(is_less(y, x));
    case Function::greater_equal: return negation(is_less(x, y));
    case Function::logical_not: return negation(x);
    default: return kUnknown;
  }
}

class Finder {
 public:
  explicit Finder(const ir::Nodes& order) {
    for (const ir::NodePtr& node : order) {
      if (const auto* loop = node->as<ir::Loop>()) loops_[loop->scope] = node.get();
    }
    // A loop's state is bounded by what its body makes of it. The first round assumes nothing of
    // the state, and the second uses what the first found. All bounds are true at every moment.
    for (int round = 0; round < (loops_.empty() ? 1 : 2); ++round) {
      for (const ir::NodePtr& node : order)
        ranges_[node.get()] = stored_as(node->dtype, find(*node));
    }
  }

  Ranges finish() && { return std::move(ranges_); }

 private:
  Range of(const ir::NodePtr& node) const {
    const auto found = ranges_.find(node.get());
    return found == ranges_.end() ? stored_as(node->dtype, kUnknown) : found->second;
  }

  Range find(const Node& node) const {
    const ir::Nodes& inputs = node.inputs;
    if (element_count(node.shape) == 0) return kUnknown;
    if (const auto* constant = node.as<ir::Constant>()) {
      const Number value =
          with_type(node.dtype, [&]<class T>(T) { return Number(constant->as<T>()); });
      return std::isnan(value) ? kUnknown : Range{value, value};
    }
    if (const auto* index = node.as<ir::Index>()) return of_index(index->value, node.shape);
    if (const auto* apply = node.as<ir::Apply>()) return of_function(apply->function, node);
    if (const auto* reduce = node.as<ir::Reduce>()) return of_reduction(reduce->reduction, node);
    if (node.as<ir::View>() || node.as<ir::Reshape>() || node.as<ir::Take>()) return of(inputs[0]);
    if (node.as<ir::Splice>()) return hull(of(inputs[0]), of(inputs[1]));
    if (node.as<ir::Check>()) {
      return of(inputs[1]).is_only(1) ? of(inputs[0]) : hull(of(inputs[0]), {});
    }
    const auto* parameter = node.as<ir::Parameter>();
    if (parameter && loops_.contains(parameter->scope)) {
      const Node& loop = *loops_.at(parameter->scope);
      return of_state(loop, parameter->slot, loop.as<ir::Loop>()->count - 1);
    }
    const auto* result = node.as<ir::Result>();
    const auto* loop = result ? inputs[0]->as<ir::Loop>() : nullptr;
    return loop ? of_state(*inputs[0], result->slot, loop->count) : kUnknown;
  }

  static Range of_index(const ir::Affine& index, const Shape& shape) {
    Range range = hull({Number(index.constant)});
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      range = range + hull({0, Number(index.coefficients[axis]) * Number(shape[axis] - 1)});
    }
    return range;
  }

  Range of_function(Function function, const Node& node) const {
    const Range x = of(node.inputs.front()), y = of(node.inputs.back());
    const bool takes_floats = is_float(node.inputs[0]->dtype);
    switch (function) {
      case Function::where:
        if (x.is_only(0)) return y;
        return x.is_only(1) ? of(node.inputs[1]) : hull(of(node.inputs[1]), y);
      case Function::cast:
        if (node.dtype == DType::boolean) return kUnknown;
        if (!takes_floats || is_float(node.dtype)) return x;
        return hull({std::trunc(x.lowest), std::trunc(x.highest), 0});  // NaN becomes 0
      case Function::maximum:
      case Function::logical_or:
        return {std::max(x.lowest, y.lowest), std::max(x.highest, y.highest)};
      case Function::minimum:
      case Function::logical_and:
        return {std::min(x.lowest, y.lowest), std::min(x.highest, y.highest)};
      case Function::negative: return -x;
      case Function::abs: return magnitude(x);
      case Function::floor: return {std::floor(x.lowest), std::floor(x.highest)};
      case Function::ceil: return {std::ceil(x.lowest), std::ceil(x.highest)};
      default: return takes_floats ? kUnknown : of_integers(function, x, y);
    }
  }

  Range of_reduction(ir::Reduction reduction, const Node& node) const {
    const Range x = of(node.inputs[0]);
    const i64 terms = element_count(node.inputs[0]->shape) / element_count(node.shape);
    switch (reduction) {
      case ir::Reduction::argmax:
      case ir::Reduction::argmin: return hull({0, Number(terms - 1)});
      case ir::Reduction::max:
      case ir::Reduction::min: return x;
      case ir::Reduction::sum: return is_float(node.dtype) ? kUnknown : x * hull({Number(terms)});
      default: return kUnknown;
    }
  }

  // A loop's parameter, after up to `steps` steps.
  Range of_state(const Node& node, int slot, i64 steps) const {
    const ir::Loop& loop = *node.as<ir::Loop>();
    const Range first = of(node.inputs[slot]);
    if (slot >= loop.carried) return first;
    const ir::NodePtr& next = node.inputs[loop.carried + loop.sliced + slot];
    const Range any = hull(first, of(next));
    const std::optional<Range> step = increment(*next, {loop.scope, slot});
    if (!step) return any;
    const Range counted = stored_as(next->dtype, first + *step * Range{0, Number(steps)});
    return {std::max(any.lowest, counted.lowest), std::min(any.highest, counted.highest)};
  }

  // What `next` adds to an integer state, if it is the state plus or minus something.
  std::optional<Range> increment(const Node& next, ir::Parameter state) const {
    const auto* apply = next.as<ir::Apply>();
    if (!apply || !is_integer(next.dtype)) return {};
    const auto is_state = [&](int side) { return next.inputs[side]->op == ir::Op(state); };
    if (apply->function == Function::add && is_state(0)) return of(next.inputs[1]);
    if (apply->function == Function::add && is_state(1)) return of(next.inputs[0]);
    if (apply->function == Function::subtract && is_state(0)) return -of(next.inputs[1]);
    return {};
  }

  std::map<ir::Scope, const Node*> loops_;
  Ranges ranges_;
};

}  // namespace

Ranges find_ranges(const ir::Nodes& order) { return Finder(order).finish(); }

}  // namespace matfuse::plan
