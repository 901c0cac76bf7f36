// What a function that runs again does most: load a value, and repeat an operation of an earlier
// run. Each of these knows one common case, and hands all others to a Python function.
#include "gil.hpp"
// After Python.h.
#include <structmember.h>

namespace matfuse::python {
namespace {

// One of a Python class's `__slots__`.
struct Slot {
  Py_ssize_t offset = 0;

  Slot() = default;
  Slot(nb::handle type, const char* name)
      : offset(reinterpret_cast<PyMemberDescrObject*>(type.attr(name).ptr())->d_member->offset) {}

  PyObject*& operator()(PyObject* object) const {
    return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + offset);
  }
};

// The classes of _values/. Like them, it lasts as long as Python does.
struct Model {
  PyObject* float_name;
  PyTypeObject* expr;
  PyObject* cell;  // with the defaults
  Py_ssize_t most_cells;
  Slot cell_of, window_of, shift_of;
  Slot node_of, recording_of, born_of;
  Slot memo_of, cells_of, clock_of, is_usual_of, is_tracing_of;
  std::vector<Slot> defaults;
} model;

// `current.recording`, which a run reads at every turn. A run leaves it null again.
thread_local PyObject* threads_recording = nullptr;

nb::object recording_now() { return nb::borrow(threads_recording ? threads_recording : Py_None); }

nb::object make_current() {
  const getter get = [](PyObject*, void*) { return recording_now().release().ptr(); };
  const setter set = [](PyObject*, PyObject* value, void*) {
    Py_XSETREF(threads_recording, value == Py_None ? nullptr : Py_XNewRef(value));
    return 0;
  };
  static PyGetSetDef members[] = {{"recording", get, set, nullptr, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_getset, members}, {}};
  static PyType_Spec spec{"matfuse._core.Current", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
  return nb::steal(PyType_FromSpec(&spec))();
}

// A base class whose `__get__` is the subclass's `_bound`.
nb::object make_binding() {
  const descrgetfunc get = [](PyObject* self, PyObject* instance, PyObject*) {
    return PyObject_CallMethod(self, "_bound", "(O)", instance ? instance : Py_None);
  };
  static PyType_Slot slots[] = {{Py_tp_descr_get, reinterpret_cast<void*>(get)}, {}};
  static PyType_Spec spec{"matfuse._core.Binding", sizeof(PyObject), 0, Py_TPFLAGS_BASETYPE, slots};
  return nb::steal(PyType_FromSpec(&spec));
}

PyObject* by_identity(PyObject* table, PyObject* object) {
  return PyDict_GetItem(table, nb::steal(PyLong_FromVoidPtr(object)).ptr());
}

// The node of all of a cell, or of a Python number. Null if that takes more thought.
nb::object node_for(PyObject* value, PyObject* recording) {
  if (Py_IS_TYPE(value, model.expr)) {
    PyObject* const cell = model.cell_of(value);
    const bool is_plain =
        model.window_of(value) == Py_None && model.recording_of(cell) == recording;
    return is_plain ? nb::borrow(model.node_of(cell)) : nb::object();
  }
  const bool is_float = PyFloat_CheckExact(value);
  if (!is_float && !PyLong_CheckExact(value)) return {};
  PyObject* const literal = by_identity(model.memo_of(recording), value);
  if (literal || !is_float) return nb::borrow(literal);
  return call_method(recording, model.float_name, nb::handle(value));
}

nb::object new_expr(PyObject* node, PyObject* recording) {
  PyTypeObject* const type = Py_TYPE(model.cell);
  nb::object cell = nb::steal(type->tp_alloc(type, 0));
  nb::object expr = nb::steal(model.expr->tp_alloc(model.expr, 0));
  if (!cell.is_valid() || !expr.is_valid()) throw nb::python_error();
  for (const Slot slot : model.defaults) slot(cell.ptr()) = Py_NewRef(slot(model.cell));
  model.node_of(cell.ptr()) = Py_NewRef(node);
  model.recording_of(cell.ptr()) = Py_NewRef(recording);
  model.born_of(cell.ptr()) = Py_NewRef(model.clock_of(recording));
  nb::borrow<nb::list>(model.cells_of(recording)).append(nb::weakref(cell));
  model.window_of(expr.ptr()) = Py_NewRef(Py_None);
  model.shift_of(expr.ptr()) = Py_NewRef(Py_None);
  model.cell_of(expr.ptr()) = cell.release().ptr();
  return expr;
}

// `head` starts the key under which `build` has kept the operation's node.
nb::object repeated(PyObject* head, PyObject* const* operands, Py_ssize_t count) {
  if (!Py_IS_TYPE(operands[0], model.expr) && !Py_IS_TYPE(operands[count - 1], model.expr))
    return {};
  const nb::object owner = recording_now();
  PyObject* const recording = owner.ptr();
  if (owner.is_none() || model.is_usual_of(recording) != Py_True ||
      PyList_GET_SIZE(model.cells_of(recording)) > model.most_cells) {
    return {};
  }
  const Py_ssize_t length = PyTuple_GET_SIZE(head);
  const nb::object key = nb::steal(PyTuple_New(length + count));
  for (Py_ssize_t i = 0; i < length + count; ++i) {
    nb::object item = i < length ? nb::borrow(PyTuple_GET_ITEM(head, i))
                                 : node_for(operands[i - length], recording);
    if (!item.is_valid()) return {};
    PyTuple_SET_ITEM(key.ptr(), i, item.release().ptr());
  }
  PyObject* const node = PyDict_GetItem(model.memo_of(recording), key.ptr());
  return node ? new_expr(node, recording) : nb::object();
}

nb::object if_plain(PyObject* types, PyObject* const* values, Py_ssize_t /*count*/) {
  PyObject* const value = values[0];
  const bool is_plain =
      Py_IS_TYPE(value, model.expr)
          ? model.is_tracing_of(model.recording_of(model.cell_of(value))) == Py_True
          : PySet_Contains(types, reinterpret_cast<PyObject*>(Py_TYPE(value))) == 1;
  return is_plain ? nb::borrow(value) : nb::object();
}

nb::object of_module(PyObject* modules, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 2 || !PyModule_CheckExact(arguments[0]) ||
      PySet_Contains(modules, arguments[0]) != 1) {
    return {};
  }
  return nb::getattr(arguments[0], arguments[1]);
}

nb::object listed(PyObject* table, PyObject* const* functions, Py_ssize_t /*count*/) {
  if (recording_now().is_none()) return nb::borrow(functions[0]);
  return nb::borrow(by_identity(table, functions[0]));
}

// A function that tries `shortcut`, with `data`, on a call of one or two positional arguments.
template <auto shortcut>
nb::object with_shortcut(nb::handle data, nb::handle otherwise) {
  const auto call = [](PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                       PyObject* keywords) -> PyObject* {
    try {
      const bool is_simple = !keywords && (count == 1 || count == 2);
      nb::object result =
          is_simple ? shortcut(PyTuple_GET_ITEM(self, 0), arguments, count) : nb::object();
      if (result.is_valid()) return result.release().ptr();
    } catch (nb::python_error& error) {
      error.restore();
      return nullptr;
    }
    return PyObject_Vectorcall(PyTuple_GET_ITEM(self, 1), arguments, count, keywords);
  };
  static PyMethodDef definition{"traced",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+call)),
                                METH_FASTCALL | METH_KEYWORDS, nullptr};
  return nb::steal(PyCFunction_New(&definition, nb::make_tuple(data, otherwise).ptr()));
}

