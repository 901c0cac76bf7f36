#include "plan/spread/places.hpp"

#include <algorithm>
#include <map>

#include "base/visit.hpp"
#include "ir/routine.hpp"
#include "ops/build.hpp"
#include "plan/fusion.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan::spread {
namespace {

using ir::Node;
using ir::NodePtr;

// To compute a block again is cheaper than to hold it, or to spill it, until its chain is this
// long.
constexpr int kDeepestRepeat = 16;
constexpr i64 kMostUnrolledSteps = 2000;

bool is_in_range(const ir::Affine& index, const Shape& domain, i64 size) {
  return element_count(domain) == 0 || (index.lowest(domain) >= 0 && index.highest(domain) < size);
}

bool leaves_its_source(const Node& node) {
  const auto* view = node.as<ir::View>();
  for (int axis = 0; view && axis < std::ssize(view->map.axes); ++axis) {
    if (!is_in_range(view->map.axes[axis], node.shape, node.inputs[0]->shape[axis])) return true;
  }
  return false;
}

bool keeps_row_major_order(const Node& view) {
  const Shape& from = view.inputs[0]->shape;
  const ir::Affine position = compose(ir::Affine{0, dense_strides(from)}, view.as<ir::View>()->map);
  return element_count(from) == element_count(view.shape) && position.constant == 0 &&
         is_dense(view.shape, position.coefficients);
}

// Why blocks are not enough for an operation, and what to do besides rechunking.
std::string obstacle_in(const Node& node) {
  using Text = std::string;
  return std::visit(
      Overloaded{
          []<OneOf<ir::Input, ir::Captured, ir::ScalarInput, ir::Constant, ir::Index, ir::Parameter,
                   ir::Apply, ir::Check, ir::Reshape, ir::Reduce, ir::Result>
                 Op>(const Op&) -> Text {
            return "an element-wise operation meets blocks along two axes, as in `x + x.T` or "
                   "`x[:, None] - y`";
          },
          [](const ir::Product&) -> Text {
            return "a product needs all the blocks of one operand for each block of the other, as "
                   "in `x @ x.T`";
          },
          []<OneOf<ir::View, ir::Splice> Op>(const Op&) -> Text {
            return "padding, joining, rolling, a triangle, a diagonal, a window or an assignment "
                   "to "
                   "a slice crosses blocks (`map_overlap` gives a stencil its margins)";
          },
          [](const ir::Take&) -> Text { return "an index may lead to any block"; },
          [](const ir::Update&) -> Text { return "an assignment may reach any block"; },
          []<OneOf<ir::Scan, ir::Sweep> Op>(const Op&) -> Text {
            return "a scan or sweep, such as `cumsum`, runs through all blocks";
          },
          [](const ir::Call& call) {
            return fmt::format("`{}` needs all blocks at once", call.routine->name);
          },
          [](const ir::Loop& loop) {
            return loop.conditional
                       ? Text(
                             "`until` needs all blocks at each step (a `while` loop in Python can "
                             "wait for them)")
                       : fmt::format(
                             "loops whose steps need more than one block are unrolled, "
                             "up to {} steps in a call, but one has {}",
                             kMostUnrolledSteps, loop.count);
          }},
      node.op);
}

}  // namespace

Places::Places(const ir::Nodes& results, ir::Scope trace, std::span<const Spread> inputs)
    : trace_(trace), inputs_(inputs) {
  const ir::Nodes graph = share_subexpressions(prune_loops(results));
  for (const NodePtr& node : ir::in_order(graph)) {
    if (node->as<ir::Input>())
      largest_input_ = std::max(largest_input_, element_count(node->shape));
  }
  results_ = ir::rewrite(graph, [&](const NodePtr&, const NodePtr& node) { return place(node); });
  for (NodePtr& result : results_) result = place_result(result);
}

