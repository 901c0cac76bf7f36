// A loop's body is differentiated once. That makes a step of a second loop, which carries the
// cotangents of the states, and totals for all else that the body reads.
#include <algorithm>

#include "gradient/coverage.hpp"
#include "gradient/reversal.hpp"
#include "gradient/rules.hpp"
#include "ops/types.hpp"

namespace matfuse::gradient {
namespace {

// The cotangents that the second loop carries.
class Carried {
 public:
  explicit Carried(const ir::Loop& loop) : loop_(loop) {}

  // The parameters for one more. It has a mask if `mask` gives a shape for that.
  Cotangent open(const Cotangent& initial, const std::optional<Shape>& mask) {
    firsts_.push_back(states.size());
    Cotangent now{add(initial.value)};
    if (mask) now.live = add(broadcast_to(initial.live.value_or(full({}, true)), *mask));
    return now;
  }

  void close(std::size_t number, const Cotangent& next) {
    const std::size_t first = firsts_[number];
    states[first].next = next.value;
    if (!has_mask(number)) return;
    Expr& live = states[first + 1].next;
    live = broadcast_to(next.live.value_or(full({}, true)), live.shape());
  }

  Cotangent last(std::size_t number, const Exprs& results) const {
    const std::size_t first = firsts_[number];
    const bool is_masked =
        has_mask(number) && (loop_.conditional || !ops::number_in(states[first + 1].next) ||
                             ops::to_double(*ops::number_in(states[first + 1].next)) == 0);
    return {results[first], is_masked ? std::optional(results[first + 1]) : std::nullopt};
  }

  States states;

 private:
  bool has_mask(std::size_t number) const {
    const std::size_t end = number + 1 < firsts_.size() ? firsts_[number + 1] : states.size();
    return end - firsts_[number] == 2;
  }

  Expr add(const Expr& initial) {
    const int slot = loop_.carried + loop_.sliced + 1 + static_cast<int>(states.size());
    const Expr now = ops::parameter(loop_.scope, slot, {initial.dtype()}, initial.shape());
    states.push_back({now, initial, now});
    return now;
  }

  const ir::Loop& loop_;
  std::vector<std::size_t> firsts_;
};

// One that gets a cotangent from the loop: the first value of a state, or a value from outside.
struct Target {
  Expr node;
  Cotangent initial;
  std::optional<Shape> mask;
  std::optional<int> slot = {};
};

// Makes room in a state's mask for what a step gives it. Returns whether there was none.
bool widen(Target& state, const Cotangent& next) {
  if (!next.live) return false;
  const Shape needed =
      ops::common_shape("grad", {state.mask.value_or(Shape{}), next.live->shape()});
  return std::exchange(state.mask, needed) != needed;
}

// How much an integer grows with each step of the loop `y`, if that is plain to see.
std::optional<i64> pace_of(const Expr& x, const Expr& y, ir::Scope scope, int depth = 0) {
  constexpr int kDeepest = 8;
  const ir::Node& node = *x.node();
  if (!ops::depends_on(node, scope))
    return compact(x).size() == 1 ? std::optional(0) : std::nullopt;
  if (const auto* own = node.as<ir::Parameter>()) {
    return is_counter(y, own->slot) ? std::optional(1) : std::nullopt;
  }
  if (depth == kDeepest || x.dtype() != DType::int64) return {};
  const auto pace = [&](int i) { return pace_of(input_of(x, i), y, scope, depth + 1); };
  const auto is = [&](ir::Function function) { return node.op == ir::Op(ir::Apply{function}); };
  const std::optional<i64> first = pace(0);
  if (!first || node.as<ir::View>() || is(ir::Function::cast)) return first;
  if (is(ir::Function::add)) {
    if (const auto second = pace(1)) return *first + *second;
  } else if (is(ir::Function::multiply)) {
    if (const auto factor = ops::number_in(input_of(x, 1))) return *first * std::get<i64>(*factor);
  }
  return {};
}

// Whether each step only fills in another part of a state, as it does for stacked outputs.
bool fills_in(const Expr& y, const ir::Loop& loop, int slot) {
  const Expr next = input_of(y, loop.carried + loop.sliced + slot);
  const auto* update = next.node()->as<ir::Update>();
  if (!update || update->repeats || next.node()->inputs.size() < 3 ||
      next.node()->inputs[0]->op != ir::Op(ir::Parameter{loop.scope, slot})) {
    return false;
  }
  Shape shape = input_of(next, 1).shape();
  Strides strides = update->place.coefficients;
  shape.push_back(loop.count);
  strides.push_back(pace_of(input_of(next, 2), y, loop.scope).value_or(0));
  return !may_overlap(shape, strides);
}

// What one step adds to a value from outside.
struct Share {
  Expr node;
  Sum sum;
  bool reaches_all;  // of its elements, by the last step
};

class Step {
 public:
  Step(const Activity& activity, const Expr& y, const ir::Loop& loop,
       const std::vector<Target>& states)
      : carried(loop), by_slot(loop.carried) {
    Pass pass(activity, loop.scope, true);
    for (const Target& state : states) {
      const Expr next = input_of(y, loop.carried + loop.sliced + *state.slot);
      const Cotangent g = carried.open(state.initial, state.mask);
      if (pass.wants(state.node) || !fills_in(y, loop, *state.slot)) {
        pass.add(next, g);
        continue;
      }
      // No earlier step asks for this part, and nor does the first value, so it need not be
      // cleared.
      const ops::Region part = region_of(next);
      pass.add(input_of(next, 0), g);
      pass.add(input_of(next, 1), g.moved([&](const Expr& x) { return ops::extract(x, part); }));
    }
    for (const Pass::End& end : pass.run()) {
      const auto slot = end.slot_in(loop.scope);
      if (!slot) {
        shares.push_back({end.node, end.sum, !loop.conditional && !end.total().live});
      } else if (*slot < loop.carried) {
        by_slot[*slot] = by_slot[*slot] ? *by_slot[*slot] + end.total() : end.total();
      } else {
        const Expr array = input_of(y, *slot);
        const Shape& shape = end.node.shape();
        const ops::Region row{0, shape, dense_strides(shape), step_of(loop) * end.node.size()};
        const bool reaches_all = !end.total().live && array.shape()[0] == loop.count;
        shares.push_back({array, {{}, {Sum::Scatter::into(row, end.total())}}, reaches_all});
      }
    }
  }

