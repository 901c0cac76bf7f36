#include "call.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/check.hpp"
#include "base/shape.hpp"
#include "cupy.hpp"
#include "dlpack.hpp"
#include "gil.hpp"
#include "runtime/cuda/gpu.hpp"
#include "runtime/executable.hpp"

namespace matfuse::python {
namespace {

constexpr int kMaxNesting = 100;

alignas(16) constexpr char kNoElements = 0;

bool is_type(nb::handle kind, PyTypeObject& type) {
  return kind.ptr() == reinterpret_cast<PyObject*>(&type);
}

bool has_attributes(nb::handle value) { return Py_TYPE(value.ptr())->tp_dictoffset != 0; }

// The members of a `Library`. Interned once, since a warm call has only a few microseconds.
struct Names {
  nb::handle read = interned("read");
  nb::handle write = interned("write");
  nb::handle empty = interned("empty");
  nb::handle stream = interned("stream");
  nb::handle cupy_type = interned("cupy_type");
  nb::handle has_weak_types = interned("has_weak_types");
  nb::handle weak_type = interned("weak_type");  // of its arrays, if so

  // And what `read` does first for NumPy's own type.
  nb::handle ndarray = nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  nb::handle dlpack = interned("__dlpack__");
  nb::handle keywords = nb::make_tuple(interned("max_version")).release();
  nb::handle version = nb::make_tuple(1, 0).release();

