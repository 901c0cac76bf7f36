// An operation that an earlier run has done to the same nodes has the same outcome again.
#include <bit>
#include <cmath>
#include <cstdint>

#include "shortcuts/model.hpp"

namespace matfuse::python {
namespace {

// As `Recording.float_node`, for one that the code does not spell out.
nb::object scalar_node(nb::handle number, nb::handle identity, nb::handle recording) {
  static const nb::handle float_node = interned("float_node");
  const RecordingClass& of = model->recording;
  const nb::handle floats = of.floats(recording);
  const nb::handle node = item_of(
      of.memo(recording), nb::make_tuple(model->scalar, of.scope(recording), length_of(floats)));
  if (!node || !std::isfinite(PyFloat_AS_DOUBLE(number.ptr()))) {
    return call_method(recording, float_node, number);
  }
  put(of.float_nodes(recording), identity, node);
  append(floats, number);
  return nb::borrow(node);
}

// All that the outcome of a call depends on. Each `add` says whether it could be told.
class Key {
 public:
  Key(const Invocation& call, nb::handle recording) : recording_(recording) {
    push(call.otherwise);
    push(call.keywords ? call.keywords : Py_None);
    push(of_.dialect(recording));
    push(of_.is_building(recording));
  }

  bool add_operand(nb::handle value) {
    if (model->expr.has(value)) return add_stand_in(value);
    if (!PyFloat_Check(value.ptr())) return add_setting(value);
    const nb::object identity = identity_of(value);
    if (const nb::handle node = item_of(of_.float_nodes(recording_), identity)) {
      return push(value.type()) && push(node);
    }
    const auto bits = std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(value.ptr()));
    const bool is_literal = contains(of_.literals(recording_), identity);
    return push(value.type()) &&
           push(is_literal ? nb::int_(bits) : scalar_node(value, identity, recording_));
  }

  // An int that the code does not spell out may become a run-time value, but not in a subscript.
  bool add_setting(nb::handle value, bool is_subscript = false) {
    PyObject* const object = value.ptr();
    if (PyLong_CheckExact(object)) {
      const nb::object identity = identity_of(value);
      const bool is_fixed = is_subscript || (contains(of_.literals(recording_), identity) &&
                                             !item_of(of_.float_nodes(recording_), identity));
      return is_fixed && push(value.type()) && push(value);
    }
    if (PyTuple_CheckExact(object)) {
      bool is_told = push(value.type()) && push(nb::int_(PyTuple_GET_SIZE(object)));
      for (const nb::handle item : nb::borrow<nb::tuple>(value)) {
        is_told = is_told && add_setting(item, is_subscript);
      }
      return is_told;
    }
    if (PySlice_Check(object)) {
      const auto* slice = reinterpret_cast<PySliceObject*>(object);
      return push(value.type()) && add_setting(slice->start, true) &&
             add_setting(slice->stop, true) && add_setting(slice->step, true);
    }
    const bool is_constant = object == Py_None || object == Py_Ellipsis || PyBool_Check(object) ||
                             PyUnicode_CheckExact(object);
    return is_constant && push(value);
  }

  bool has_stand_in() const { return first_cell_.is_valid(); }

  nb::object tuple() {
    nb::object made = nb::steal(PyTuple_New(size_));
    if (!made) throw nb::python_error();
    for (int i = 0; i < size_; ++i) PyTuple_SET_ITEM(made.ptr(), i, items_[i].release().ptr());
    return made;
  }

 private:
  bool add_stand_in(nb::handle value) {
    const nb::handle cell = model->expr.cell(value);
    const bool is_plain = model->expr.shift.is_none(value) &&
                          model->cell.recording(cell).is(recording_) &&
                          !model->cell.is_volatile.is_true(cell);
    if (!is_plain) return false;
    push(cell.is(first_cell_) ? Py_True : Py_False);
    if (!first_cell_) first_cell_ = cell;
    const nb::object node = loaded(cell, recording_);
    return node && push(node) && push(model->expr.window(value)) &&
           push(model->cell.dialect(cell)) && push(model->cell.strides(cell));
  }

