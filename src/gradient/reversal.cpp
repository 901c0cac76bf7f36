// The loop runs again and writes down what its steps must be asked for, and a second loop reads
// that tape backwards. A long loop is cut into segments, with a tape for one of them at a time and
// a checkpoint of the state at the start of each. A short segment of large products is written out
// instead: it then needs no tape, and its element-wise code fuses from one step into the next.
#include "gradient/reversal.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "gradient/pairs.hpp"
#include "gradient/pass.hpp"
#include "gradient/substitute.hpp"
#include "ops/types.hpp"

namespace matfuse::gradient {
namespace {

// A tape as short as either is not worth running the loop once more for.
constexpr double kFewestSteps = 32;
constexpr double kFewestBytes = 1 << 22;

constexpr double kLargestKept = 4;  // against the state: pairs are computed again

// A loop around a product of this many terms is a launch for each task in any case.
constexpr i64 kLargeProduct = 1 << 28;
constexpr i64 kMostNodesWrittenOut = 2048;

// How often a loop runs: `most` times, or `actual` times if that is known only at run time.
struct Count {
  i64 most;
  std::optional<Expr> actual = {};

  Expr last() const { return actual.value_or(most) - 1; }
};

using Body = std::function<Exprs(const Expr& step, const Exprs& state)>;

ops::Region row(const Expr& like, const Expr& step) {
  return {0, like.shape(), dense_strides(like.shape()), step * like.size()};
}

// The last state, and then a flat tape for each further value that the body gives.
Exprs repeat(const Count& count, const Exprs& initial, const Body& body) {
  ops::LoopParts loop{ir::new_scope(), count.most};
  int slots = 0;
  const auto parameter = [&](DType dtype, const Shape& shape) {
    return ops::parameter(loop.scope, slots++, {dtype}, shape);
  };
  const Expr step = parameter(DType::int64, {});
  Exprs state;
  for (const Expr& value : initial) state.push_back(parameter(value.dtype(), value.shape()));
  const Exprs next = body(step, state);
  for (std::size_t i = 0; i < next.size(); ++i) {
    if (i < state.size()) {
      loop.states.push_back({state[i], initial[i], next[i]});
      continue;
    }
    const Expr tape = parameter(next[i].dtype(), {count.most * next[i].size()});
    loop.states.push_back({tape, zeros_like(tape), ops::assign(tape, row(next[i], step), next[i])});
  }
  loop.states.push_back({step, zeros({}, DType::int64), step + 1});
  if (count.actual) loop.stop = step >= *count.actual;
  Exprs results = ops::close_loop(loop);
  results.pop_back();
  return results;
}

double bytes_in(const Exprs& values) {
  double bytes = 0;
  for (const Expr& x : values) bytes += static_cast<double>(x.size() * size_of(x.dtype()));
  return bytes;
}

class Reversal {
 public:
  Reversal(const Activity& activity, const Expr& node, const States& states)
      : activity_(activity), node_(node), loop_(*node.node()->as<ir::Loop>()) {
    for (const auto& state : states) {
      initial_.push_back(state.initial);
      next_.push_back(state.next);
    }
    for (Exprs pending = next_; !pending.empty();) {
      Exprs more;
      for (const Expr& state : reads(pending, [](const ir::Node&) { return false; })) {
        const int slot = state.node()->as<ir::Parameter>()->slot;
        if (std::ranges::count(slots_, slot) > 0) continue;
        slots_.push_back(slot);
        start_.push_back(input_of(node, slot));
        forward_.push_back(input_of(node, loop_.carried + loop_.sliced + slot));
        more.push_back(forward_.back());
      }
      pending = more;
    }
    taped_ = reads(next_, [&](const ir::Node& value) { return is_worth_keeping(value); });
  }

