// How a usual run starts and ends: the shortcuts of _run.py, lifting.py and recording.py.
#include <algorithm>

#include "call.hpp"
#include "shortcuts/model.hpp"

namespace matfuse::python {
namespace {

bool is_host(nb::handle device) { return PyLong_AsLong(device.ptr()) == Device::cpu().ordinal; }

nb::object new_recording(nb::handle programs, nb::handle options) {
  static const nb::handle scope = interned("scope"), memo = interned("memo");
  const RecordingClass& of = model->recording;
  nb::object recording = of.make();
  of.programs.set(recording, programs);
  of.options.set(recording, options);
  of.thread.set(recording, nb::int_(PyThread_get_thread_ident()));
  of.scope.set(recording, nb::getattr(programs, scope));
  of.memo.set(recording, call_method(programs, memo));
  return recording;
}

// The data is the dialect of each type of array. What is no number goes to Python otherwise.
nb::object lifted_arguments(const Invocation& call) {
  const nb::handle recording = call.arguments[0];
  nb::object given = nb::list();
  for (const nb::handle value : nb::borrow<nb::tuple>(call.arguments[1])) {
    const nb::handle dialect = item_of(call.data, value.type());
    nb::object stand_in = dialect ? lifted(value, dialect, recording) : nb::object();
    if (stand_in) {
      model->cell.is_argument.set(model->expr.cell(stand_in), Py_True);
      loaded(model->expr.cell(stand_in), recording);
    } else if (PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr())) {
      stand_in = nb::borrow(value);
    } else {
      stand_in = call_python(call.otherwise, recording, value, nb::handle(call.arguments[2]));
    }
    append(given, stand_in);
  }
  return given;
}

// Whether it is all of an array of this run, or has no part in the run.
bool is_whole(nb::handle value, nb::handle recording) {
  if (!model->expr.has(value)) {
    return value.is_none() || PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr());
  }
  return model->expr.window.is_none(value) &&
         model->cell.recording(model->expr.cell(value)).is(recording);
}

nb::object real(nb::handle value) {
  return nb::borrow(model->expr.has(value) ? model->cell.array(model->expr.cell(value)) : value);
}

template <class Function, class Items>
nb::tuple tuple_of(const Items& items, const Function& function) {
  auto made = nb::steal<nb::tuple>(PyTuple_New(std::ssize(items)));
  Py_ssize_t index = 0;
  for (const nb::handle item : items) {
    PyTuple_SET_ITEM(made.ptr(), index++, nb::handle(function(item)).inc_ref().ptr());
  }
  return made;
}

// As `Recording.compute`. False if a framework tracks one of the arrays.
bool compute(nb::handle recording, const std::vector<nb::object>& dirty) {
  static const nb::handle find = interned("find"), library = interned("library");
  const RecordingClass& of = model->recording;
  const CellClass& cells = model->cell;
  const nb::handle device = of.device(recording), floats = of.floats(recording);
  const nb::object inputs = unless_refused(
      [&] { return nb::cast(Call(model->kind_of, nb::tuple(of.arrays(recording)), nb::dict())); });
  if (!inputs) return false;
  const nb::object planned = call_method(
      of.programs(recording), find, tuple_of(dirty, cells.node), tuple_of(dirty, cells.slot_number),
      inputs, nb::int_(length_of(floats)), device, of.options(recording));
  const nb::handle program = part(planned, 0), layouts = part(planned, 1);
  const nb::handle types = part(planned, 2), overwrites = part(planned, 3);

  Py_ssize_t number = 0;
  const nb::tuple places = tuple_of(dirty, [&](nb::handle cell) -> nb::handle {
    const bool is_kept = PyLong_AsLong(PyList_GET_ITEM(overwrites.ptr(), number)) >= 0;
    const nb::handle layout = PyList_GET_ITEM(layouts.ptr(), number++);
    return is_kept || cells.is_shared.is_true(cell) ? cells.array(cell) : layout;
  });
  const nb::tuple results = nb::cast<Call&>(inputs).run(
      nb::cast<const Program&>(program), nb::cast<std::vector<double>>(floats), places,
      nb::getattr(of.dialect(recording), library), nb::cast<int>(device));

  for (int i = 0; i < std::ssize(dirty); ++i) {
    const nb::handle cell = dirty[i], type = PyList_GET_ITEM(types.ptr(), i);
    cells.spec.set(cell, part(type, 0));
    cells.is_weak.set(cell, part(type, 1));
    cells.is_dirty.set(cell, Py_False);
    if (cells.array(cell).is(part(results, i))) continue;
    cells.array.set(cell, part(results, i));
    cells.strides.set(cell, Py_None);
  }
  return true;
}