  bool push(nb::handle item) {
    if (size_ == std::ssize(items_)) return false;
    items_[size_++] = nb::borrow(item);
    return true;
  }

  const RecordingClass& of_ = model->recording;
  nb::handle recording_;
  std::array<nb::object, 40> items_;
  int size_ = 0;
  nb::handle first_cell_;
};

// It changes with anything that an operation does to the run, besides giving its result.
auto state_of(nb::handle recording) {
  const RecordingClass& of = model->recording;
  return std::array{length_of(of.arrays(recording)), length_of(of.floats(recording)),
                    nb::cast<Py_ssize_t>(of.epoch(recording)),
                    nb::cast<Py_ssize_t>(of.misgivings(recording))};
}

// What a call has done, in the form that `redo` takes: the node of a plain new value, or the window
// of a view of `first`, or in a list the new node of its cell and whether it is the result.
// Null for anything else.
nb::object outcome_of(nb::handle result, nb::handle first, bool writes) {
  const ExprClass& expr = model->expr;
  const CellClass& of = model->cell;
  const nb::handle own = expr.has(first) ? expr.cell(first) : nb::handle();
  if (writes && (result.is_none() || result.is(first))) {
    if (!own || !of.is_dirty.is_true(own)) return {};
    return nb::list(nb::make_tuple(of.node(own), result.is(first)));
  }
  if (!expr.has(result) || Py_REFCNT(result.ptr()) > 1 || !expr.shift.is_none(result)) return {};
  const nb::handle cell = expr.cell(result);
  if (!expr.window.is_none(result)) {
    return cell.is(own) ? nb::borrow(expr.window(result)) : nb::object();
  }
  const bool is_new =
      Py_REFCNT(cell.ptr()) == 1 && of.is_blank(cell, {of.node, of.recording, of.born});
  return is_new ? nb::borrow(of.node(cell)) : nb::object();
}

nb::object redo(nb::handle outcome, nb::handle first, nb::handle recording) {
  static const nb::handle write_again = interned("_write_again");
  if (PyList_CheckExact(outcome.ptr())) {
    return unless_refused([&] {
      call_method(first, write_again, nb::handle(PyList_GET_ITEM(outcome.ptr(), 0)));
      return nb::borrow(PyList_GET_ITEM(outcome.ptr(), 1) == Py_True ? first : Py_None);
    });
  }
  if (!PyTuple_Check(outcome.ptr())) return new_expr(outcome, recording);
  nb::object view = model->expr.make();
  model->expr.cell.set(view, model->expr.cell(first));
  model->expr.window.set(view, outcome);
  return view;
}

// The data has a letter for each of the first arguments: `o` for an operand, `w` for one that is
// written to, or `s` for a subscript. The others are settings.
nb::object repeated(const Invocation& call) {
  const RecordingClass& of = model->recording;
  const nb::object recording = recording_now();
  if (recording.is_none() || !of.is_usual.is_true(recording) || call.arguments.empty() ||
      length_of(of.cells(recording)) > model->most_cells) {
    return {};
  }
  const auto roles = nb::cast<std::string_view>(call.data).substr(0, call.arguments.size());
  const std::size_t named = call.keywords ? PyTuple_GET_SIZE(call.keywords) : 0;
  const std::span values(call.arguments.data(), call.arguments.size() + named);
  Key key(call, recording);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const char role = i < roles.size() ? roles[i] : ' ';
    const bool is_operand = role == 'o' || role == 'w';
    if (!(is_operand ? key.add_operand(values[i]) : key.add_setting(values[i], role == 's'))) {
      return {};
    }
  }
  if (!key.has_stand_in()) return {};

  const nb::object name = key.tuple();
  if (const nb::object outcome = nb::borrow(item_of(of.memo(recording), name))) {
    return redo(outcome, values[0], recording);
  }
  const auto before = state_of(recording);
  nb::object result = call.in_python();
  const nb::object outcome = outcome_of(result, values[0], roles[0] == 'w');
  if (outcome && state_of(recording) == before) put(of.memo(recording), name, outcome);
  return result;
}

}  // namespace

void bind_repeats(nb::module_& module) { module.def("repeating", &with_shortcut<repeated>); }

}  // namespace matfuse::python
