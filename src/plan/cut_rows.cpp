#include "plan/cut_rows.hpp"

#include <algorithm>
#include <map>

#include "base/visit.hpp"

namespace matfuse::plan {
namespace {

using ir::Node;
using ir::NodePtr;

constexpr int kWhole = RowCut::kWhole;

// The axis along which each of a node's inputs must be cut, for the node to be cut along `axis`.
// Nothing if no cut will do.
using Axes = std::optional<std::vector<int>>;

class Rules {
 public:
  Rules(const Node& node, int axis) : node_(node), axis_(axis) {}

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

  Axes operator()(const ir::Loop& loop) const {
    const auto has_the_rows = [&](const NodePtr& value) {
      return value->rank() > axis_ && value->shape[axis_] == node_.shape[axis_];
    };
    return all_if(!loop.conditional && loop.sliced == 0 &&
                  std::all_of(node_.inputs.begin(), node_.inputs.end(), has_the_rows));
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
};

// A node may be wanted in several forms: whole, and cut along different axes.
struct Form {
  std::vector<int> input_axes;
  NodePtr node;
};
using Forms = std::map<const Node*, std::map<int, Form>>;

// The scope of the parameters through which a loop or a sweep hands its state to its last input.
std::optional<ir::Scope> state_scope(const Node& node) {
  if (const auto* loop = node.as<ir::Loop>()) return loop->scope;
  if (const auto* sweep = node.as<ir::Sweep>()) return sweep->scope;
  return std::nullopt;
}

// Works back from the results, which are in `forms` already.
bool find_forms(const ir::Nodes& order, i64 length, Forms& forms) {
  std::map<ir::Scope, int> state_axes;
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    const Node& node = **next;
    for (auto& [axis, form] : forms[&node]) {
      if (axis != kWhole && (axis >= node.rank() || node.shape[axis] != length)) return false;
      const Axes axes = axis == kWhole ? std::vector(node.inputs.size(), kWhole)
                                       : std::visit(Rules(node, axis), node.op);
      if (!axes) return false;
      form.input_axes = *axes;
      for (size_t i = 0; i < axes->size(); ++i) forms[node.inputs[i].get()][(*axes)[i]];

      // A state exists in only the one form that its loop carries.
      if (const std::optional<ir::Scope> scope = state_scope(node)) {
        if (!state_axes.emplace(*scope, axes->back()).second) return false;
      } else if (const auto* parameter = node.as<ir::Parameter>()) {
        const auto carried = state_axes.find(parameter->scope);
        if (axis != (carried == state_axes.end() ? kWhole : carried->second)) return false;
      }
    }
  }
  return true;
}

}  // namespace

std::optional<RowCut> cut_rows(const ir::Nodes& results, i64 rows) {
  if (results.empty() || results[0]->rank() == 0 || results[0]->shape[0] < 2) return std::nullopt;
  const ir::Nodes order = ir::in_order(results);
  Forms forms;
  for (const NodePtr& result : results) forms[result.get()][0];
  if (!find_forms(order, results[0]->shape[0], forms)) return std::nullopt;

  RowCut cut;
  for (const NodePtr& node : order) {
    for (auto& [axis, form] : forms[node.get()]) {
      ir::Op op = node->op;
      if (auto* input = std::get_if<ir::Input>(&op)) {
        cut.pieces.push_back({input->slot, axis});
        input->slot = static_cast<int>(cut.pieces.size()) - 1;
      }
      Shape shape = node->shape;
      if (axis != kWhole) shape[axis] = rows;
      ir::Nodes inputs;
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        inputs.push_back(forms[node->inputs[i].get()][form.input_axes[i]].node);
      }
      form.node = ir::make_node(std::move(op), node->dtype, shape, inputs, node->weak);
    }
  }
  for (const NodePtr& result : results) cut.results.push_back(forms[result.get()][0].node);
  return cut;
}

}  // namespace matfuse::plan
