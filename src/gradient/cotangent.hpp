// What flows backwards through a graph, and how the parts that reach one node add up.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/regions.hpp"

namespace matfuse::gradient {

// The derivative of the result by each element of a node.
//
// An element that nothing has used is dead. Its value is 0, and stays 0 whatever it is multiplied
// by, so a branch that was not taken adds no NaN. A live 0 times Inf is NaN, as it should be.
struct Cotangent {
  Expr value;
  std::optional<Expr> live = {};  // nothing if all are; an axis that it repeats along has size 1

  static Cotangent dead(DType dtype, const Shape& shape);

  Expr live_everywhere() const;  // with the value's shape

  // Another value for the same elements, which need not be 0 at the dead ones.
  Cotangent with(const Expr& other) const;

  Cotangent only_where(const Expr& condition) const;

  // `move` must be linear, and take bool too.
  Cotangent moved(const std::function<Expr(const Expr&)>& move) const;

  Cotangent summed(const std::vector<int>& axes) const;  // which stay, with size 1
};

Cotangent operator+(const Cotangent& a, const Cotangent& b);
Cotangent operator*(const Cotangent& a, const Cotangent& b);

// `x` without the repeats that a broadcast has made: those axes get size 1.
Expr compact(const Expr& x);

// Parts that touch few elements are added last, each in place, so that they cost only those.
struct Sum {
  struct Scatter {
    // It goes by row-major positions, so that `x` may have been reshaped. It must take bool too.
    std::function<Expr(const Expr& x, const Expr& values)> add;
    Cotangent part;

    static Scatter into(const ops::Region& region, const Cotangent& part);
  };

  std::optional<Cotangent> dense;
  std::vector<Scatter> scatters;

  void add(const Cotangent& part) { dense = dense ? *dense + part : part; }
  void add(const Sum& other);
  Cotangent total(DType dtype, const Shape& shape) const;
};

}  // namespace matfuse::gradient