  Carried carried;
  Cotangents by_slot;  // of the states
  std::vector<Share> shares;
};

}  // namespace

void pull_loop(Pass& pass, const Expr& y, const ir::Loop& loop, Cotangents g) {
  g.resize(loop.carried);
  std::vector<Target> targets;
  const auto add_state = [&](int slot) {
    const Expr first = input_of(y, slot);
    const Cotangent initial = g[slot].value_or(Cotangent::dead(first.dtype(), first.shape()));
    targets.push_back({first, initial, {}, slot});
    widen(targets.back(), initial);
  };
  for (int slot = 0; slot < loop.carried; ++slot) {
    if (g[slot]) add_state(slot);
  }

  // A step may reach states that the result does not, and may leave parts of them dead.
  std::optional<Step> step;
  const auto next_of = [&](const Target& state) {
    const Expr& like = state.node;
    return step->by_slot[*state.slot].value_or(Cotangent::dead(like.dtype(), like.shape()));
  };
  for (bool is_settled = false; !is_settled;) {
    step.emplace(pass.activity, y, loop, targets);
    is_settled = true;
    for (int slot = 0; slot < loop.carried; ++slot) {
      if (!step->by_slot[slot] || std::ranges::count(targets, slot, &Target::slot) > 0) continue;
      add_state(slot);
      is_settled = false;
    }
    for (Target& state : targets) is_settled &= !widen(state, next_of(state));
  }
  Carried& carried = step->carried;
  for (std::size_t i = 0; i < targets.size(); ++i) carried.close(i, next_of(targets[i]));

  for (Share& share : step->shares) {
    const DType dtype = share.node.dtype();
    const Shape& shape = share.node.shape();
    Target total{share.node, Cotangent::dead(dtype, shape)};
    if (!share.reaches_all) {
      widen(total, total.initial);
      widen(total, share.sum.total(dtype, shape));
    }
    share.sum.add(carried.open(total.initial, total.mask));
    carried.close(targets.size(), share.sum.total(dtype, shape));
    targets.push_back(total);
  }

  const Exprs results = run_backwards(pass.activity, y, carried.states);
  for (std::size_t i = 0; i < targets.size(); ++i)
    pass.add(targets[i].node, carried.last(i, results));
}

}  // namespace matfuse::gradient
