#include "call.hpp"

#include <exception>
#include <utility>

#include "base/check.hpp"
#include "base/shape.hpp"
#include "dlpack.hpp"
#include "matfuse/system.hpp"
#include "runtime/executable.hpp"

namespace matfuse::python {
namespace {

constexpr int kMaxNesting = 100;

alignas(16) constexpr char kNoElements = 0;

bool stands_for_float(nb::handle library) {
  return library.ptr() == reinterpret_cast<PyObject*>(&PyFloat_Type);
}

// The members of a `Library`. Interned once, since a warm call has only a few microseconds.
struct Names {
  nb::handle read = PyUnicode_InternFromString("read");
  nb::handle write = PyUnicode_InternFromString("write");
  nb::handle empty = PyUnicode_InternFromString("empty");
  nb::handle stream = PyUnicode_InternFromString("stream");
};

const Names& names() {
  static const Names interned;
  return interned;
}

// While this thread is inside Program::run: where to keep what a signal handler raises.
thread_local std::exception_ptr* raised_by_handler = nullptr;

bool run_signal_handlers() {
  std::exception_ptr* const raised = raised_by_handler;
  if (!raised) return false;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return false;
  *raised = std::make_exception_ptr(nb::python_error());
  return true;
}

template <class Work>
void without_gil(const Work& work) {
  std::exception_ptr raised;
  std::exception_ptr* const outer = std::exchange(raised_by_handler, &raised);
  try {
    const nb::gil_scoped_release released;
    work();
  } catch (...) {
    if (!raised) raised = std::current_exception();
  }
  raised_by_handler = outer;
  if (raised) std::rethrow_exception(raised);
}

}  // namespace

Call::Call(nb::handle library_of, const nb::tuple& args, const nb::dict& kwargs)
    : library_of_(library_of) {
  signature_.reserve(512);
  operands_.reserve(8);
  inputs_.reserve(8);
  add_container(args, 0);
  add_container(kwargs, 0);
  // The planner reads this, so a plan made under another value must not be found.
  if (const char* portable = std::getenv("MATFUSE_PORTABLE")) signature_ += portable;
}

void Call::append(std::span<const i64> numbers) {
  signature_.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
}

void Call::mark(char tag, i64 number) {
  signature_ += tag;
  append({&number, 1});
}

void Call::describe(const ArraySpec& spec) {
  mark('a', static_cast<int>(spec.dtype) + 256 * (spec.alignment + 256 * spec.device.ordinal));
  mark('n', std::ssize(spec.shape));
  append(spec.shape);
  append(spec.strides);
}

nb::object Call::library_for(nb::handle value) const {
  const bool is_like_last = !operands_.empty() && operands_.back().object.type().is(value.type());
  return is_like_last ? operands_.back().library : library_of_(value.type());
}

void Call::add(nb::handle value, int depth) {
  PyObject* const object = value.ptr();
  if (PyFloat_Check(object)) {
    mark('f');
    scalars_.push_back(PyFloat_AS_DOUBLE(object));
    return;
  }
  if (i64 number = 0; PyLong_CheckExact(object) && nb::try_cast(value, number)) {
    mark('i', number);
    return;
  }
  if (PyTuple_Check(object) || PyList_Check(object) || PyDict_Check(object)) {
    add_container(value, depth + 1);
    return;
  }
  nb::object library = library_for(value);
  if (library.is_none()) {
    add_static(value);
  } else if (stands_for_float(library)) {
    mark('F');
    scalars_.push_back(nb::cast<double>(value));
  } else {
    add_input(value, std::move(library));
  }
}

void Call::add_container(nb::handle container, int depth) {
  if (depth > kMaxNesting) {
    fail(ErrorKind::value, "an argument is nested more than {} deep. Does it contain itself?",
         kMaxNesting);
  }
  PyObject* const object = container.ptr();
  const bool is_dict = PyDict_Check(object);
  if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object) && !PyDict_CheckExact(object)) {
    add_static(container.type());
  }
  const auto size = static_cast<i64>(nb::len(container));
  mark(is_dict ? '{' : PyList_Check(object) ? '[' : '(', size);
  if (size == 0) return;
  if (!is_dict) {
    for (const nb::handle item : container) add(item, depth);
    return;
  }
  for (const nb::handle item : container.attr("items")()) {
    add_static(item[0]);
    add(item[1], depth);
  }
}