  // And the parts of Python's own values.
  nb::handle defaultdict =
      nb::object(nb::module_::import_("collections").attr("defaultdict")).release();
  nb::handle default_factory = interned("default_factory");
  std::array<nb::handle, 3> of_range{interned("start"), interned("stop"), interned("step")};
};

const Names& names() {
  static const Names interned;
  return interned;
}

// A frame of Python would cost more than the export. Null if the library's `read` is needed.
nb::object plain_capsule(nb::handle array) {
  if (!array.type().is(names().ndarray)) return {};
  PyObject* const arguments[] = {array.ptr(), names().version.ptr()};
  PyObject* const capsule =
      PyObject_VectorcallMethod(names().dlpack.ptr(), arguments, 1, names().keywords.ptr());
  if (!capsule) PyErr_Clear();
  return nb::steal(capsule);
}

// For `explain`. It has no elements, and `run` refuses it.
Array stand_in_for(nb::handle described) {
  const auto& spec = nb::cast<const ArraySpec&>(described);
  return Array::view(static_cast<const void*>(&kNoElements), spec.dtype, spec.shape, spec.strides,
                     spec.device);
}

void* stream_in(const nb::object& stream) {
  return stream.is_none() ? nullptr : reinterpret_cast<void*>(nb::cast<std::uintptr_t>(stream));
}

bool same_bits(double a, double b) { return std::bit_cast<i64>(a) == std::bit_cast<i64>(b); }

}  // namespace

Call::Call(nb::handle kind_of, const nb::tuple& args, const nb::dict& kwargs) : kind_of_(kind_of) {
  const std::size_t expected = args.size() + 8;
  signature_.reserve(64 * expected);
  operands_.reserve(expected);
  inputs_.reserve(expected);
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

nb::object Call::kind_for(nb::handle value) const {
  const bool is_like_last = !operands_.empty() && operands_.back().object.type().is(value.type());
  return is_like_last ? operands_.back().library : call_python(kind_of_, value.type());
}

const Call::Traits& Call::traits_of(nb::handle library) {
  if (!library.is(traits_.library)) {
    traits_ = {nb::borrow(library), library.attr(names().cupy_type),
               library.attr(names().has_weak_types).is(Py_True)};
  }
  return traits_;
}

void Call::add(nb::handle value, int depth) {
  PyObject* const object = value.ptr();
  if (PyFloat_Check(object)) {
    mark('f', PyFloat_CheckExact(object));
    if (has_attributes(value)) add_static(value);
    floats_.push_back(PyFloat_AS_DOUBLE(object));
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
  nb::object kind = kind_for(value);
  if (kind.is_none()) {
    add_static(value);
  } else if (is_type(kind, PyBaseObject_Type)) {
    mark('@', reinterpret_cast<i64>(object));  // a guard tells whether it is still the same one
  } else if (is_type(kind, PyFloat_Type)) {
    mark('F');
    floats_.push_back(nb::cast<double>(value));
  } else {
    add_input(value, std::move(kind));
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
    if (PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(names().defaultdict.ptr())))
      add_static(nb::getattr(container, names().default_factory));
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

// Equal values may trace differently: True and 1, 0.0 and -0.0, or any two empty ranges. So only
// text and numbers go by equality, with their types, and what has no parts goes by identity.
void Call::add_static(nb::handle value) {
  PyObject* const object = value.ptr();
  if (PyTuple_CheckExact(object)) {
    mark('t', PyTuple_GET_SIZE(object));
    for (const nb::handle item : value) add_static(item);
    return;
  }
  if (PyRange_Check(object)) {
    mark('r');
    for (const nb::handle name : names().of_range) add_static(nb::getattr(value, name));
    return;
  }
  const bool is_number = PyNumber_Check(object);
  if (has_attributes(value) || !(is_number || PyUnicode_Check(object) || PyBytes_Check(object))) {
    mark('s', reinterpret_cast<i64>(object));
  } else {
    mark('o');
    if (is_number && !PyIndex_Check(object)) signature_ += nb::repr(value).c_str();
    statics_.push_back(nb::borrow(value.type()));
  }
  statics_.push_back(nb::borrow(value));
}

// Of an array that is about to be added. Most calls have too few to repay a table.
i64 Call::first_number_of(nb::handle array) {
  constexpr i64 kSearched = 8;
  const i64 count = std::ssize(operands_);
  for (i64 number = 0; number < std::min(count, kSearched); ++number) {
    if (operands_[number].object.is(array)) return number;
  }
  if (count < kSearched) return count;
  if (!later_numbers_) {
    later_numbers_ = std::make_unique<Numbers>();
    later_numbers_->of.reserve(operands_.capacity());
  }
  return later_numbers_->of.try_emplace(array.ptr(), count).first->second;
}

void Call::add_input(nb::handle array, nb::object library) {
  // The function can tell libraries apart, and whether two arguments are one.
  const i64 twin = first_number_of(array), kind = reinterpret_cast<i64>(library.ptr());
  inputs_.push_back(borrow(array, std::move(library), names().read));
  const ArraySpec& spec = inputs_.back().spec();
  const i64 type =
      static_cast<int>(spec.dtype) + 256 * (spec.alignment + 256 * spec.device.ordinal);
  // JAX's numbers may stand for Python's, and then take the type of what they meet.
  const bool is_weak = traits_of(operands_.back().library).has_weak_types &&
                       array.attr(names().weak_type).is(Py_True);
  signature_ += is_weak ? 'w' : 'a';
  append(std::array{twin, kind, type, std::ssize(spec.shape)});
  append(spec.shape);
  append(spec.strides);
}

std::string Call::add_captured(const nb::tuple& arrays) {
  const std::size_t before = signature_.size();
  for (const nb::handle array : arrays) add_input(array, kind_for(array));
  return signature_.substr(before);
}

nb::object Call::key() const {
  nb::bytes signature(signature_.data(), signature_.size());
  if (statics_.empty()) return signature;
  return nb::make_tuple(signature, nb::tuple(nb::cast(statics_)));
}

std::vector<nb::object> Call::arrays() const {
  std::vector<nb::object> arrays;
  arrays.reserve(inputs_.size());
  for (std::size_t i = 0; i < inputs_.size(); ++i) arrays.push_back(operands_[i].object);
  return arrays;
}

std::vector<ArraySpec> Call::specs() const {
  std::vector<ArraySpec> specs;
  specs.reserve(inputs_.size());
  for (const Array& input : inputs_) specs.push_back(input.spec());
  return specs;
}

std::vector<int> Call::overlapping(int array) {
  std::vector<int> found;
  extents_.extend(inputs_);
  extents_.for_each_in(api::Extent::of(inputs_.at(array)), [&](int other) {
    if (operands_[other].object.is(operands_[array].object)) return;
    const bool has_elements = inputs_[other].data() != &kNoElements;
    if (has_elements && api::share_elements(inputs_[array], inputs_[other])) found.push_back(other);
  });
  return found;
}

Array Call::borrow(nb::handle array, nb::object library, nb::handle method) {
  std::optional<Array> view;
  if (array.type().is(traits_of(library).cupy_type)) view = view_of_cupy(array);
  nb::object capsule;
  if (!view) {
    if (method.is(names().read)) capsule = plain_capsule(array);
    if (!capsule) capsule = call_method(library, method, array);
    view = PyCapsule_CheckExact(capsule.ptr()) ? view_of_capsule(capsule) : stand_in_for(capsule);
  }
  has_stand_in_ |= view->data() == &kNoElements;
  operands_.push_back({nb::borrow(array), std::move(library), std::move(capsule), view->device()});
  return *std::move(view);
}

Array Call::borrow_output(nb::handle array) {
  nb::object kind = kind_for(array);
  if (kind.is_none() || PyType_Check(kind.ptr())) {
    fail(ErrorKind::type, "out: expected an array, but got {}.", nb::inst_name(array).c_str());
  }
  return borrow(array, std::move(kind), names().write);
}

// Makes `stream` wait for the arrays of libraries other than `host`, and says if there were any.
bool Call::order_guests(nb::handle host, std::uintptr_t stream) const {
  bool found = false;
  for (const Operand& operand : operands_) {
    if (operand.library.is(host) || !operand.device.is_cuda()) continue;
    operand.library.attr("hand_over")(operand.object, stream);
    found = true;
  }
  return found;
}

nb::tuple Call::run_on(const Program& program, std::span<const Array> inputs,
                       std::span<const double> scalars, const nb::tuple& results,
                       nb::handle library, int device) {
  if (has_stand_in_) {
    fail(ErrorKind::type, "an ArraySpec has no elements to compute with. Pass it to `explain`.");
  }
  const nb::int_ ordinal(device);
  std::vector<Array> outputs;
  outputs.reserve(results.size());
  auto arrays = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(results.size())));
  for (const nb::handle result : results) {
    const bool is_new = PyTuple_CheckExact(result.ptr());
    nb::object array = is_new ? call_method(library, names().empty, result, ordinal)
                       : PyLong_CheckExact(result.ptr())
                           ? operands_.at(nb::cast<int>(result)).object
                           : nb::borrow(result);
    outputs.push_back(is_new ? borrow(array, nb::borrow(library), names().read)
                             : borrow_output(array));
    PyTuple_SET_ITEM(arrays.ptr(), outputs.size() - 1, array.release().ptr());
  }

  // A library frees memory in the order of its own stream. Where the work is not on that stream,
  // the call holds the arrays until the work ends.
  void* stream = nullptr;
  bool must_wait = false;
  if (Device{device}.is_cuda()) {
    const nb::object current = call_method(library, names().stream, ordinal);
    stream = stream_in(current);
    must_wait =
        order_guests(library, reinterpret_cast<std::uintptr_t>(stream)) || current.is_none();
  }
  const auto work = [&] {
    program.run(inputs, scalars, outputs, stream);
    if (must_wait) runtime::cuda::synchronize(Device{device}, stream);
  };
  without_gil(std::cref(work));
  return arrays;
}

nb::tuple Call::run(const Program& program, const std::vector<double>& scalars,
                    const nb::tuple& results, nb::handle library, int device) {
  return run_on(program, inputs_, scalars, results, library, device);
}

nb::object Call::replay(const Route& route, const nb::list& guards, const nb::tuple& captured,
                        const nb::tuple& results, nb::handle library, int device) {
  if (route.floats && !std::ranges::equal(*route.floats, floats_, same_bits)) return nb::none();
  if (!all_hold(guards) || add_captured(captured) != route.captured) return nb::none();
  for (const nb::handle result : results) {
    const bool overwrites = PyLong_CheckExact(result.ptr());
    if (overwrites && !overlapping(nb::cast<int>(result)).empty()) return nb::none();
  }
  if (!route.program) return nb::tuple();

  // Nothing is left to compare, so the arrays and floats can be taken.
  std::vector<Array> inputs;
  inputs.reserve(route.inputs.size());
  for (const int operand : route.inputs) inputs.push_back(std::move(inputs_[operand]));
  std::vector<double> scalars = route.scalars;
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    if (route.sources[i] >= 0) scalars[i] = floats_[route.sources[i]];
  }
  return run_on(*route.program, inputs, scalars, results, library, device);
}

void Call::copy() const {
  const std::size_t side = inputs_.at(0).device().is_cuda() ? 0 : 1;
  const Device device = inputs_.at(side).device();
  const nb::object current =
      device.is_cuda() ? operands_[side].library.attr("stream")(device.ordinal) : nb::none();
  void* const stream = stream_in(current);
  without_gil([&, must_wait = device.is_cuda() && current.is_none()] {
    api::copy_array(inputs_[1], inputs_[0], stream);
    if (must_wait) runtime::cuda::synchronize(device, stream);
  });
}

void bind_calls(nb::module_& module) {
  nb::class_<Route>(module, "Route")
      .def(
          "__init__",
          [](Route* self, std::optional<Program> program, std::vector<int> inputs,
             std::vector<double> scalars, std::vector<int> sources,
             std::optional<std::vector<double>> floats, const nb::bytes& captured) {
            new (self) Route{std::move(program), std::move(inputs),
                             std::move(scalars), std::move(sources),
                             std::move(floats),  std::string(captured.c_str(), captured.size())};
          },
          nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());

  nb::class_<Call>(module, "Call")
      .def(nb::init<nb::handle, const nb::tuple&, const nb::dict&>())
      .def("key", &Call::key)
      .def("add_captured",
           [](Call& call, const nb::tuple& arrays) {
             const std::string signature = call.add_captured(arrays);
             return nb::bytes(signature.data(), signature.size());
           })
      .def("arrays", &Call::arrays)
      .def("floats", &Call::floats)
      .def("specs", &Call::specs)
      .def("overlapping", &Call::overlapping)
      .def("run", &Call::run)
      .def("replay", &Call::replay)
      .def("copy", &Call::copy);

  module.def("all_hold", &all_hold);
  module.def("outline_of", &outline_of);
  module.def("is_capturing", [](int device, std::uintptr_t stream) {
    const runtime::cuda::ContextScope scope(runtime::cuda::Gpu::of(Device{device}));
    return runtime::cuda::Capture::of(reinterpret_cast<void*>(stream)).graph != nullptr;
  });
}

}  // namespace matfuse::python