void Places::refuse(const Node& node, NodePtr operand) const {
  // The user can rechunk only an input, whose axes may be in another order.
  for (bool is_moved = true; is_moved && !operand->as<ir::Input>();) {
    const std::vector<Piece> sources = cut_alone(operand, kWhole, 0)->given;
    const auto found =
        std::ranges::find_if(sources, [&](const Piece& it) { return !are_in_step({it}); });
    is_moved = found != sources.end();
    if (is_moved) operand = found->node;
  }
  const int axis = places_.at(operand).spread.axis;
  fail(
      ErrorKind::value,
      "cannot work block by block: an array of {} is in chunks along axis {}, but {}. Rechunk so "
      "that this axis is whole, as `x.rechunk({{{}: -1}})` does, or do that step outside the fused "
      "function.",
      shape_text(operand->shape), axis, obstacle_in(node), axis);
}

const Place* Places::find(const NodePtr& node) const {
  const auto found = places_.find(node);
  return found == places_.end() ? nullptr : &found->second;
}

std::optional<Cut> Places::cut_alone(const NodePtr& node, int axis, i64 length) const {
  return cut(
      {.wanted = {{node, axis}},
       .length = length,
       .rows = length,
       .trace = trace_,
       .is_given = [&](const Piece& piece) { return piece.node != node && !is_inner(*piece.node); },
       .first_row = Expr(0).node()});
}

bool Places::are_in_step(const std::vector<Piece>& pieces) const {
  return std::ranges::all_of(pieces, [&](const Piece& piece) {
    const int own = places_.at(piece.node).spread.axis;
    return own == kWhole || own == piece.axis;
  });
}

// All but its axis.
Place Places::after(const Node& node, const std::vector<Piece>& operands) const {
  Place place = {.has_holes = leaves_its_source(node)};
  for (const Piece& operand : operands) {
    const Place& own = places_.at(operand.node);
    place.spread.rows = std::max(place.spread.rows, own.spread.rows);
    place.round = std::max(place.round, own.round);
    place.depth = std::max(place.depth, own.is_kept ? 0 : own.depth);
    place.has_holes |= own.has_holes && !node.as<ir::Splice>();
  }
  place.depth += node.is_pointwise() || node.as<ir::Splice>() || node.as<ir::Take>();
  // What is larger than any input is a broadcast, which is meant to stay out of memory.
  const bool is_deep = place.depth > kDeepestRepeat && element_count(node.shape) <= largest_input_;
  place.is_kept = !place.has_holes && (is_heavy(node) || node.as<ir::Result>() || is_deep);
  return place;
}

NodePtr Places::add(const NodePtr& node, Place place) {
  place.round += (place.round % 2 == 0) != (place.spread.axis == kWhole);
  place.is_kept |= !std::holds_alternative<Computed>(place.origin);
  if (place.spread.axis == kWhole) place.spread.rows = 0;
  places_.emplace(node, std::move(place));
  return node;
}

NodePtr Places::place(const NodePtr& node) {
  if (is_inner(*node) || places_.contains(node)) return node;
  if (const auto* input = node->as<ir::Input>()) {
    if (inputs_[input->slot].axis != kWhole) in_blocks_.push_back(node);
    return add(node, {Given{}, inputs_[input->slot]});
  }
  if (const auto* result = node->as<ir::Result>();
      result && last_states_.contains(node->inputs[0])) {
    return last_states_.at(node->inputs[0])[result->slot];
  }
  const std::vector<Piece> operands = cut_alone(node, kWhole, 0)->given;
  Place own = after(*node, operands);
  const auto in_blocks =
      std::ranges::find_if(operands, [&](const Piece& piece) { return !are_in_step({piece}); });
  if (in_blocks == operands.end()) return place_whole(node, own);

  const Spread spread = places_.at(in_blocks->node).spread;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    const std::optional<Cut> alone = cut_alone(node, axis, spread.length);
    if (!alone || !are_in_step(alone->given)) continue;
    own.spread.axis = axis;
    own.spread.length = spread.length;
    return add(node, own);
  }
  if (const std::optional<Join> join = join_for(node))
    return add(node, {.origin = *join, .round = own.round | 1});
  if (const auto* result = node->as<ir::Result>())
    return whole_states_of(node->inputs[0])[result->slot];
  if (node->as<ir::Reshape>()) return place_reshape(node);
  if (const NodePtr view = node->as<ir::View>() ? place_view(node) : nullptr) return view;
  const auto* loop = node->as<ir::Loop>();
  if (loop) steps_unrolled_ += loop->count;
  if (!loop || loop->conditional || steps_unrolled_ > kMostUnrolledSteps) {
    refuse(*node, in_blocks->node);
  }
  ir::Nodes states = unrolled(*node);
  last_states_[node] = std::move(states);
  return node;
}

