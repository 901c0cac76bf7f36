// The graph's operations, with plain positional arguments.
#include "bindings.hpp"
#include "gil.hpp"
#include "ir/node.hpp"
#include "matfuse/ops.hpp"
#include "matfuse/pipelines.hpp"

namespace matfuse::python {
namespace {

using Integer = std::int64_t;
using OptionalAxes = std::optional<std::vector<int>>;

Axes axes_of(const OptionalAxes& axes) { return axes ? Axes(*axes) : Axes(); }

Subscript subscript_of(nb::handle item) {
  if (item.is_none()) return NewAxis{};
  if (item.is(nb::ellipsis())) return Ellipsis{};
  if (!nb::isinstance<nb::slice>(item)) return nb::cast<Integer>(item);
  // Python clamps the bounds, and stands in extremes for those that are missing.
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(item.ptr(), &start, &stop, &step) < 0) throw nb::python_error();
  Slice slice{.step = step};
  if (!item.attr("start").is_none()) slice.start = start;
  if (!item.attr("stop").is_none()) slice.stop = stop;
  return slice;
}

nb::tuple shape_of(const Expr& x) {
  auto sizes = nb::steal<nb::tuple>(PyTuple_New(x.ndim()));
  for (int axis = 0; axis < x.ndim(); ++axis) {
    PyTuple_SET_ITEM(sizes.ptr(), axis, PyLong_FromLongLong(x.shape()[axis]));
  }
  return sizes;
}

void bind_node(nb::module_& module) {
  nb::class_<Expr>(module, "Node")
      .def_prop_ro("dtype", &Expr::dtype)
      .def_prop_ro("shape", &shape_of)
      .def_prop_ro("weak", [](const Expr& x) { return x.node()->weak; })
      .def_prop_ro("innermost",
                   [](const Expr& x) { return x.node()->open.empty() ? 0 : x.node()->open.back(); })
      .def("mT", &Expr::mT)
      .def("index", [](const Expr& x, const nb::tuple& items) {
        std::vector<Subscript> subscripts;
        for (const nb::handle item : items) subscripts.push_back(subscript_of(item));
        return x[subscripts];
      });
  module.def("bool_literal", [](bool number) { return Expr(number); });
  module.def("signed_literal", [](Integer number) { return Expr(number); });
  module.def("unsigned_literal", [](std::uint64_t number) { return Expr(number); });
  module.def("float_literal", [](double number) { return Expr(number); });
}

void bind_elementwise(nb::module_& module) {
  module.def("elementwise_functions", [] {
    nb::dict arities;
    for (const auto& [name, arity] : elementwise_functions()) arities[nb::cast(name)] = arity;
    return arities;
  });
  module.def("unary", [](std::string_view name, const Expr& x) { return elementwise(name, {x}); });
  module.def("binary", [](std::string_view name, const Expr& x, const Expr& y) {
    return elementwise(name, {x, y});
  });
  module.def("where", &where);
  module.def("astype", &astype);
  module.def("clip", &clip, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("isclose", &isclose);
}

void bind_views(nb::module_& module) {
  module.def("permute_dims", &permute_dims);
  module.def("reshape", &reshape);
  module.def("broadcast_to", &broadcast_to);
  module.def("diagonal", &diagonal);
  module.def(
      "flip", [](const Expr& x, const OptionalAxes& axes) { return flip(x, axes_of(axes)); },
      nb::arg(), nb::arg().none());
}

void bind_building(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  nb::enum_<PadMode>(module, "PadMode")
      .value("constant", PadMode::constant)
      .value("edge", PadMode::edge)
      .value("wrap", PadMode::wrap);
  nb::enum_<TakeMode>(module, "TakeMode")
      .value("raise", TakeMode::raise)
      .value("clip", TakeMode::clip)
      .value("wrap", TakeMode::wrap);

  module.def("zeros", &zeros, given, optional);
  module.def("ones", &ones, given, optional);
  module.def("full", &full, given, given, optional);
  module.def("zeros_like", &zeros_like, given, optional);
  module.def("ones_like", &ones_like, given, optional);
  module.def("eye", &eye, given, optional, given, optional);
  module.def("arange",
             nb::overload_cast<const Expr&, const Expr&, const Expr&, std::optional<DType>>(arange),
             given, given, given, optional);
  module.def("diag", &diag);
  module.def("tril", &tril);
  module.def("triu", &triu);
  module.def("pad", &pad);
  module.def("concat", &concat, given, optional);
  module.def("stack", &stack);
  module.def("take", &take, given, given, optional, given);
  module.def(
      "roll",
      [](const Expr& x, const std::vector<Integer>& shift, const OptionalAxes& axes) {
        return roll(x, shift, axes_of(axes));
      },
      given, given, optional);
}

void bind_reductions(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  const auto reduction = [&](const char* name, Expr (*reduce)(const Expr&, const Axes&, bool)) {
    module.def(
        name,
        [reduce](const Expr& x, const OptionalAxes& axes, bool keepdims) {
          return reduce(x, axes_of(axes), keepdims);
        },
        given, optional, given);
  };
  const auto spread = [&](const char* name,
                          Expr (*reduce)(const Expr&, const Axes&, bool, double)) {
    module.def(
        name,
        [reduce](const Expr& x, const OptionalAxes& axes, bool keepdims, double correction) {
          return reduce(x, axes_of(axes), keepdims, correction);
        },
        given, optional, given, given);
  };
  reduction("sum", sum);
  reduction("prod", prod);
  reduction("mean", mean);
  reduction("max", max);
  reduction("min", min);
  reduction("argmax", argmax);
  reduction("argmin", argmin);
  reduction("all", all);
  reduction("any", any);
  spread("var", var);
  spread("std", matfuse::std);
  module.def("cumulative_sum", &cumulative_sum, given, optional, given);
  module.def("cumulative_prod", &cumulative_prod, given, optional, given);
}

template <class Result, class... Arguments>
std::function<Result(const Arguments&...)> callback(nb::handle function) {
  if (function.is_none()) return {};
  return [function](const Arguments&... arguments) {
    return nb::cast<Result>(call_python(function, nb::cast(arguments, nb::rv_policy::copy)...));
  };
}

void bind_higher_order(nb::module_& module) {
  nb::enum_<Boundary>(module, "Boundary")
      .value("pad", Boundary::pad)
      .value("edge", Boundary::edge)
      .value("wrap", Boundary::wrap)
      .value("keep", Boundary::keep)
      .value("clear", Boundary::clear);
  nb::class_<Neighbours>(module, "Neighbours")
      .def("at", [](const Neighbours& u, const Shape& offsets) { return u.at(offsets); });

  module.def("scan",
             [](nb::handle op, const Exprs& x, const Exprs& identity, int axis, bool exclusive) {
               return scan(callback<Exprs, Exprs, Exprs>(op), x, identity, {axis, exclusive});
             });
  module.def("stencil", [](nb::handle rule, const Exprs& grids, Boundary boundary) {
    return stencil(callback<Expr, std::vector<Neighbours>>(rule), grids, boundary);
  });
  module.def("sweep", [](nb::handle rule, const Expr& x, const Exprs& others, int axis) {
    return sweep(callback<Expr, Exprs>(rule), x, others, axis);
  });
  module.def(
      "iterate",
      [](Integer n, nb::handle body, const Exprs& state, const Exprs& over, nb::handle until) {
        return iterate_and_collect(n, callback<Exprs, Exprs, Exprs>(body), state, over,
                                   callback<Expr, Exprs>(until));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

void bind_pipelines(nb::module_& module) {
  module.def("matmul", [](const Expr& a, const Expr& b) { return matmul(a, b); });
  module.def("process_matrices", &traced::process_matrices);
  module.def("chain_product", &traced::chain_product);
  module.def("gram", &traced::gram);
  module.def("triangular_reduce", &traced::triangular_reduce);
  module.def("matrices_close", &traced::matrices_close);
  module.def("exclusive_scan", &traced::exclusive_scan);
  module.def("column_sweep", &traced::column_sweep);
  module.def("stencil6", &traced::stencil6);
}

}  // namespace

void bind_operations(nb::module_& module) {
  bind_node(module);
  bind_elementwise(module);
  bind_views(module);
  bind_building(module);
  bind_reductions(module);
  bind_higher_order(module);
  bind_pipelines(module);
}

}  // namespace matfuse::python
