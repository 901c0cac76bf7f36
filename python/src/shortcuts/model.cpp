#include "shortcuts/model.hpp"
// After Python.h.
#include <structmember.h>

#include <algorithm>
#include <unordered_set>

namespace matfuse::python {
namespace {

// A run leaves it null again.
thread_local PyObject* threads_recording = nullptr;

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

nb::object checked(PyObject* made) {
  if (!made) throw nb::python_error();
  return nb::steal(made);
}

nb::object empty_like(nb::handle container) {
  if (PyList_CheckExact(container.ptr())) return checked(PyList_New(0));
  return checked(PyDict_CheckExact(container.ptr()) ? PyDict_New() : PySet_New(nullptr));
}

}  // namespace

const Model* model = nullptr;

Slot::Slot(nb::handle type, const char* name)
    : offset_(reinterpret_cast<PyMemberDescrObject*>(type.attr(name).ptr())->d_member->offset) {}

Class::Class(nb::handle blank) : blank_(blank.inc_ref()) {
  for (const std::string& name :
       nb::cast<std::vector<std::string>>(checked(PyObject_Dir(blank.type().ptr())))) {
    const nb::object member = nb::getattr(blank.type(), name.c_str(), nb::none());
    if (!Py_IS_TYPE(member.ptr(), &PyMemberDescr_Type)) continue;
    PyObject* const value = slot(name.c_str())(blank).ptr();
    const bool is_container =
        PyList_CheckExact(value) || PyDict_CheckExact(value) || PySet_CheckExact(value);
    (is_container ? containers_ : slots_).push_back(slot(name.c_str()));
  }
}

nb::object Class::make() const {
  PyTypeObject* const type = Py_TYPE(blank_.ptr());
  nb::object made = checked(type->tp_alloc(type, 0));
  for (const Slot slot : slots_) slot.set(made, slot(blank_));
  for (const Slot slot : containers_) slot.set(made, empty_like(slot(blank_)));
  return made;
}

bool Class::is_blank(nb::handle object, std::initializer_list<Slot> but) const {
  return std::ranges::all_of(slots_, [&](Slot slot) {
    return slot(object).is(slot(blank_)) || std::ranges::count(but, slot) > 0;
  });
}

nb::object recording_now() { return nb::borrow(threads_recording ? threads_recording : Py_None); }

nb::object new_expr(nb::handle node, nb::handle recording) {
  const nb::object cell = model->cell.make();
  model->cell.node.set(cell, node);
  model->cell.recording.set(cell, recording);
  model->cell.born.set(cell, model->recording.clock(recording));
  append(model->recording.cells(recording), nb::weakref(cell));
  nb::object expr = model->expr.make();
  model->expr.cell.set(expr, cell);
  return expr;
}

std::vector<nb::object> alive(nb::handle references) {
  constexpr std::size_t kSearched = 16;  // most runs have too few to repay a table
  std::vector<nb::object> found;
  std::unordered_set<PyObject*> later;
  for (const nb::handle reference : nb::borrow<nb::list>(references)) {
    nb::object object = checked(PyObject_CallNoArgs(reference.ptr()));
    const std::span first(found.data(), std::min(found.size(), kSearched));
    const auto is_it = [&](const nb::object& other) { return other.is(object); };
    if (object.is_none() || std::ranges::any_of(first, is_it)) continue;
    if (first.size() < kSearched || later.insert(object.ptr()).second) found.push_back(object);
  }
  return found;
}

nb::object Invocation::in_python() const {
  return checked(despite_exit([&] {
    return PyObject_Vectorcall(otherwise.ptr(), arguments.data(), arguments.size(), keywords);
  }));
}

void bind_shortcuts(nb::module_& module) {
  module.def("set_model",
             [](nb::handle expr, nb::handle cell, nb::handle recording, nb::handle input,
                nb::handle scalar, nb::handle kind_of, Py_ssize_t most_cells) {
               model = new Model{ExprClass(expr), CellClass(cell),  RecordingClass(recording),
                                 input.inc_ref(), scalar.inc_ref(), kind_of.inc_ref(),
                                 most_cells};
             });
  module.attr("current") = make_current();
  module.def("alive", &alive);
  module.def("new_expr", [](nb::handle recording) { return new_expr(Py_None, recording); });
  bind_hooks(module);
  bind_repeats(module);
  bind_runs(module);
}

}  // namespace matfuse::python
