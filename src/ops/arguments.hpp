// Checks of the operations' arguments: shapes, axes and functions.
#pragma once

#include <string_view>
#include <vector>

#include "ops/build.hpp"

namespace matfuse::ops {

using Name = std::string_view;  // of the operation that an error is to blame

// Arguments that matfuse cannot take, but NumPy may. To Python it is an error of type too, and so a
// fused function leaves the call to NumPy.
struct Lack : Error {
  using Error::Error;
};

template <class... Values>
[[noreturn]] void lack(fmt::format_string<Values...> format, Values&&... values) {
  throw Lack(ErrorKind::value, fmt::format(format, std::forward<Values>(values)...));
}

void require_rank(Name op, std::size_t rank);
void require_shape(Name op, const Shape& shape);

// Counts a negative axis from the end.
int checked_axis(Name op, int axis, int rank);
std::vector<int> checked_axes(Name op, const Axes& axes, int rank);  // distinct; in the given order

bool broadcasts_to(const Shape& from, const Shape& to);
Shape common_shape(Name op, const std::vector<Shape>& shapes);
Expr broadcast(Name op, const Expr& x, const Shape& shape);

// Fails unless `result` is made from the scope's parameters by element-wise functions alone, and
// broadcasts to their `shape`.
void require_elementwise(Name op, const Expr& result, ir::Scope scope, const Shape& shape);

}  // namespace matfuse::ops
