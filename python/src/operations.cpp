// Nodes, and the operations that no row of the registry can describe.
#include "bindings.hpp"
#include "dlpack.hpp"
#include "gil.hpp"
#include "ir/node.hpp"
#include "matfuse/ops.hpp"

namespace matfuse::python {
namespace {

using Integer = std::int64_t;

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
      .def("index", [](const Expr& x, const nb::tuple& items) {
        std::vector<Subscript> subscripts;
        for (const nb::handle item : items) subscripts.push_back(subscript_of(item));
        return x[subscripts];
      });
  std::vector<std::string_view> dtypes;
  for (const DTypeRow& row : kDTypes) dtypes.push_back(row.name);
  module.attr("dtypes") = nb::tuple(nb::cast(dtypes));
  module.def("as_bfloat16", &as_bfloat16);
  module.def("bool_literal", [](bool number) { return Expr(number); });
  module.def("signed_literal", [](Integer number) { return Expr(number); });
  module.def("unsigned_literal", [](std::uint64_t number) { return Expr(number); });
  module.def("float_literal", [](double number) { return Expr(number); });
}

void bind_elementwise(nb::module_& module) {
  module.def("unary", [](std::string_view name, const Expr& x) { return elementwise(name, {x}); });
  module.def("binary", [](std::string_view name, const Expr& x, const Expr& y) {
    return elementwise(name, {x, y});
  });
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

}  // namespace

void bind_operations(nb::module_& module) {
  bind_node(module);
  bind_elementwise(module);
  bind_higher_order(module);
  bind_registry(module);
}

}  // namespace matfuse::python
