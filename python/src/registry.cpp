// The registry's rows, which _registry.py turns into functions. A row is called with one positional
// argument for each parameter, already checked.
#include "ops/registry.hpp"

#include <algorithm>

#include "bindings.hpp"
#include "ops/arguments.hpp"

namespace matfuse::python {
namespace {

using ops::Kind;
using ops::Parameter;
using ops::Row;

ops::Argument argument_of(const Parameter& parameter, nb::handle value) {
  if (value.is_none() && parameter.takes_none) return {};
  switch (parameter.kind) {
    case Kind::array:
    case Kind::literal:
    case Kind::tolerance: return nb::cast<Expr>(value);
    case Kind::arrays: return nb::cast<Exprs>(value);
    case Kind::flag: return nb::cast<bool>(value);
    case Kind::integer:
    case Kind::axis: return nb::cast<i64>(value);
    case Kind::number: return nb::cast<double>(value);
    case Kind::integers:
    case Kind::axes: return nb::cast<std::vector<i64>>(value);
    case Kind::nested:
      return ops::Nested{nb::cast<int>(value[0]), nb::cast<std::vector<Shape>>(value[1])};
    case Kind::dtype: return nb::cast<DType>(value);
    case Kind::choice: {
      const auto found = std::ranges::find(parameter.choices, nb::cast<std::string_view>(value));
      invariant(found != parameter.choices.end(), "an operation has no such choice");
      return i64{found - parameter.choices.begin()};
    }
    case Kind::number_or_text:
      if (!nb::isinstance<nb::str>(value)) return nb::cast<double>(value);
      [[fallthrough]];
    case Kind::text: return nb::cast<std::string>(value);
  }
  return {};
}

nb::object call(const Row& row, const nb::args& values) {
  invariant(values.size() == row.parameters.size(), "an operation lacks arguments");
  std::vector<ops::Argument> given;
  given.reserve(values.size());
  for (const Parameter& parameter : row.parameters) {
    given.push_back(argument_of(parameter, values[given.size()]));
  }
  ops::Result result = row(given);
  if (auto* one = std::get_if<Expr>(&result)) return nb::cast(std::move(*one));
  return nb::tuple(nb::cast(std::get<Exprs>(std::move(result))));
}

// Where the elements of a view are, given the strides of its source: the offset and its own.
std::pair<i64, Strides> place_of(const Expr& view, Strides strides) {
  const auto* moved = view.node()->as<ir::View>();
  if (!moved) return {0, strides};
  strides.resize(moved->map.axes.size());  // an empty view may be of a constant instead
  const ir::Affine place = compose(ir::Affine{0, strides}, moved->map);
  return {place.constant, place.coefficients};
}

void translate_lack(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ops::Lack& error) {
    PyErr_SetString(static_cast<PyObject*>(type), error.what());
  }
}

}  // namespace

void bind_registry(nb::module_& module) {
  PyObject* const lack = PyErr_NewException(
      "matfuse._core.Lack", PyTuple_Pack(2, PyExc_TypeError, PyExc_ValueError), nullptr);
  module.attr("Lack") = nb::handle(lack);
  nb::register_exception_translator(translate_lack, lack);

  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("fallback", &Parameter::fallback)
      .def_ro("choices", &Parameter::choices)
      .def_ro("takes_none", &Parameter::takes_none)
      .def_ro("kind", &Parameter::kind)
      .def_ro("style", &Parameter::style);
  nb::class_<Row>(module, "Row")
      .def_ro("name", &Row::name)
      .def_ro("parameters", &Row::parameters)
      .def_ro("spellings", &Row::spellings)
      .def_ro("doc", &Row::doc)
      .def_ro("form", &Row::form)
      .def("__call__", &call);
  nb::enum_<Kind>(module, "Kind")
      .value("array", Kind::array)
      .value("literal", Kind::literal)
      .value("tolerance", Kind::tolerance)
      .value("arrays", Kind::arrays)
      .value("flag", Kind::flag)
      .value("integer", Kind::integer)
      .value("axis", Kind::axis)
      .value("number", Kind::number)
      .value("integers", Kind::integers)
      .value("axes", Kind::axes)
      .value("nested", Kind::nested)
      .value("dtype", Kind::dtype)
      .value("choice", Kind::choice)
      .value("text", Kind::text)
      .value("number_or_text", Kind::number_or_text);
  nb::enum_<Parameter::Style>(module, "Style")
      .value("positional", Parameter::Style::positional)
      .value("either", Parameter::Style::either)
      .value("rest", Parameter::Style::rest)
      .value("keyword", Parameter::Style::keyword);
  nb::enum_<ops::Form>(module, "Form")
      .value("plain", ops::Form::plain)
      .value("function", ops::Form::function)
      .value("elementwise", ops::Form::elementwise)
      .value("view", ops::Form::view)
      .value("locked_view", ops::Form::locked_view);
  module.def("place_of", &place_of);

  const nb::dict rows, families;
  for (const auto& [title, members] : ops::registry()) {
    nb::list names;
    for (const Row& row : members) {
      names.append(row.name);
      invariant(!rows.contains(nb::cast(row.name)), "two operations have one name");
      rows[nb::cast(row.name)] = nb::cast(&row, nb::rv_policy::reference);
    }
    families[nb::cast(title)] = names;
  }
  module.attr("rows") = rows;
  module.attr("families") = families;
  // The stand-ins themselves are made of these.
  for (const char* name :
       {"astype", "clip", "matmul", "reshape", "stack", "take", "where", "zeros"}) {
    module.attr(name) = rows[name];
  }
}

}  // namespace matfuse::python
