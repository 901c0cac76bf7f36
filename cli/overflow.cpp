// Sums and products are right modulo 2^64 however often they wrap. So each is estimated in float64
// too, and where any other operation reads one, the two must be within 2^63 of each other.
#include "overflow.hpp"

#include <algorithm>
#include <unordered_map>

#include "ops/build.hpp"
#include "ops/checks.hpp"

namespace matfuse::cli {
namespace {

using ir::Function;

bool applies(const ir::Node& node, std::initializer_list<Function> functions) {
  const auto* apply = node.as<ir::Apply>();
  return apply && std::ranges::count(functions, apply->function) > 0;
}

bool may_wrap(const ir::Node& node) {
  using enum ir::Function;
  if (const auto* reduce = node.as<ir::Reduce>()) {
    return reduce->reduction == ir::Reduction::sum || reduce->reduction == ir::Reduction::prod;
  }
  return node.as<ir::Product>() || applies(node, {add, subtract, multiply, negative, square, pow});
}

bool only_moves(const ir::Node& node) {
  return node.as<ir::View>() || node.as<ir::Reshape>() || node.as<ir::Splice>() ||
         applies(node, {Function::where});
}

class Estimates {
 public:
  bool has(const ir::NodePtr& node) const { return known_.contains(node); }

  // `node` has had its exponent checked, if it has one.
  void add(const ir::NodePtr& node) {
    ir::Nodes inputs = node->inputs;
    for (ir::NodePtr& input : inputs) {
      if (input->dtype == DType::boolean) continue;  // the condition of a `where`
      input = has(input) ? known_.at(input) : astype(Expr(input), DType::float64).node();
    }
    known_[node] = ir::make_node(node->op, DType::float64, node->shape, std::move(inputs));
  }

  ir::NodePtr checked(const ir::NodePtr& node) const {
    if (!has(node)) return node;
    const Expr value(node);
    const Expr error = abs(Expr(known_.at(node)) - astype(value, DType::float64));
    const std::string message = fmt::format(
        "a value outgrows {0}, in which whole numbers from text are read. Pass --dtype float64 to "
        "round, or --dtype {0} to wrap around.",
        name_of(node->dtype));
    return ops::checked(value, error < 0x1p63, ErrorKind::value, message).node();
  }

 private:
  std::unordered_map<ir::NodePtr, ir::NodePtr> known_;
};

}  // namespace

Expr checked_for_overflow(const Expr& result, const std::set<DType>& dtypes) {
  Estimates estimates;
  const auto replace = [&](const ir::NodePtr& /*old*/, const ir::NodePtr& node) {
    ir::Nodes inputs = node->inputs;
    const auto is_estimated = [&](const ir::NodePtr& input) { return estimates.has(input); };
    const bool is_modular =
        dtypes.contains(node->dtype) &&
        (may_wrap(*node) || (only_moves(*node) && std::ranges::any_of(inputs, is_estimated)));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const bool is_exponent = i == 1 && applies(*node, {Function::pow});
      if (!is_modular || is_exponent) inputs[i] = estimates.checked(inputs[i]);
    }
    ir::NodePtr copy = ir::with_inputs(node, std::move(inputs));
    if (is_modular) estimates.add(copy);
    return copy;
  };
  return Expr(estimates.checked(ir::rewrite({result.node()}, replace)[0]));
}

IntegerUse integer_use(const Expr& result) {
  using enum ir::Function;
  IntegerUse use;
  for (const ir::NodePtr& node : ir::in_order({result.node()})) {
    if (!is_integer(node->dtype) || size_of(node->dtype) < 8) continue;
    use.has_bit_operations |= applies(*node, {bitwise_and, bitwise_or, bitwise_xor, bitwise_invert,
                                              bitwise_left_shift, bitwise_right_shift});
    use.has_remainders |= applies(*node, {remainder});
  }
  return use;
}

}  // namespace matfuse::cli