  Exprs run() const {
    const Count steps{loop_.count, loop_.conditional ? std::optional(steps_taken()) : std::nullopt};
    const i64 length = segment_length();
    const Expr first = zeros({}, DType::int64);
    if (length == loop_.count) return segment(first, steps, start_, initial_);

    Count segments{loop_.count / length};
    if (steps.actual) {
      segments = {ceil_div(loop_.count, length),
                  floor_divide(*steps.actual + (length - 1), length)};
    }
    const auto steps_in = [&](const Expr& number) {
      if (!steps.actual) return Count{length};
      return Count{length, minimum(*steps.actual - number * length, length)};
    };
    const Exprs recorded = repeat(segments, start_, [&](const Expr& number, const Exprs& state) {
      Exprs next = repeat(steps_in(number), state, [&](const Expr& step, const Exprs& now) {
        return forwards(forward_, number * length + step, now);
      });
      next.insert(next.end(), state.begin(), state.end());
      return next;
    });

    Exprs carried = initial_;
    if (const i64 rest = loop_.count - segments.most * length; rest > 0) {
      const Exprs state(recorded.begin(), recorded.begin() + std::ssize(start_));
      carried = segment(first + segments.most * length, {rest}, state, carried);
    }
    return repeat(segments, carried, [&](const Expr& turn, const Exprs& now) {
      const Expr number = segments.last() - turn;
      Exprs state;
      for (std::size_t i = 0; i < start_.size(); ++i) {
        state.push_back(ops::extract(recorded[start_.size() + i], row(start_[i], number)));
      }
      return segment(number * length, steps_in(number), state, now);
    });
  }

 private:
  Expr steps_taken() const {
    int slot = 0;
    while (slot < loop_.carried && !is_counter(node_, slot)) ++slot;
    invariant(slot < loop_.carried, "a conditional loop does not count its steps");
    return ops::make(ir::Result{slot}, {DType::int64}, {}, {node_});
  }

  // The states that `roots` read, except through values that are kept instead.
  Exprs reads(const Exprs& roots, const std::function<bool(const ir::Node&)>& is_kept) const {
    Exprs found;
    const auto is_read = [&](const ir::Node& node) {
      const auto* own = node.as<ir::Parameter>();
      return own ? own->slot < loop_.carried && !is_counter(node_, own->slot) : is_kept(node);
    };
    const auto is_inside = [&](const ir::Node& node) { return ops::depends_on(node, loop_.scope); };
    ops::rebuild(
        ops::nodes_of(roots),
        [&](const ir::Node& node) { return is_inside(node) && !is_read(node); },
        [&](const ir::NodePtr& node) {
          if (is_inside(*node)) found.emplace_back(node);
          return node;
        },
        [](const ir::Node&, const ir::Nodes&) { return nullptr; });
    return found;
  }

  // A maximum is never kept: its operand, computed again, must equal it to the bit.
  bool is_worth_keeping(const ir::Node& node) const {
    if (!activity_.knows(node) || node.open.back() != loop_.scope) return false;
    const i64 size = element_count(node.shape);
    if (node.as<ir::Take>()) {
      const ir::Node& source = *node.inputs[0];
      return ops::depends_on(source, loop_.scope) && element_count(source.shape) > 2 * size;
    }
    const auto* reduce = node.as<ir::Reduce>();
    const bool is_costly = node.as<ir::Product>() || node.as<ir::Result>() ||
                           (reduce && reduce->reduction == ir::Reduction::sum);
    return is_costly &&
           static_cast<double>(size * size_of(node.dtype)) <= kLargestKept * bytes_in(start_);
  }

  // The checkpoints and the tape take least memory when they take the same.
  i64 segment_length() const {
    const double tape = bytes_in(taped_), count = static_cast<double>(loop_.count);
    if (tape == 0) return loop_.count;
    const double best =
        std::max({std::sqrt(count * bytes_in(start_) / tape), kFewestSteps, kFewestBytes / tape});
    if (2 * best > count) return loop_.count;
    // One that leaves no steps over makes the plan half as long.
    const auto most = static_cast<i64>(best);
    for (i64 length = most; length > most * 2 / 3; --length) {
      if (loop_.count % length == 0) return length;
    }
    return most;
  }

  // Whether it is one of the loop's own parameters that the step's number decides.
  bool tells_step(const ir::Node& node) const {
    const auto* own = node.as<ir::Parameter>();
    if (!own || own->scope != loop_.scope) return false;
    return own->slot < loop_.carried ? is_counter(node_, own->slot)
                                     : own->slot <= loop_.carried + loop_.sliced;
  }

  std::optional<Expr> at_step(const ir::Node& node, const Expr& step) const {
    if (!tells_step(node)) return {};
    const auto* own = node.as<ir::Parameter>();
    if (own->slot < loop_.carried || own->slot == loop_.carried + loop_.sliced) return step;
    const Expr array = input_of(node_, own->slot);
    return ops::make(ir::Take{0}, {node.dtype}, node.shape,
                     {array, broadcast_to(step, node.shape)});
  }

  Exprs forwards(const Exprs& values, const Expr& step, const Exprs& state) const {
    return substitute(values, loop_.scope, [&](const ir::NodePtr& node) -> std::optional<Expr> {
      for (std::size_t i = 0; i < slots_.size(); ++i) {
        if (node->op == ir::Op(ir::Parameter{loop_.scope, slots_[i]})) return state[i];
      }
      return at_step(*node, step);
    });
  }

