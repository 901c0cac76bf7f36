// The classes of _values/, as the shortcuts see them. A function that runs again spends its time on
// a few common cases. Each shortcut knows one, and leaves all others to Python.
#pragma once

#include <span>
#include <vector>

#include "gil.hpp"

namespace matfuse::python {

// One of a class's `__slots__`.
class Slot {
 public:
  Slot(nb::handle type, const char* name);

  nb::handle operator()(nb::handle object) const { return place(object); }
  bool is_true(nb::handle object) const { return place(object) == Py_True; }
  bool is_none(nb::handle object) const { return place(object) == Py_None; }
  void set(nb::handle object, nb::handle value) const {
    Py_XSETREF(place(object), Py_NewRef(value.ptr()));
  }
  bool operator==(const Slot&) const = default;

 private:
  PyObject*& place(nb::handle object) const {
    return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object.ptr()) + offset_);
  }

  Py_ssize_t offset_;
};

// A class with slots, and an instance of it that has their defaults.
class Class {
 public:
  explicit Class(nb::handle blank);

  bool has(nb::handle object) const { return object.type().is(blank_.type()); }
  nb::object make() const;

  // Whether all slots but these have their defaults.
  bool is_blank(nb::handle object, std::initializer_list<Slot> but) const;

 protected:
  Slot slot(const char* name) const { return {blank_.type(), name}; }

 private:
  nb::handle blank_;
  std::vector<Slot> slots_;
  std::vector<Slot> containers_;  // of which each instance has an empty one of its own
};

struct ExprClass : Class {
  using Class::Class;
  Slot cell = slot("_cell"), window = slot("_window"), shift = slot("_shift");
};

struct CellClass : Class {
  using Class::Class;
  Slot node = slot("node"), recording = slot("recording"), born = slot("born");
  Slot array = slot("array"), slot_number = slot("slot"), spec = slot("spec");
  Slot dialect = slot("dialect"), strides = slot("strides"), whole = slot("whole");
  Slot parameter = slot("parameter"), out = slot("out");
  Slot is_dirty = slot("is_dirty"), is_weak = slot("is_weak"), is_shared = slot("is_shared");
  Slot is_volatile = slot("is_volatile"), is_argument = slot("is_argument");
  Slot is_in_doubt = slot("is_in_doubt");
};

struct RecordingClass : Class {
  using Class::Class;
  Slot programs = slot("programs"), options = slot("options"), thread = slot("thread");
  Slot scope = slot("scope"), memo = slot("memo"), epoch = slot("epoch"), clock = slot("clock");
  Slot dialect = slot("dialect"), device = slot("device"), has_home = slot("has_home");
  Slot cells = slot("cells"), arrays = slot("arrays"), pinned = slot("pinned");
  Slot lifted = slot("lifted"), shared = slot("shared"), memory = slot("_memory");
  Slot computed = slot("computed"), roots = slot("roots"), literals = slot("literals");
  Slot floats = slot("floats"), float_nodes = slot("_float_nodes");
  Slot watch = slot("watch"), trials = slot("trials"), tapes = slot("tapes");
  Slot ledger = slot("ledger"), misgivings = slot("misgivings");
  Slot is_usual = slot("is_usual"), is_tracing = slot("is_tracing");
  Slot is_building = slot("is_building"), has_unseen_generator = slot("has_unseen_generator");
};

// Like the classes, it lasts as long as Python does.
struct Model {
  ExprClass expr;
  CellClass cell;
  RecordingClass recording;
  nb::handle input, scalar;  // the functions by which `build` knows such nodes
  nb::handle kind_of;
  Py_ssize_t most_cells;
};

extern const Model* model;

// `current.recording`, or None.
nb::object recording_now();

// A stand-in for all of a new cell.
nb::object new_expr(nb::handle node, nb::handle recording);

// What weak references still refer to, each once and in order.
std::vector<nb::object> alive(nb::handle references);

inline nb::object identity_of(nb::handle object) {
  return nb::steal(PyLong_FromVoidPtr(object.ptr()));
}

// Null if the dict lacks it.
inline nb::handle item_of(nb::handle dict, nb::handle key) {
  return PyDict_GetItem(dict.ptr(), key.ptr());
}

inline void put(nb::handle dict, nb::handle key, nb::handle value) {
  if (PyDict_SetItem(dict.ptr(), key.ptr(), value.ptr()) != 0) throw nb::python_error();
}

inline void append(nb::handle list, nb::handle item) {
  if (PyList_Append(list.ptr(), item.ptr()) != 0) throw nb::python_error();
}

inline bool contains(nb::handle set, nb::handle item) {
  return PySet_Contains(set.ptr(), item.ptr()) == 1;
}

inline nb::handle part(nb::handle tuple, int index) { return PyTuple_GET_ITEM(tuple.ptr(), index); }

inline Py_ssize_t length_of(nb::handle list) { return PyList_GET_SIZE(list.ptr()); }

// Null in place of a TypeError, which Python will meet again and know what to do with.
template <class Work>
auto unless_refused(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return {};
}

// A call that a shortcut may answer.
struct Invocation {
  nb::handle data, otherwise;            // the shortcut's own
  std::span<PyObject* const> arguments;  // the positional ones, which the others follow
  PyObject* keywords;                    // the names of those others, or null

  nb::object in_python() const;
};

// A function that tries `shortcut`, and calls `otherwise` if that gives null. It has the name of
// `otherwise`, and lasts as long as Python does.
template <nb::object (*shortcut)(const Invocation&)>
nb::object with_shortcut(nb::handle data, nb::handle otherwise) {
  const auto call = [](PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                       PyObject* keywords) -> PyObject* {
    PyObject* const python = PyTuple_GET_ITEM(self, 1);
    try {
      const std::span given(arguments, static_cast<std::size_t>(count));
      nb::object result = shortcut({PyTuple_GET_ITEM(self, 0), python, given, keywords});
      if (result.is_valid()) return result.release().ptr();
    } catch (nb::python_error& error) {
      error.restore();
      return nullptr;
    }
    return PyObject_Vectorcall(python, arguments, count, keywords);
  };
  auto* const definition =
      new PyMethodDef{PyUnicode_AsUTF8(nb::getattr(otherwise, "__name__").release().ptr()),
                      reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+call)),
                      METH_FASTCALL | METH_KEYWORDS, nullptr};
  return nb::steal(PyCFunction_New(definition, nb::make_tuple(data, otherwise).ptr()));
}

// The stand-in for a row-major array that is new to the run. Null if that takes more thought.
nb::object lifted(nb::handle array, nb::handle dialect, nb::handle recording);

// The node of a cell. Null if to load it would take a copy, or could end the graph.
nb::object loaded(nb::handle cell, nb::handle recording);

void bind_hooks(nb::module_& module);
void bind_repeats(nb::module_& module);
void bind_runs(nb::module_& module);

}  // namespace matfuse::python
