// Programs over arrays in blocks, and graphs that travel. _dask/ gives them to a scheduler.
#include "plan/spread/stages.hpp"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "api/sketch.hpp"
#include "bindings.hpp"
#include "ir/bytes.hpp"

namespace matfuse::python {
namespace {

using namespace plan::spread;

// Python knows a value by a number, and by its node's shape and dtype.
using Value = std::pair<std::uintptr_t, Expr>;

Value value_of(const ir::NodePtr& node) {
  return {reinterpret_cast<std::uintptr_t>(node.get()), Expr(node)};
}

template <class Items, class Convert>
nb::list list_of(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

nb::list with_numbers(const auto& pairs) {
  return list_of(pairs, [](const auto& pair) {
    const auto& [node, number] = pair;
    return std::pair(value_of(node), number);
  });
}

nb::bytes as_bytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

}  // namespace

void bind_stages(nb::module_& module) {
  nb::class_<Pass>(module, "Pass")
      .def_ro("length", &Pass::length)
      .def_prop_ro("given", [](const Pass& pass) { return with_numbers(pass.given); })
      .def_prop_ro("made", [](const Pass& pass) { return with_numbers(pass.made); })
      .def_prop_ro("totals", [](const Pass& pass) { return list_of(pass.totals, value_of); })
      .def_prop_ro("join", [](const Pass& pass) { return as_bytes(pass.join); })
      .def_prop_ro("finish", [](const Pass& pass) { return as_bytes(pass.finish); })
      .def("block", [](const Pass& pass, i64 rows) { return as_bytes(pass.block(rows)); });

  nb::class_<Move>(module, "Move")
      .def_prop_ro("value", [](const Move& move) { return value_of(move.node); })
      .def_prop_ro("source", [](const Move& move) { return value_of(move.node->inputs[0]); })
      .def_prop_ro("slice", [](const Move& move) -> nb::object {
        if (!move.slice) return nb::none();
        const auto [axis, start, step, count] = *move.slice;
        return nb::make_tuple(axis, start, step, count);
      });

  module.def("plan_stages", [](const Exprs& results, ir::Scope trace,
                               const std::vector<std::tuple<int, i64, i64>>& inputs, int floats) {
    std::vector<Spread> spreads;
    spreads.reserve(inputs.size());
    for (const auto& [axis, length, rows] : inputs) spreads.push_back({axis, length, rows});
    Stages stages = plan_stages(api::graph_of(results, trace), trace, spreads, floats);
    return nb::make_tuple(with_numbers(stages.inputs), std::move(stages.stages),
                          list_of(stages.results, value_of));
  });

  module.def("read_graph", [](const nb::bytes& bytes, ir::Scope trace) {
    const ir::Nodes results = ir::from_bytes({bytes.c_str(), bytes.size()}, trace);
    return Exprs(results.begin(), results.end());
  });
}

}  // namespace matfuse::python
