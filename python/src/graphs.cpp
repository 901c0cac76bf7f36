// What the front end needs of the graph besides its operations: leaves, regions and loops.
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "bindings.hpp"
#include "ops/checks.hpp"
#include "ops/regions.hpp"
#include "ops/types.hpp"
#include "plan/ranges.hpp"
#include "runtime/cpu/blas.hpp"

namespace matfuse::python {
namespace {

using ops::Region;

// The arrays that a value is made from, if it is so small that to compute it twice costs nothing.
std::optional<std::vector<int>> inputs_if_small(const Expr& x, ir::Scope trace) {
  constexpr i64 kMostElements = 4096;
  constexpr std::size_t kMostNodes = 128;
  std::vector<int> slots;
  std::unordered_set<const ir::Node*> seen;
  for (std::vector<const ir::Node*> pending = {x.node().get()}; !pending.empty();) {
    const ir::Node& node = *pending.back();
    pending.pop_back();
    if (element_count(node.shape) > kMostElements || seen.size() > kMostNodes ||
        std::ranges::any_of(node.open, [&](ir::Scope scope) { return scope != trace; })) {
      return {};
    }
    if (const auto* input = node.as<ir::Input>()) slots.push_back(input->slot);
    for (const ir::NodePtr& input : node.inputs) {
      if (seen.insert(input.get()).second) pending.push_back(input.get());
    }
  }
  return slots;
}

// How many elements a graph's arithmetic goes over, and `bonus` for each run of it in a loop.
double work_in(const Exprs& results, double bonus) {
  ir::Nodes nodes;
  for (const Expr& result : results) nodes.push_back(result.node());
  nodes = ir::in_order(nodes);
  std::unordered_map<ir::Scope, i64> counts;
  for (const ir::NodePtr& node : nodes) {
    if (const auto* loop = node->as<ir::Loop>()) counts[loop->scope] = loop->count;
  }
  double work = 0;
  for (const ir::NodePtr& node : nodes) {
    if (!node->as<ir::Apply>() && !node->as<ir::Product>()) continue;
    double runs = 1;
    for (const ir::Scope scope : node->open) {
      if (counts.contains(scope)) runs *= static_cast<double>(counts[scope]);
    }
    work += runs * (static_cast<double>(element_count(node->shape)) + (runs > 1 ? bonus : 0));
  }
  return work;
}

void bind_leaves(nb::module_& module) {
  module.def("new_scope", &ir::new_scope);
  module.def("input", [](ir::Scope trace, int slot, DType dtype, const Shape& shape) {
    return ops::make(ir::Input{trace, slot}, {dtype}, shape);
  });
  module.def("scalar", [](ir::Scope trace, int slot) {
    return ops::make(ir::ScalarInput{trace, slot}, {DType::float64, true}, {});
  });
  module.def("parameter",
             [](ir::Scope scope, int slot, DType dtype, bool weak, const Shape& shape) {
               return ops::parameter(scope, slot, {dtype, weak}, shape);
             });
  module.def("weakened", [](const Expr& x, DType dtype) {
    return ops::make(ir::Apply{ir::Function::cast}, {dtype, true}, x.shape(), {x});
  });
  module.def("inputs_if_small", &inputs_if_small);
  module.def("work_in", &work_in);
  module.def("bounds", [](const Expr& x) {
    const plan::Range range = plan::find_ranges(ir::in_order({x.node()})).at(x.node().get());
    return std::tuple(static_cast<double>(range.lowest), static_cast<double>(range.highest));
  });
  module.def("has_lapack", [] { return runtime::cpu::Blas::get() != nullptr; });
}

void bind_regions(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  module.def(
      "extract",
      [](const Expr& x, i64 offset, const Shape& shape, const Strides& strides,
         const std::optional<Expr>& shift) {
        return ops::extract(x, Region{offset, shape, strides, shift});
      },
      given, given, given, given, optional);
  module.def(
      "assign",
      [](const Expr& x, i64 offset, const Shape& shape, const Strides& strides,
         const std::optional<Expr>& shift, bool repeats, const Expr& values) {
        return ops::assign(x, Region{offset, shape, strides, shift, repeats}, values);
      },
      given, given, given, given, optional, given, given);
  module.def("in_range", [](const Expr& indices, int axis, i64 size) {
    return ops::in_range("index", indices, axis, size);
  });
  module.def("may_be_transposed", &ops::may_be_transposed);
}

void bind_loops(nb::module_& module) {
  using States = std::vector<std::tuple<Expr, Expr, Expr>>;
  using Slices = std::vector<std::pair<Expr, Expr>>;
  module.def("close_loop",
             [](ir::Scope scope, i64 count, const States& states, const Slices& over) {
               ops::LoopParts parts{scope, count};
               for (const auto& [parameter, initial, next] : states) {
                 parts.states.push_back({parameter, initial, next});
               }
               for (const auto& [parameter, array] : over)
                 parts.slices.push_back({parameter, array});
               return ops::close_loop(parts);
             });
  module.def("checked", [](const Expr& value, const Expr& holds, const std::string& message) {
    return ops::checked(value, holds, ErrorKind::value, message);
  });
  module.def("checked_divisor",
             [](const Expr& value, const Expr& holds, const std::string& message) {
               return ops::checked(value, holds, ErrorKind::zero_division, message);
             });
}

}  // namespace

void bind_graphs(nb::module_& module) {
  bind_leaves(module);
  bind_regions(module);
  bind_loops(module);
}

}  // namespace matfuse::python
