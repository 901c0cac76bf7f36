// A loop around one product can run as one kernel, but not if that product is mended at each step.
// So it runs unmended, and a mended copy of it takes steps only if the first cannot be trusted.
#include <algorithm>
#include <limits>
#include <map>

#include "plan/algebra/rules.hpp"
#include "plan/fusion.hpp"

namespace matfuse::plan::algebra {
namespace {

using ir::Node;
using ir::NodePtr;

// The loop's only heavy operation, if that is a mended product with a fixed spilled operand.
NodePtr only_product(const Node& node, const ir::Nodes& heavy) {
  const ir::Loop& loop = *node.as<ir::Loop>();
  if (loop.conditional || heavy.size() != 1) return nullptr;
  const auto* product = heavy[0]->as<ir::Product>();
  if (!product || product->range != ir::Range::mended) return nullptr;
  const auto varies = [&](const NodePtr& x) { return ops::depends_on(*x, loop.scope); };
  const ir::Nodes& inputs = heavy[0]->inputs;
  return std::none_of(inputs.begin() + 2, inputs.end(), varies) ? heavy[0] : nullptr;
}

// For each of the next states, where the sums that it is made from are finite: null if it is made
// from none. Nothing if a sum takes a way there that a loop in one kernel could not.
std::optional<ir::Nodes> finite_sums_behind(const ir::Nodes& next, const NodePtr& product,
                                            ir::Scope scope) {
  bool is_followed = true;
  const auto follow = [&](const Node& x, ir::Nodes flags) -> NodePtr {
    if (&x == product.get()) return isfinite(Expr(product)).node();
    std::erase(flags, nullptr);
    if (flags.empty()) return nullptr;
    if (x.as<ir::View>() || x.as<ir::Reshape>()) {
      return ir::make_node(x.op, DType::boolean, x.shape, flags);
    }
    is_followed &= x.is_pointwise();
    if (!is_followed) return nullptr;
    Expr all(flags[0]);
    for (const NodePtr& flag : flags) {
      if (flag != flags[0]) all = logical_and(all, Expr(flag));
    }
    return all.node();
  };
  const ir::Nodes flags = ops::rebuild(
      next, [&](const Node& x) { return ops::depends_on(x, scope); },
      [](const NodePtr&) { return nullptr; }, follow);
  for (std::size_t i = 0; i < next.size(); ++i)
    is_followed &= !flags[i] || is_float(next[i]->dtype);
  return is_followed ? std::optional(flags) : std::nullopt;
}

ir::Nodes next_states(const Node& loop) {
  return {loop.inputs.end() - loop.as<ir::Loop>()->carried, loop.inputs.end()};
}

// A function such as tanh would hide a sum that has overflowed. So such a sum leaves NaN in the
// state, and there it stays.
ir::Nodes with_overflow_kept(const Node& node, const ir::Nodes& flags) {
  ir::Nodes next = next_states(node);
  for (int slot = 0; slot < std::ssize(next); ++slot) {
    if (!flags[slot]) continue;
    const Expr value(next[slot]);
    const Expr state =
        ops::parameter(node.as<ir::Loop>()->scope, slot, {value.dtype()}, value.shape());
    const Expr is_sound = logical_and(Expr(flags[slot]), equal(state, state));
    next[slot] = where(is_sound, value, std::numeric_limits<double>::quiet_NaN()).node();
  }
  return next;
}

// The next state, from other parameters and with its product in another range.
Exprs step_of(const ir::Nodes& step, ir::Scope scope, const Exprs& parameters, ir::Range range) {
  const auto is_inside = [&](const Node& x) { return ops::depends_on(x, scope); };
  const auto copy = [&](const Node& x, ir::Nodes inputs) {
    if (const auto* parameter = x.as<ir::Parameter>()) return parameters[parameter->slot].node();
    ir::Op op = x.op;
    if (auto* product = std::get_if<ir::Product>(&op)) {
      product->range = range;
      if (range == ir::Range::plain) inputs.resize(2);
    }
    return ir::make_node(op, x.dtype, x.shape, std::move(inputs), x.weak);
  };
  const ir::Nodes next = ops::rebuild(step, is_inside, std::identity(), copy);
  return Exprs(next.begin(), next.end());
}

// The results of a copy of the loop. With `stop` it is a fallback, and counts its way through
// slices.
Exprs run(const Node& node, const ir::Nodes& step, ir::Range range,
          const std::optional<Expr>& stop) {
  const ir::Loop& loop = *node.as<ir::Loop>();
  ops::LoopParts copy = {
      .scope = ir::new_scope(), .count = loop.count, .stop = stop, .is_fallback = stop.has_value()};
  const int slots = loop.carried + loop.sliced;
  const Expr counter = ops::parameter(copy.scope, slots, {DType::int64}, {});
  Exprs parameters;
  for (int slot = 0; slot < slots; ++slot) {
    const Expr input(node.inputs[slot]);
    const bool is_sliced = slot >= loop.carried;
    const Shape shape(input.shape().begin() + is_sliced, input.shape().end());
    parameters.push_back(is_sliced && stop
                             ? take(input, counter, 0, TakeMode::clip)
                             : ops::parameter(copy.scope, slot, {input.dtype()}, shape));
    if (is_sliced && !stop) copy.slices.push_back({parameters.back(), input});
  }
  const Exprs next = step_of(step, loop.scope, parameters, range);
  for (int i = 0; i < loop.carried; ++i) {
    copy.states.push_back({parameters[i], Expr(node.inputs[i]), next[i]});
  }
  if (stop && loop.sliced > 0)
    copy.states.push_back({counter, zeros({}, DType::int64), counter + 1});
  return ops::close_loop(copy);
}

Exprs with_fallback(const Node& loop, const Node& product, const ir::Nodes& flags) {
  const Exprs quick = run(loop, with_overflow_kept(loop, flags), ir::Range::plain, {});
  const int fixed = ops::depends_on(*product.inputs[0], loop.as<ir::Loop>()->scope) ? 1 : 0;
  Expr is_trusted = all(isfinite(without_repeats(Expr(product.inputs[fixed]))));
  for (const Expr& result : quick) is_trusted = logical_and(is_trusted, all(isfinite(result)));

  Exprs results = run(loop, next_states(loop), ir::Range::mended, is_trusted);
  for (std::size_t i = 0; i < quick.size(); ++i) {
    results[i] = where(is_trusted, quick[i], results[i]);
  }
  return results;
}

}  // namespace

ir::Nodes defer_mending(const ir::Nodes& results) {
  std::map<ir::Scope, ir::Nodes> heavy;  // by the innermost loop that they depend on
  std::map<const Node*, Exprs> deferred;
  return ir::rewrite(results, [&](const NodePtr&, const NodePtr& node) {
    // A check counts too, since it could fail on what the unmended loop makes of a spill.
    const bool counts = is_heavy(*node) || node->as<ir::Check>();
    if (counts && !node->open.empty()) heavy[node->open.back()].push_back(node);
    if (const auto* loop = node->as<ir::Loop>()) {
      const NodePtr product = only_product(*node, heavy[loop->scope]);
      const auto flags =
          product ? finite_sums_behind(next_states(*node), product, loop->scope) : std::nullopt;
      if (flags) deferred[node.get()] = with_fallback(*node, *product, *flags);
    }
    const auto* result = node->as<ir::Result>();
    const auto found = result ? deferred.find(node->inputs[0].get()) : deferred.end();
    return found == deferred.end() ? node : found->second[result->slot].node();
  });
}

}  // namespace matfuse::plan::algebra