void Call::add_static(nb::handle value) {
  if (PyObject_Hash(value.ptr()) == -1) {
    PyErr_Clear();
    fail(ErrorKind::type,
         "an argument of type {} is neither an array nor hashable. Pass arrays, numbers and "
         "strings, or tuples, lists and dicts of them.",
         nb::inst_name(value).c_str());
  }
  // With the type, because True == 1 and yet they trace differently.
  mark('o');
  statics_.push_back(nb::borrow(value.type()));
  statics_.push_back(nb::borrow(value));
}

void Call::add_input(nb::handle array, nb::object library) {
  inputs_.push_back(borrow(array, std::move(library), names().read));
  describe(inputs_.back().spec());
}

void Call::add_captured(nb::handle array) { add_input(array, library_for(array)); }

nb::object Call::key() const {
  nb::bytes signature(signature_.data(), signature_.size());
  if (statics_.empty()) return signature;
  return nb::make_tuple(signature, nb::tuple(nb::cast(statics_)));
}

std::vector<ArraySpec> Call::specs() const {
  std::vector<ArraySpec> specs;
  specs.reserve(inputs_.size());
  for (const Array& input : inputs_) specs.push_back(input.spec());
  return specs;
}

Array Call::borrow(nb::handle array, nb::object library, nb::handle method) {
  nb::object capsule = library.attr(method)(array);
  operands_.push_back({nb::borrow(array), std::move(library), capsule});
  if (PyCapsule_CheckExact(capsule.ptr())) return view_of_capsule(capsule);
  // A stand-in, for `explain`. It has no elements, and `run` refuses it.
  const auto& spec = nb::cast<const ArraySpec&>(capsule);
  return Array::view(static_cast<const void*>(&kNoElements), spec.dtype, spec.shape, spec.strides,
                     spec.device);
}

Array Call::borrow_output(nb::handle array) {
  nb::object library = library_for(array);
  if (library.is_none() || stands_for_float(library)) {
    fail(ErrorKind::type, "out: expected an array, but got {}.", nb::inst_name(array).c_str());
  }
  return borrow(array, std::move(library), names().write);
}

// Makes `stream` wait for the arrays of libraries other than `host`, and says if there were any.
bool Call::order_guests(nb::handle host, std::uintptr_t stream) const {
  bool found = false;
  for (const Operand& operand : operands_) {
    if (operand.library.is(host)) continue;
    operand.library.attr("hand_over")(operand.object, stream);
    found = true;
  }
  return found;
}

nb::tuple Call::run(const Program& program, const nb::tuple& results, bool given) {
  // The first array's library gives the results and the stream.
  const nb::object host = operands_.empty()
                              ? library_of_(nb::module_::import_("numpy").attr("ndarray"))
                              : operands_.front().library;
  const Device device = inputs_.empty() ? Device::cpu() : inputs_.front().device();
  for (const Operand& operand : operands_) {
    if (PyCapsule_CheckExact(operand.capsule.ptr())) continue;
    fail(ErrorKind::type, "an ArraySpec has no elements to compute with. Pass it to `explain`.");
  }

  std::vector<Array> outputs;
  outputs.reserve(results.size());
  nb::list arrays;
  for (const nb::handle result : results) {
    const nb::object array =
        given ? nb::borrow(result) : host.attr(names().empty)(result, device.ordinal);
    outputs.push_back(given ? borrow_output(array) : borrow(array, host, names().read));
    arrays.append(array);
  }

  // A library frees memory in the order of its own stream. Where the work is not on that stream,
  // the call holds the arrays until the work ends.
  std::uintptr_t stream = 0;
  bool must_wait = false;
  if (device.is_cuda()) {
    const nb::object current = host.attr(names().stream)(device.ordinal);
    if (!current.is_none()) stream = nb::cast<std::uintptr_t>(current);
    must_wait = order_guests(host, stream) || current.is_none();
  }

  without_gil([&] {
    program.run(inputs_, scalars_, outputs, reinterpret_cast<void*>(stream));
    if (must_wait) runtime::cuda::synchronize(device, reinterpret_cast<void*>(stream));
  });
  return nb::tuple(arrays);
}

void bind_calls(nb::module_& module) {
  set_interrupt_check(run_signal_handlers);

  nb::class_<Call>(module, "Call")
      .def(nb::init<nb::handle, const nb::tuple&, const nb::dict&>())
      .def("add_captured", &Call::add_captured)
      .def("key", &Call::key)
      .def("specs", &Call::specs)
      .def("run", &Call::run);

  // An array that never changes, such as a list of numbers, copied to where a program runs.
  module.def("constant", [](nb::handle capsule, int device) {
    const Array values = view_of_capsule(capsule);
    const nb::gil_scoped_release released;
    return Expr(values.to(Device{device}));
  });
}

}  // namespace matfuse::python