// A later pass may find that it cannot cut a whole value, and must then compute all of it.
NodePtr Places::place_whole(const NodePtr& node, Place place) {
  place.is_kept |= node->as<ir::Splice>() != nullptr;
  const auto* view = node->as<ir::View>();
  if (!view || place.has_holes || node->inputs[0]->rank() == 0) return add(node, place);

  // So a broadcast is set apart from the rest of a view.
  Shape distinct = node->shape;
  ir::IndexMap repeating = ir::IndexMap::identity(node->rank());
  for (int axis = 0; axis < node->rank(); ++axis) {
    const auto moves = [&](const ir::Affine& index) { return index.coefficients[axis] != 0; };
    if (distinct[axis] == 0 || std::ranges::any_of(view->map.axes, moves)) continue;
    distinct[axis] = 1;
    repeating.axes[axis] = ir::Affine::fixed(node->rank(), 0);
  }
  if (distinct == node->shape) return add(node, place);
  const NodePtr once =
      add(ir::make_node(*view, node->dtype, distinct, node->inputs, node->weak), place);
  return add(ir::make_node(ir::View{repeating}, node->dtype, node->shape, {once}, node->weak),
             place);
}

// A broadcast to the shape of an input, as from `zeros_like`, may be as much too large to be whole.
NodePtr Places::place_result(const NodePtr& node) {
  Place place = places_.at(node);
  if (!node->as<ir::View>() || place.is_kept || place.spread.axis != kWhole) return node;
  for (const NodePtr& input : in_blocks_) {
    place.spread = places_.at(input).spread;
    if (input->shape != node->shape || !cut_alone(node, place.spread.axis, place.spread.length))
      continue;
    return add(ir::make_node(node->op, node->dtype, node->shape, node->inputs), place);
  }
  return node;
}

std::optional<Join> Places::join_for(const NodePtr& node) const {
  if (!node->as<ir::Reduce>() && !node->as<ir::Product>()) return {};
  const int axis =
      node->as<ir::Reduce>() ? places_.at(node->inputs[0]).spread.axis : node->rank() - 1;
  const Join join = {node, axis};
  return are_in_step(join.operands()) ? std::optional(join) : std::nullopt;
}

NodePtr Places::place_reshape(const NodePtr& node) {
  const Place& source = places_.at(node->inputs[0]);
  const auto first = std::ranges::find_if(node->shape, [](i64 size) { return size > 1; });
  const auto axis = static_cast<int>(first - node->shape.begin());
  const i64 blocks = ceil_div(source.spread.length, source.spread.rows);
  return add(node, {Reshape{}, {axis, *first, ceil_div(*first, blocks)}, source.round + 1});
}

// As a slice along the axis that is in blocks, and then a view that leaves that axis alone.
NodePtr Places::place_view(const NodePtr& view) {
  const NodePtr& source = view->inputs[0];
  const Place from = places_.at(source);
  if (from.has_holes) return nullptr;
  if (keeps_row_major_order(*view)) return place_reshape(view);

  const int axis = from.spread.axis;
  ir::IndexMap rest = view->as<ir::View>()->map;
  const ir::Affine index = std::exchange(rest.axes[axis], ir::Affine::fixed(rest.rank, 0));
  Slice slice = {axis, index.constant, 1, 1};
  for (int along = 0; along < rest.rank; ++along) {
    if (index.coefficients[along] == 0 || view->shape[along] == 1) continue;
    if (slice.count > 1) return nullptr;
    slice = {axis, index.constant, index.coefficients[along], view->shape[along]};
    rest.axes[axis].coefficients[along] = 1;
  }
  if (slice.count == source->shape[axis] && slice.step == 1) return nullptr;
  if (!is_in_range(index, view->shape, source->shape[axis])) return nullptr;

  Shape shape = source->shape;
  shape[axis] = slice.count;
  ir::IndexMap taken = ir::IndexMap::identity(source->rank());
  taken.axes[axis] = ir::Affine::axis(source->rank(), axis, slice.step, slice.start);
  const Spread spread =
      slice.count > from.spread.rows ? Spread{axis, slice.count, from.spread.rows} : Spread{};
  const NodePtr part = add(ir::make_node(ir::View{taken}, view->dtype, shape, {source}, view->weak),
                           {slice, spread, from.round + 1});
  return place(ir::make_node(ir::View{rest}, view->dtype, view->shape, {part}, view->weak));
}

