#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <variant>
#include <vector>

#include "matfuse/array.hpp"

namespace matfuse {

namespace ir {
struct Node;
}

// Python's `start:stop:step`, `...` and `None` in an index.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};
struct Ellipsis {};
struct NewAxis {};
using Subscript = std::variant<std::int64_t, Slice, Ellipsis, NewAxis>;

// A value that has not been computed yet: a node of a program's graph.
class Expr {
 public:
  explicit Expr(std::shared_ptr<const ir::Node> node) : node_(std::move(node)) {}

  // The array is held by reference, and read each time the program runs.
  Expr(const Array& array);

  // A number takes the type of the operand that it meets, as a Python number does in NumPy.
  template <class T>
    requires std::is_arithmetic_v<T>
  Expr(T number) : Expr(literal(static_cast<Widest<T>>(number))) {}
  template <ComplexNumber Z>
  Expr(Z number) : Expr(literal(number.real(), number.imag())) {}

  // Computes the value now. It is an error if it depends on the arguments of a fused function.
  operator Array() const;

  DType dtype() const;
  const Shape& shape() const;
  int ndim() const { return static_cast<int>(shape().size()); }
  std::int64_t size() const;

  Expr T() const;   // all axes reversed
  Expr mT() const;  // the last two axes swapped

  Expr operator[](const std::vector<Subscript>& subscripts) const;
  Expr operator[](std::int64_t position) const;

  const std::shared_ptr<const ir::Node>& node() const { return node_; }

 private:
  template <class N>
  using Widest = std::conditional_t<
      std::is_same_v<N, bool>, bool,
      std::conditional_t<std::is_floating_point_v<N>, double,
                         std::conditional_t<std::is_signed_v<N>, std::int64_t, std::uint64_t>>>;

  static Expr literal(bool number);
  static Expr literal(std::int64_t number);
  static Expr literal(std::uint64_t number);
  static Expr literal(double number);
  static Expr literal(double real, double imaginary);

  std::shared_ptr<const ir::Node> node_;
};

using Exprs = std::vector<Expr>;

}  // namespace matfuse