// What weak references still refer to, each once and in order. Most are dead by now.
nb::object alive(const nb::list& references) {
  const nb::dict found;
  for (const nb::handle reference : references) {
    const nb::object object = nb::steal(PyObject_CallNoArgs(reference.ptr()));
    if (!object.is_valid()) throw nb::python_error();
    if (!object.is_none()) found[object] = nb::none();
  }
  return found.keys();
}

}  // namespace

void bind_shortcuts(nb::module_& module) {
  module.def("alive", &alive);
  module.def("set_model", [](nb::handle expr, nb::handle blank, Py_ssize_t most_cells) {
    const nb::handle cell = blank.type();
    const nb::handle recording = blank.attr("recording").type();
    model = {PyUnicode_InternFromString("float_node"),
             reinterpret_cast<PyTypeObject*>(expr.inc_ref().ptr()),
             blank.inc_ref().ptr(),
             most_cells,
             {expr, "_cell"},
             {expr, "_window"},
             {expr, "_shift"},
             {cell, "node"},
             {cell, "recording"},
             {cell, "born"},
             {recording, "memo"},
             {recording, "cells"},
             {recording, "clock"},
             {recording, "is_usual"},
             {recording, "is_tracing"}};
    const auto fields = nb::cast<std::vector<std::string>>(cell.attr("__match_args__"));
    for (const std::string& name : fields) {
      if (name == "node" || name == "recording" || name == "born") continue;
      model.defaults.emplace_back(cell, name.c_str());
    }
  });
  module.attr("Binding") = make_binding();
  module.attr("current") = make_current();
  module.def("new_expr", [](nb::handle recording) { return new_expr(Py_None, recording.ptr()); });
  module.def("repeating", &with_shortcut<repeated>);
  module.def("passing", &with_shortcut<if_plain>);
  module.def("reading", &with_shortcut<of_module>);
  module.def("looking_up", &with_shortcut<listed>);
  module.def("as_method",
             [](nb::handle function) { return nb::steal(PyInstanceMethod_New(function.ptr())); });
}

}  // namespace matfuse::python