// They owe nothing to the states in blocks, or the loop could not have been cut.
const ir::Nodes& Places::whole_states_of(const NodePtr& node) {
  const auto [found, is_new] = whole_states_.try_emplace(node, node->inputs.size());
  ir::Nodes& states = found->second;
  if (!is_new) return states;
  const ir::Loop& loop = *node->as<ir::Loop>();
  const Spread spread = places_.at(node).spread;
  ops::LoopParts parts = {loop.scope, loop.count};
  std::vector<int> slots;
  for (int slot = 0; slot < loop.carried + loop.sliced; ++slot) {
    const Expr first(node->inputs[slot]);
    const bool is_sliced = slot >= loop.carried;
    if (has_rows(*first.node(), spread.axis + is_sliced, spread.length)) continue;
    const Shape shape(first.shape().begin() + is_sliced, first.shape().end());
    const Expr parameter = ops::parameter(loop.scope, slot, {first.dtype()}, shape);
    if (is_sliced) {
      parts.slices.push_back({parameter, first});
      continue;
    }
    parts.states.push_back(
        {parameter, first, Expr(node->inputs[loop.carried + loop.sliced + slot])});
    slots.push_back(slot);
  }
  const Exprs results = ops::close_loop(parts);
  place(results[0].node()->inputs[0]);
  for (std::size_t i = 0; i < slots.size(); ++i) states[slots[i]] = place(results[i].node());
  return states;
}

ir::Nodes Places::unrolled(const Node& node) {
  const ir::Loop& loop = *node.as<ir::Loop>();
  const ir::Nodes body(node.inputs.end() - loop.carried, node.inputs.end());
  const auto is_inside = [&](const Node& x) { return is_inner(x); };

  // Each copy of a loop inside it needs a scope of its own, in the same order.
  std::map<ir::Scope, ir::Scope> scopes;
  ops::rebuild(body, is_inside, std::identity(), [&](const Node& x, const ir::Nodes&) {
    ir::Op op = x.op;
    if (const ir::Scope* scope = ir::scope_in(op)) scopes[*scope];
    return nullptr;
  });

  ir::Nodes state(node.inputs.begin(), node.inputs.begin() + loop.carried);
  for (i64 step = 0; step < loop.count; ++step) {
    poll_interrupt();
    for (auto& [old, scope] : scopes) scope = ir::new_scope();
    for (int slot = loop.carried; slot < loop.carried + loop.sliced; ++slot) {
      const NodePtr& array = node.inputs[slot];
      const int rank = array->rank() - 1;
      ir::IndexMap row = ir::IndexMap::identity(rank);
      row.axes.insert(row.axes.begin(), ir::Affine::fixed(rank, step));
      const Shape shape(array->shape.begin() + 1, array->shape.end());
      state.push_back(place(ir::make_node(ir::View{row}, array->dtype, shape, {array})));
    }
    state = ops::rebuild(body, is_inside, std::identity(), [&](const Node& x, ir::Nodes inputs) {
      const auto* parameter = x.as<ir::Parameter>();
      if (parameter && parameter->scope == loop.scope) return state[parameter->slot];
      ir::Op op = x.op;
      if (ir::Scope* scope = ir::scope_in(op)) *scope = scopes.at(*scope);
      return place(ir::make_node(std::move(op), x.dtype, x.shape, std::move(inputs), x.weak));
    });
  }
  return state;
}

}  // namespace matfuse::plan::spread
