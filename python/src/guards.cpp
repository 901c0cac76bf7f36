#include "base/hash.hpp"
#include "call.hpp"

namespace matfuse::python {
namespace {

bool has_items(PyObject* list, PyObject* items) {
  const Py_ssize_t size = PyTuple_GET_SIZE(items);
  if (PyList_GET_SIZE(list) != size) return false;
  for (Py_ssize_t i = 0; i < size; ++i) {
    if (PyList_GET_ITEM(list, i) != PyTuple_GET_ITEM(items, i)) return false;
  }
  return true;
}

// `items` has each key, followed by its value.
bool has_entries(PyObject* dict, PyObject* items) {
  if (2 * PyDict_GET_SIZE(dict) != PyTuple_GET_SIZE(items)) return false;
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t position = 0, i = 0; PyDict_Next(dict, &position, &key, &value); i += 2) {
    if (key != PyTuple_GET_ITEM(items, i) || value != PyTuple_GET_ITEM(items, i + 1)) return false;
  }
  return true;
}

// NotImplemented stands for a name that is not bound.
bool holds(PyObject* place, PyObject* key, PyObject* value) {
  const auto is_value = [&](PyObject* found) {
    return (found ? found : Py_NotImplemented) == value;
  };
  if (PyCell_Check(place)) return is_value(PyCell_GET(place));
  if (key == Py_None) {
    if (PyType_Check(place)) place = reinterpret_cast<PyTypeObject*>(place)->tp_dict;
    return PyList_Check(place) ? has_items(place, value) : has_entries(place, value);
  }
  if (PyDict_Check(place)) return is_value(PyDict_GetItem(place, key));

  // Any other place is a weak reference to an object, whose attribute this is.
  const nb::object owner = nb::steal(PyObject_CallNoArgs(place));
  if (owner.is_none()) return false;
  const nb::object found = nb::steal(PyObject_GenericGetAttr(owner.ptr(), key));
  if (!found.is_valid()) PyErr_Clear();
  return is_value(found.ptr());
}

}  // namespace

bool all_hold(const nb::list& guards) {
  for (const nb::handle guard : guards) {
    PyObject* const parts = guard.ptr();
    if (!holds(PyTuple_GET_ITEM(parts, 0), PyTuple_GET_ITEM(parts, 1),
               PyTuple_GET_ITEM(parts, 2))) {
      return false;
    }
  }
  return true;
}

std::uint64_t outline_of(const nb::type_object& kind) {
  std::uint64_t outline = 0;
  const auto add = [&](const void* part) {
    outline = mix(outline, reinterpret_cast<std::uintptr_t>(part));
  };
  PyObject* const bases = reinterpret_cast<PyTypeObject*>(kind.ptr())->tp_mro;
  for (const nb::handle item : nb::borrow<nb::tuple>(bases)) {
    auto* const base = reinterpret_cast<PyTypeObject*>(item.ptr());
    add(base);
    if (PyType_HasFeature(base, Py_TPFLAGS_IMMUTABLETYPE)) continue;
    PyObject *name = nullptr, *member = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(base->tp_dict, &position, &name, &member);) {
      add(name);
      add(Py_TYPE(member));
      if (Py_TYPE(member)->tp_descr_get) add(member);
    }
  }
  return outline;
}

}  // namespace matfuse::python
