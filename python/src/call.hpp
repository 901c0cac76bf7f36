#pragma once

#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "api/copy.hpp"
#include "bindings.hpp"
#include "matfuse/program.hpp"

namespace matfuse::python {

// How a program takes its values from a call that skips its function.
struct Route {
  std::optional<Program> program;  // none if there is nothing to compute
  std::vector<int> inputs;         // among the arguments' arrays, and then the captured ones
  std::vector<double> scalars;
  std::vector<int> sources;  // for each scalar, the float argument that replaces it, or -1
  std::optional<std::vector<double>> floats;  // what the float arguments must be, if it matters
  std::string captured;                       // the signature of the captured arrays
};

// The arrays and numbers of one call, reached through the `Library` objects of _libraries.py.
class Call {
 public:
  // Walks the arguments depth first, in the order of _trees.py. `kind_of(type)` gives a `Library`
  // for an array, `float` for NumPy's float32, None for what never changes, and else `object`.
  Call(nb::handle kind_of, const nb::tuple& args, const nb::dict& kwargs);

  // Equal for calls whose arguments differ only in their elements and floats.
  nb::object key() const;

  // Adds arrays that the function reads besides, and returns their signature.
  std::string add_captured(const nb::tuple& arrays);

  std::vector<nb::object> arrays() const;
  const std::vector<double>& floats() const { return floats_; }
  std::vector<ArraySpec> specs() const;

  // The other arrays that share elements with this one.
  std::vector<int> overlapping(int array);

  // Runs on all the arrays. Each result is the (shape, dtype) of a new array of `library`, or the
  // number of an array to overwrite, or a further array to write to.
  nb::tuple run(const Program& program, const std::vector<double>& scalars,
                const nb::tuple& results, nb::handle library, int device);

  // The same by a route, if nothing that it rests on has changed. Otherwise None.
  nb::object replay(const Route& route, const nb::list& guards, const nb::tuple& captured,
                    const nb::tuple& results, nb::handle library, int device);

  // Copies the second array to the first, which may be on another device.
  void copy() const;

 private:
  struct Operand {
    nb::object object;
    nb::object library;
    nb::object capsule;  // keeps the memory alive, unless the object itself does
    Device device;
  };

  // Of the last operand's library, which is most likely the next one's too.
  struct Traits {
    nb::object library, cupy_type;
    bool has_weak_types = false;
  };

  struct Numbers {
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::unordered_map<PyObject*, std::int64_t> of{&arena};
  };

  const Traits& traits_of(nb::handle library);
  void add(nb::handle value, int depth);
  void add_container(nb::handle container, int depth);
  void add_static(nb::handle value);
  void add_input(nb::handle array, nb::object library);
  void mark(char tag, std::int64_t number = 0);
  void append(std::span<const std::int64_t> numbers);

  std::int64_t first_number_of(nb::handle array);
  nb::object kind_for(nb::handle value) const;
  Array borrow(nb::handle array, nb::object library, nb::handle method);
  Array borrow_output(nb::handle array);
  nb::tuple run_on(const Program& program, std::span<const Array> inputs,
                   std::span<const double> scalars, const nb::tuple& results, nb::handle library,
                   int device);
  bool order_guests(nb::handle host, std::uintptr_t stream) const;

  nb::handle kind_of_;
  std::string signature_;
  std::vector<nb::object> statics_;  // what `signature_` cannot spell
  std::vector<Operand> operands_;
  std::vector<Array> inputs_;
  std::vector<double> floats_;
  bool has_stand_in_ = false;
  Traits traits_;
  std::unique_ptr<Numbers> later_numbers_;  // see `first_number_of`
  api::Extents extents_;                    // of the inputs, once `overlapping` has needed them
};

// Whether each (place, key, value) of _python/watch.py still holds.
bool all_hold(const nb::list& guards);

// A hash of the members of a class and its bases: their names and types, and which descriptors
// they are. A new value of a plain attribute leaves it as it is.
std::uint64_t outline_of(const nb::type_object& kind);

}  // namespace matfuse::python
