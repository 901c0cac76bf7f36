#include "plan/cut_rows.hpp"

#include <algorithm>
#include <map>

#include "base/visit.hpp"
#include "ops/build.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

// The axis along which each of a node's inputs must be cut, for the node to be cut along `axis`.
// Nothing if no cut will do.
using Axes = std::optional<std::vector<int>>;

class Rules {
 public:
  Rules(const Node& node, int axis, i64 length) : node_(node), axis_(axis), length_(length) {}

  // A new kind of node needs a rule here, or nothing compiles.
  template <OneOf<ir::Input, ir::Captured, ir::ScalarInput, ir::Constant, ir::Parameter, ir::Apply,
                  ir::Check, ir::Result>
                Op>
  Axes operator()(const Op&) const {
    return all(axis_);
  }

  Axes operator()(const ir::Reduce& reduce) const {
    return all_if(std::ranges::count(reduce.axes, axis_) == 0);
  }

  Axes operator()(const ir::Index& index) const { return all_if(ignores_axis(index.value)); }

  Axes operator()(const ir::Splice& splice) const {
    return all_if(std::all_of(splice.guards.begin(), splice.guards.end(),
                              [&](const ir::Affine& guard) { return ignores_axis(guard); }));
  }

  Axes operator()(const ir::View& view) const {
    int source = kWhole;
    for (int i = 0; i < std::ssize(view.map.axes); ++i) {
      if (ignores_axis(view.map.axes[i])) continue;
      if (source != kWhole || !is_same_axis(view.map.axes[i]) || !has_same_size(i)) return {};
      source = i;
    }
    return all(source);
  }

  Axes operator()(const ir::Reshape&) const {
    const Shape& from = node_.inputs[0]->shape;
    for (int i = 0; i < std::ssize(from); ++i) {
      if (has_same_size(i) && count_before(from, i) == count_before(node_.shape, axis_)) {
        return all(i);
      }
    }
    return {};
  }

  Axes operator()(const ir::Take& take) const {
    const int gained = node_.rank() - node_.inputs[0]->rank();
    const int source = axis_ < take.axis            ? axis_
                       : axis_ > take.axis + gained ? axis_ - gained
                                                    : kWhole;
    return std::vector{source, axis_};
  }

  Axes operator()(const ir::Product& product) const {
    const int from_end = node_.rank() - axis_;
    if (from_end > 2) return all(axis_);
    if (product.symmetric || !(from_end == 2 ? product.left : product.right).is_full()) return {};
    const int left = from_end == 2 ? axis_ : kWhole, right = from_end == 2 ? kWhole : axis_;
    if (product.range == ir::Range::plain) return std::vector{left, right};
    return std::vector{left, right, left, left, right, right};
  }

  Axes operator()(const ir::Scan& scan) const {
    if (scan.axis == axis_) return {};
    Axes axes = all(kWhole);
    std::fill_n(axes->begin(), scan.count, axis_);
    return axes;
  }

  Axes operator()(const ir::Sweep& sweep) const {
    if (sweep.axis == axis_) return {};
    Axes axes = all(axis_);
    axes->back() -= axis_ > sweep.axis;
    return axes;
  }

  Axes operator()(const ir::Call& call) const { return all_if(axis_ < call.batch); }

  Axes operator()(const ir::Update&) const { return {}; }

  // What has no such axis, as a counter has none, stays whole.
  Axes operator()(const ir::Loop& loop) const {
    if (loop.conditional) return {};
    std::vector<int> axes;
    for (int slot = 0; slot < std::ssize(node_.inputs); ++slot) {
      const int axis = axis_ + (slot >= loop.carried && slot < loop.carried + loop.sliced);
      axes.push_back(has_rows(*node_.inputs[slot], axis, length_) ? axis : kWhole);
    }
    return axes;
  }

 private:
  Axes all(int axis) const { return std::vector(node_.inputs.size(), axis); }
  Axes all_if(bool is_possible) const { return is_possible ? all(axis_) : std::nullopt; }

  bool ignores_axis(const ir::Affine& affine) const { return affine.coefficients[axis_] == 0; }
  bool has_same_size(int axis) const { return node_.inputs[0]->shape[axis] == node_.shape[axis_]; }

  bool is_same_axis(const ir::Affine& affine) const {
    for (int i = 0; i < node_.rank(); ++i) {
      if (node_.shape[i] != 1 && affine.coefficients[i] != (i == axis_)) return false;
    }
    return affine.constant == 0;
  }

  static i64 count_before(const Shape& shape, int axis) {
    return element_count(Shape(shape.begin(), shape.begin() + axis));
  }

  const Node& node_;
  int axis_;
  i64 length_;
};

// The scope of the parameters through which a loop or a sweep hands its state to its last input.
std::optional<ir::Scope> state_scope(const Node& node) {
  if (const auto* loop = node.as<ir::Loop>()) return loop->scope;
  if (const auto* sweep = node.as<ir::Sweep>()) return sweep->scope;
  return std::nullopt;
}

