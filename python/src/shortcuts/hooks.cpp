// The shortcuts of _python/hooks.py: to load a value or an attribute, and to find what a call runs.
#include "model.hpp"

namespace matfuse::python {
namespace {

// A base class whose `__get__` is the subclass's `_bound`.
nb::object make_binding() {
  const descrgetfunc get = [](PyObject* self, PyObject* instance, PyObject*) {
    return PyObject_CallMethod(self, "_bound", "(O)", instance ? instance : Py_None);
  };
  static PyType_Slot slots[] = {{Py_tp_descr_get, reinterpret_cast<void*>(get)}, {}};
  static PyType_Spec spec{"matfuse._core.Binding", sizeof(PyObject), 0, Py_TPFLAGS_BASETYPE, slots};
  return nb::steal(PyType_FromSpec(&spec));
}

// Whether no replay or loop will rest on what the code reads now.
bool is_unwatched(nb::handle recording) {
  return !recording.is_none() && model->recording.watch.is_none(recording) &&
         length_of(model->recording.trials(recording)) == 0;
}

// The data is the types that need no thought, and the dialect of each type of array.
nb::object seen(const Invocation& call) {
  const nb::handle value = call.arguments[0];
  if (model->expr.has(value)) {
    const nb::handle recording = model->cell.recording(model->expr.cell(value));
    return model->recording.is_tracing.is_true(recording) ? nb::borrow(value) : nb::object();
  }
  if (contains(part(call.data, 0), value.type())) return nb::borrow(value);
  const nb::handle dialect = item_of(part(call.data, 1), value.type());
  const nb::object recording = recording_now();
  if (!dialect || recording.is_none() || model->recording.has_unseen_generator.is_true(recording))
    return {};
  return lifted(value, dialect, recording);
}

// The data is the modules whose attributes need no thought.
nb::object attribute(const Invocation& call) {
  const nb::handle owner = call.arguments[0], name = call.arguments[1];
  if (PyModule_CheckExact(owner.ptr()) && contains(call.data, owner)) {
    return nb::getattr(owner, name);
  }
  if (!model->expr.has(owner) || !is_unwatched(recording_now())) return {};
  const nb::handle member = _PyType_Lookup(Py_TYPE(owner.ptr()), name.ptr());
  const bool is_method =
      member && (PyInstanceMethod_Check(member.ptr()) || PyFunction_Check(member.ptr()));
  return is_method ? nb::getattr(owner, name) : nb::object();
}

// As `_followed` of callees.py, whose `CODES` these are.
nb::object followed(nb::handle function, nb::handle codes, nb::handle recording) {
  PyObject* const plain = function.ptr();
  if (!PyFunction_Check(plain) || !is_unwatched(recording)) return {};
  const nb::handle known = item_of(codes, identity_of(PyFunction_GET_CODE(plain)));
  if (!known) return {};
  const nb::handle code = part(known, 0), literals = part(known, 2);
  const bool has_other_cells = part(known, 3).is(Py_True);
  if (code.is_none() || has_other_cells || !PyDict_CheckExact(PyFunction_GET_GLOBALS(plain)))
    return {};

  nb::object made = nb::steal(PyFunction_New(code.ptr(), PyFunction_GET_GLOBALS(plain)));
  const auto copy = [&](auto* set, PyObject* value) {
    return !value || set(made.ptr(), value) == 0;
  };
  const bool is_made =
      made && copy(PyFunction_SetDefaults, PyFunction_GET_DEFAULTS(plain)) &&
      copy(PyFunction_SetKwDefaults, PyFunction_GET_KW_DEFAULTS(plain)) &&
      copy(PyFunction_SetClosure, PyFunction_GET_CLOSURE(plain)) &&
      nb::steal(PyNumber_InPlaceOr(model->recording.literals(recording).ptr(), literals.ptr()));
  if (!is_made) throw nb::python_error();
  put(model->recording.roots(recording), identity_of(function), function);
  return made;
}

// The data is the traced forms of libraries' functions, and the rewritten code of users'.
nb::object callee(const Invocation& call) {
  const nb::handle function = call.arguments[0], codes = part(call.data, 1);
  const nb::object recording = recording_now();
  if (recording.is_none()) return nb::borrow(function);
  if (const nb::handle traced = item_of(part(call.data, 0), identity_of(function))) {
    return nb::borrow(traced);
  }
  if (!PyMethod_Check(function.ptr())) return followed(function, codes, recording);
  PyObject* const self = PyMethod_GET_SELF(function.ptr());
  if (model->expr.has(self)) return nb::borrow(function);
  const nb::object inner = followed(PyMethod_GET_FUNCTION(function.ptr()), codes, recording);
  return inner ? nb::steal(PyMethod_New(inner.ptr(), self)) : nb::object();
}

}  // namespace

void bind_hooks(nb::module_& module) {
  module.attr("Binding") = make_binding();
  module.def("passing", &with_shortcut<seen>);
  module.def("reading", &with_shortcut<attribute>);
  module.def("looking_up", &with_shortcut<callee>);
  module.def("as_method",
             [](nb::handle function) { return nb::steal(PyInstanceMethod_New(function.ptr())); });
}

}  // namespace matfuse::python