  // One step backwards from `carried`. `kept` gives that step's value for a place in `taped_`.
  Exprs backwards(const Expr& step, const Exprs& carried,
                  const std::function<Expr(std::size_t)>& kept) const {
    const int first_slot = loop_.carried + loop_.sliced + 1;
    return substitute(next_, loop_.scope, [&](const ir::NodePtr& node) -> std::optional<Expr> {
      const auto taped = std::ranges::find(taped_, node, &Expr::node);
      if (taped != taped_.end()) return kept(taped - taped_.begin());
      const auto* own = node->as<ir::Parameter>();
      const bool is_carried = own && own->scope == loop_.scope && own->slot >= first_slot;
      return is_carried ? carried[own->slot - first_slot] : at_step(*node, step);
    });
  }

  // Steps that know their number would each need kernels of their own, and those that multiply by
  // pairs would share them through memory.
  bool repays_writing_out(const Count& count) const {
    Exprs roots = next_;
    roots.insert(roots.end(), forward_.begin(), forward_.end());
    i64 nodes = 0, terms = 0;
    const ir::Nodes order = ir::in_order(ops::nodes_of(roots));
    const NodeSet pairs = pairs_among(order, [](const ir::Node&) { return true; });
    for (const ir::NodePtr& node : order) {
      if (!ops::depends_on(*node, loop_.scope)) continue;
      if (node->as<ir::Loop>() || tells_step(*node)) return false;
      ++nodes;
      if (!node->as<ir::Product>()) continue;
      if (pairs.contains(node->inputs[0].get()) || pairs.contains(node->inputs[1].get()))
        return false;
      terms = std::max(terms, element_count(node->shape) * node->inputs[0]->shape.back());
    }
    return !count.actual && terms >= kLargeProduct && nodes * count.most <= kMostNodesWrittenOut;
  }

  // Takes `carried` backwards through the steps from `first` on, which start from `state`.
  Exprs segment(const Expr& first, const Count& count, Exprs state, Exprs carried) const {
    Exprs wanted = forward_;
    wanted.insert(wanted.end(), taped_.begin(), taped_.end());
    const std::size_t states = state.size();
    if (repays_writing_out(count)) {
      std::vector<Exprs> steps;
      for (i64 step = 0; step < count.most; ++step) {
        state = steps.emplace_back(forwards(wanted, first + step, state));
      }
      for (i64 step = count.most; step-- > 0;) {
        carried = backwards(first + step, carried,
                            [&](std::size_t i) { return steps[step][states + i]; });
      }
      return carried;
    }

    Exprs tapes;
    if (!taped_.empty()) {
      tapes = repeat(count, state, [&](const Expr& step, const Exprs& now) {
        return forwards(wanted, first + step, now);
      });
    }
    return repeat(count, carried, [&](const Expr& turn, const Exprs& now) {
      const Expr step = count.last() - turn;
      return backwards(first + step, now, [&](std::size_t i) {
        return ops::extract(tapes[states + i], row(taped_[i], step));
      });
    });
  }

  const Activity& activity_;
  Expr node_;
  const ir::Loop& loop_;
  Exprs initial_, next_;  // of what is carried backwards

  // The loop's own states that those need, in the end: their first and their next values.
  std::vector<int> slots_;
  Exprs start_, forward_;
  Exprs taped_;
};

}  // namespace

bool is_counter(const Expr& node, int slot) {
  const ir::Loop& loop = *node.node()->as<ir::Loop>();
  if (slot >= loop.carried) return false;
  const Expr next = input_of(node, loop.carried + loop.sliced + slot);
  return next.dtype() == DType::int64 && next.ndim() == 0 &&
         ops::number_in(input_of(node, slot)) == ops::Number(i64{0}) &&
         next.node()->op == ir::Op(ir::Apply{ir::Function::add}) &&
         next.node()->inputs[0]->op == ir::Op(ir::Parameter{loop.scope, slot}) &&
         ops::number_in(input_of(next, 1)) == ops::Number(i64{1});
}

Expr step_of(const ir::Loop& loop) {
  return ops::parameter(loop.scope, loop.carried + loop.sliced, {DType::int64}, {});
}

Exprs run_backwards(const Activity& activity, const Expr& loop, const States& states) {
  return Reversal(activity, loop, states).run();
}

}  // namespace matfuse::gradient