// The last flush, and the real form of `result`. NotImplemented, with nothing done, if that takes
// more thought.
nb::object finish(nb::handle recording, nb::handle result) {
  const RecordingClass& of = model->recording;
  const CellClass& cells = model->cell;
  const bool is_tuple = PyTuple_CheckExact(result.ptr());
  bool is_usual = of.is_usual.is_true(recording) && of.watch.is_none(recording) &&
                  of.tapes.is_none(recording) && of.ledger.is_none(recording);
  const nb::tuple values = is_tuple ? nb::borrow<nb::tuple>(result) : nb::make_tuple(result);
  bool has_stand_in = false;
  for (const nb::handle value : values) {
    is_usual = is_usual && is_whole(value, recording);
    has_stand_in |= model->expr.has(value);
  }
  const std::vector<nb::object> all = alive(of.cells(recording));
  std::vector<nb::object> dirty;
  for (const nb::object& cell : all) {
    if (!cells.is_dirty.is_true(cell)) continue;
    dirty.push_back(cell);
    is_usual = is_usual && cells.out.is_none(cell) &&
               (cells.dialect.is_none(cell) || cells.dialect(cell).is(of.dialect(recording)));
  }
  if (!is_usual || dirty.empty() || !compute(recording, dirty)) return nb::not_implemented();

  for (const nb::object& cell : all) {
    cells.node.set(cell, Py_None);
    cells.slot_number.set(cell, nb::int_(-1));
    put(of.computed(recording), identity_of(cell), nb::weakref(cell));
  }
  of.epoch.set(recording, of.epoch(recording) + nb::int_(1));
  nb::borrow<nb::list>(of.pinned(recording)).clear();
  nb::borrow<nb::dict>(of.shared(recording)).clear();
  return is_tuple && has_stand_in ? tuple_of(values, real) : real(result);
}

}  // namespace

// As `lifting.lift`.
nb::object lifted(nb::handle array, nb::handle dialect, nb::handle recording) {
  static const nb::handle describe = interned("describe");
  const RecordingClass& of = model->recording;
  const CellClass& cells = model->cell;
  const nb::object identity = identity_of(array);
  if (!of.is_usual.is_true(recording) || !of.watch.is_none(recording) ||
      item_of(of.lifted(recording), identity)) {
    return {};
  }
  const nb::object description =
      unless_refused([&] { return call_method(dialect, describe, array); });
  if (!description) return {};
  const nb::handle spec = part(description, 0), device = part(description, 2);
  if (nb::len(part(spec, 0)) > kMaxRank || nb::len(part(description, 1)) > 0) return {};
  if (!of.has_home.is_true(recording)) {
    of.dialect.set(recording, dialect);
    of.device.set(recording, device);
    of.has_home.set(recording, Py_True);
  } else if (!device.equal(of.device(recording))) {
    return {};
  }

  nb::object whole = new_expr(Py_None, recording);
  const nb::handle cell = model->expr.cell(whole);
  cells.array.set(cell, array);
  cells.spec.set(cell, spec);
  cells.dialect.set(cell, dialect);
  cells.born.set(cell, nb::int_(0));
  cells.is_dirty.set(cell, Py_False);
  cells.is_shared.set(cell, Py_True);
  cells.whole.set(cell, nb::weakref(whole));
  put(of.lifted(recording), identity, nb::weakref(cell));
  append(of.pinned(recording), whole);
  return whole;
}

// As `Recording.load`.
nb::object loaded(nb::handle cell, nb::handle recording) {
  static const nb::handle load = interned("load");
  const RecordingClass& of = model->recording;
  const CellClass& cells = model->cell;
  if (!cells.node.is_none(cell)) return nb::borrow(cells.node(cell));
  if (!cells.parameter.is_none(cell) || cells.is_volatile.is_true(cell) ||
      !of.memory.is_none(recording)) {
    return {};
  }
  const nb::int_ slot(length_of(of.arrays(recording)));
  const nb::handle node = item_of(
      of.memo(recording), nb::make_tuple(model->input, of.scope(recording), slot, cells.spec(cell),
                                         cells.is_weak(cell), of.dialect(recording)));
  const bool may_be_known = !cells.is_argument.is_true(cell) && is_host(of.device(recording));
  if (!node || !cells.is_shared.is_true(cell) || cells.is_in_doubt.is_true(cell) || may_be_known) {
    return call_method(recording, load, cell);
  }
  const nb::handle shared = of.shared(recording);
  if (!item_of(shared, cell)) put(shared, cell, nb::int_(PyDict_GET_SIZE(shared.ptr())));
  cells.slot_number.set(cell, slot);
  cells.node.set(cell, node);
  append(of.arrays(recording), cells.array(cell));
  append(of.cells(recording), nb::weakref(cell));
  return nb::borrow(node);
}

void bind_runs(nb::module_& module) {
  module.def("new_recording", &new_recording);
  module.def("lifting_each", &with_shortcut<lifted_arguments>);
  module.def("finish", &finish, nb::arg(), nb::arg().none());
}

}  // namespace matfuse::python
