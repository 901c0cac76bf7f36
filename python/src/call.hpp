#pragma once

#include <span>
#include <string>
#include <vector>

#include "bindings.hpp"
#include "matfuse/program.hpp"

namespace matfuse::python {

// One call of a fused function: all that a warm call does, but for the cache's dictionary.
// Arrays are reached through the `Library` objects of _libraries.py.
class Call {
 public:
  // Walks the arguments depth first, in the order of _trees.py. `library_of(type)` gives a
  // `Library` for an array, `float` for NumPy's float32, and None for what is part of the trace.
  Call(nb::handle library_of, const nb::tuple& args, const nb::dict& kwargs);

  // Adds an array that the function closes over, after the arguments.
  void add_captured(nb::handle array);

  // Equal for calls that can share a trace.
  nb::object key() const;

  std::vector<ArraySpec> specs() const;

  // `results` holds a (shape, dtype) for each new array, or if `given`, the caller's own arrays.
  nb::tuple run(const Program& program, const nb::tuple& results, bool given);

 private:
  struct Operand {
    nb::object object;
    nb::object library;
    nb::object capsule;  // keeps the memory alive
  };

  void add(nb::handle value, int depth);
  void add_container(nb::handle container, int depth);
  void add_static(nb::handle value);
  void add_input(nb::handle array, nb::object library);
  void describe(const ArraySpec& spec);
  void mark(char tag, std::int64_t number = 0);
  void append(std::span<const std::int64_t> numbers);

  nb::object library_for(nb::handle value) const;
  Array borrow(nb::handle array, nb::object library, nb::handle method);
  Array borrow_output(nb::handle array);
  bool order_guests(nb::handle host, std::uintptr_t stream) const;

  nb::handle library_of_;
  std::string signature_;
  std::vector<nb::object> statics_;  // what `signature_` cannot spell
  std::vector<Operand> operands_;
  std::vector<Array> inputs_;
  std::vector<double> scalars_;
};

}  // namespace matfuse::python