// By slot, given those of the node's inputs.
std::vector<int> parameter_axes(const Node& node, std::vector<int> axes) {
  const auto* loop = node.as<ir::Loop>();
  if (!loop) return std::vector(axes.size() + 1, axes.back());
  for (int slot = loop->carried; slot < loop->carried + loop->sliced; ++slot) {
    if (axes[slot] != kWhole) --axes[slot];
  }
  return axes;
}

// Works back from what is wanted. A node may be needed in several forms: whole, and cut along
// different axes.
class Cutter {
 public:
  explicit Cutter(const Cutting& request) : request_(request) {}

  std::optional<Cut> cut() && {
    for (const Piece& wanted : request_.wanted) {
      if (!enter(wanted)) return {};
      while (!path_.empty()) {
        Visit& visit = path_.back();
        const std::size_t next = visit.inputs.size();
        if (next == visit.axes.size()) {
          leave();
          continue;
        }
        const Piece input = {visit.piece.node->inputs[next], visit.axes[next]};
        if (const auto found = forms_.find(input); found != forms_.end()) {
          visit.inputs.push_back(found->second);
        } else if (!enter(input)) {
          return {};
        }
      }
      cut_.results.push_back(forms_.at(wanted));
    }
    return std::move(cut_);
  }

 private:
  struct Visit {
    Piece piece;
    std::vector<int> axes;  // of its inputs
    ir::Nodes inputs = {};
  };

  Shape shape_of(const Piece& piece) const {
    Shape shape = piece.node->shape;
    if (has_rows(*piece.node, piece.axis, request_.length)) shape[piece.axis] = request_.rows;
    return shape;
  }

  bool enter(const Piece& piece) {
    const auto& [node, axis] = piece;
    if (forms_.contains(piece)) return true;
    if (axis != kWhole && !has_rows(*node, axis, request_.length) && !node->as<ir::Loop>()) {
      return false;
    }
    if (request_.is_given(piece)) {
      const ir::Input input = {request_.trace, static_cast<int>(cut_.given.size())};
      forms_[piece] = ir::make_node(input, node->dtype, shape_of(piece), {}, node->weak);
      cut_.given.push_back(piece);
      return true;
    }
    const bool counts_on = request_.first_row && node->as<ir::Index>();
    const Axes axes = axis == kWhole || counts_on
                          ? std::vector(node->inputs.size(), kWhole)
                          : std::visit(Rules(*node, axis, request_.length), node->op);
    if (!axes) return false;
    if (const auto* loop = node->as<ir::Loop>();
        loop && axis != kWhole && request_.needs_plain_loops) {
      if (loop->sliced > 0 || std::ranges::count(*axes, kWhole) > 0) return false;
    }
    path_.push_back({piece, *axes});

    // A state exists in only the one form that its loop carries.
    if (const std::optional<ir::Scope> scope = state_scope(*node)) {
      return state_axes_.emplace(*scope, parameter_axes(*node, *axes)).second;
    }
    const auto* parameter = node->as<ir::Parameter>();
    if (!parameter) return true;
    const auto carried = state_axes_.find(parameter->scope);
    return axis == (carried == state_axes_.end() ? kWhole : carried->second[parameter->slot]);
  }

  void leave() {
    Visit& visit = path_.back();
    const auto& [node, axis] = visit.piece;
    NodePtr form = ir::make_node(node->op, node->dtype, shape_of(visit.piece),
                                 std::move(visit.inputs), node->weak);
    const auto* index = node->as<ir::Index>();
    if (const i64 slope = index && axis != kWhole ? index->value.coefficients[axis] : 0) {
      form = (Expr(form) + Expr(request_.first_row) * slope).node();
    }
    forms_[visit.piece] = std::move(form);
    path_.pop_back();
  }

  const Cutting& request_;
  std::vector<Visit> path_;
  std::map<Piece, NodePtr> forms_;
  std::map<ir::Scope, std::vector<int>> state_axes_;
  Cut cut_;
};

}  // namespace

std::optional<Cut> cut(const Cutting& request) { return Cutter(request).cut(); }

std::optional<Cut> cut_rows(const ir::Nodes& results, i64 rows) {
  if (results.empty() || results[0]->rank() == 0 || results[0]->shape[0] < 2) return std::nullopt;
  Cutting request = {
      .length = results[0]->shape[0], .rows = rows, .trace = 0, .is_given = [](const Piece& piece) {
        return piece.node->as<ir::Input>() != nullptr;
      }};
  for (const NodePtr& result : results) {
    request.wanted.push_back({result, 0});
    if (!result->open.empty()) request.trace = result->open.front();
  }
  request.needs_plain_loops = true;
  return cut(request);
}

}  // namespace matfuse::plan
