// The shortcuts of _python/hooks.py: to load a value or an attribute, and to find what a call runs.
#include "shortcuts/model.hpp"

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

// The parts of the data of `seen` and `attribute`.
enum Table { kPlain, kDialects, kSorts, kRecord, kCode, kOwnHashes, kSteadyModules, kSee };

// Whether a value is of that sort, and can be loaded with nothing to note.
bool is_passive(nb::handle value, Table sort, nb::handle tables) {
  return item_of(part(tables, kSorts), value.type()).is(part(tables, sort)) &&
         !PyType_Check(value.ptr()) && PySet_GET_SIZE(part(tables, kOwnHashes).ptr()) == 0;
}

nb::object seen(const Invocation& call) {
  const nb::handle value = call.arguments[0];
  if (model->expr.has(value)) {
    const nb::handle recording = model->cell.recording(model->expr.cell(value));
    return model->recording.is_tracing.is_true(recording) ? nb::borrow(value) : nb::object();
  }
  if (contains(part(call.data, kPlain), value.type())) return nb::borrow(value);
  const nb::object recording = recording_now();
  if (recording.is_none()) return {};
  if (const nb::handle dialect = item_of(part(call.data, kDialects), value.type())) {
    const bool may_change = model->recording.has_unseen_generator.is_true(recording);
    return may_change ? nb::object() : lifted(value, dialect, recording);
  }
  const bool is_idle = is_passive(value, kRecord, call.data) || is_passive(value, kCode, call.data);
  return is_idle && is_unwatched(recording) ? nb::borrow(value) : nb::object();
}

nb::object attribute(const Invocation& call) {
  static const nb::handle fallback = interned("__getattr__");
  const nb::handle owner = call.arguments[0], name = call.arguments[1];
  const nb::object recording = recording_now();
  if (PyModule_CheckExact(owner.ptr())) {
    const bool is_watched = !recording.is_none() && !model->recording.watch.is_none(recording);
    if (is_watched || !contains(part(call.data, kSteadyModules), owner)) return {};
    nb::object value = nb::getattr(owner, name);
    return item_of(part(call.data, kDialects), value.type()) ? nb::object() : value;
  }
  if (!is_unwatched(recording)) return {};
  PyObject* const member = _PyType_Lookup(Py_TYPE(owner.ptr()), name.ptr());
  if (model->expr.has(owner)) {
    const bool is_method = member && (PyInstanceMethod_Check(member) || PyFunction_Check(member));
    return is_method ? nb::getattr(owner, name) : nb::object();
  }
  const bool runs_code = member ? Py_IS_TYPE(member, &PyProperty_Type)
                                : _PyType_Lookup(Py_TYPE(owner.ptr()), fallback.ptr()) != nullptr;
  if (runs_code || !is_passive(owner, kRecord, call.data)) return {};
  return call_python(part(call.data, kSee), nb::getattr(owner, name));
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
