// The operations. Names and meanings are the Python Array API's, else NumPy 2's.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "matfuse/expr.hpp"

namespace matfuse {

// Element-wise

// Applies the element-wise function of that name, such as "tanh" or "bitwise_and".
Expr elementwise(std::string_view name, const Exprs& operands);

struct ElementwiseSignature {
  std::string_view name;
  int arity;
};
std::vector<ElementwiseSignature> elementwise_functions();

#define MATFUSE_FUNCTION_1(name, ...) Expr name(const Expr& x);
#define MATFUSE_FUNCTION_2(name, ...) Expr name(const Expr& x, const Expr& y);
#include "matfuse/elementwise.def"

Expr where(const Expr& condition, const Expr& x, const Expr& y);
Expr astype(const Expr& x, DType dtype);
Expr clip(const Expr& x, const std::optional<Expr>& min, const std::optional<Expr>& max);
Expr isclose(const Expr& a, const Expr& b, const Expr& rtol = 1e-5, const Expr& atol = 1e-8,
             bool equal_nan = false);

Expr operator+(const Expr& x, const Expr& y);
Expr operator-(const Expr& x, const Expr& y);
Expr operator*(const Expr& x, const Expr& y);
Expr operator/(const Expr& x, const Expr& y);
Expr operator%(const Expr& x, const Expr& y);
Expr operator&(const Expr& x, const Expr& y);
Expr operator|(const Expr& x, const Expr& y);
Expr operator^(const Expr& x, const Expr& y);
Expr operator<<(const Expr& x, const Expr& y);
Expr operator>>(const Expr& x, const Expr& y);
Expr operator&&(const Expr& x, const Expr& y);
Expr operator||(const Expr& x, const Expr& y);
Expr operator==(const Expr& x, const Expr& y);
Expr operator!=(const Expr& x, const Expr& y);
Expr operator<(const Expr& x, const Expr& y);
Expr operator<=(const Expr& x, const Expr& y);
Expr operator>(const Expr& x, const Expr& y);
Expr operator>=(const Expr& x, const Expr& y);
Expr operator-(const Expr& x);
Expr operator~(const Expr& x);
Expr operator!(const Expr& x);

// Views

// Some of an array's axes, counted from the end if negative. The default is all of them.
struct Axes {
  Axes() = default;
  Axes(int axis);
  Axes(std::initializer_list<int> axes);
  Axes(std::vector<int> axes);

  std::optional<std::vector<int>> chosen;
};

Expr permute_dims(const Expr& x, const std::vector<int>& axes);
Expr reshape(const Expr& x, const Shape& shape);  // one size may be -1
Expr broadcast_to(const Expr& x, const Shape& shape);
Expr flip(const Expr& x, const Axes& axis = {});
Expr diagonal(const Expr& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);

// Building. Without a dtype, floats take the float type of the operand that they meet.

Expr zeros(const Shape& shape, std::optional<DType> dtype = {});
Expr ones(const Shape& shape, std::optional<DType> dtype = {});
Expr full(const Shape& shape, const Expr& value, std::optional<DType> dtype = {});
Expr zeros_like(const Expr& x, std::optional<DType> dtype = {});
Expr ones_like(const Expr& x, std::optional<DType> dtype = {});
Expr eye(std::int64_t rows, std::optional<std::int64_t> columns = {}, std::int64_t k = 0,
         std::optional<DType> dtype = {});
Expr arange(const Expr& stop);  // the bounds and the step are numbers, not arrays
Expr arange(const Expr& start, const Expr& stop, const Expr& step = 1,
            std::optional<DType> dtype = {});
Expr diag(const Expr& x, std::int64_t k = 0);
Expr tril(const Expr& x, std::int64_t k = 0);
Expr triu(const Expr& x, std::int64_t k = 0);

enum class PadMode {
  constant,
  edge,
  wrap,
  reflect,
  symmetric,
  maximum,
  minimum,
  mean,
  median,
  linear_ramp,
};
using PadWidths = std::vector<std::pair<std::int64_t, std::int64_t>>;  // one pair, or one an axis

// `values` are a constant border, or the outer ends of ramps: one, a pair, or a pair for each axis.
Expr pad(const Expr& x, const PadWidths& widths, PadMode mode = PadMode::constant,
         const Expr& values = 0);
Expr concat(const Exprs& arrays, std::optional<int> axis = 0);
Expr stack(const Exprs& arrays, int axis = 0);
Expr roll(const Expr& x, const std::vector<std::int64_t>& shift, const Axes& axis = {});

// What becomes of an index outside its axis. With `raise`, a negative one counts from the end, and
// any other fails the call. With `clip`, the nearest end is taken, which is 0 for all negative
// ones.
enum class TakeMode { raise, clip, wrap };

Expr take(const Expr& x, const Expr& indices, std::optional<int> axis = {},
          TakeMode mode = TakeMode::raise);

// Products

Expr matmul(const Expr& a, const Expr& b);

// Reductions

Expr sum(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr prod(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr mean(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr var(const Expr& x, const Axes& axis = {}, bool keepdims = false, double correction = 0);
Expr std(const Expr& x, const Axes& axis = {}, bool keepdims = false, double correction = 0);
Expr max(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr min(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr argmax(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr argmin(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr all(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr any(const Expr& x, const Axes& axis = {}, bool keepdims = false);

// Scans

Expr cumulative_sum(const Expr& x, std::optional<int> axis = {}, bool include_initial = false);
Expr cumulative_prod(const Expr& x, std::optional<int> axis = {}, bool include_initial = false);

struct ScanOptions {
  int axis = -1;
  bool exclusive = false;
};

// `op(earlier, later)` is any associative element-wise function. Results keep the dtypes of `x`.
Expr scan(const std::function<Expr(Expr, Expr)>& op, const Expr& x, const Expr& identity,
          ScanOptions options = {});
Exprs scan(const std::function<Exprs(const Exprs&, const Exprs&)>& op, const Exprs& x,
           const Exprs& identity, ScanOptions options = {});

// Stencils

// A neighbour outside the grid is 0 (pad), the nearest cell (edge) or periodic (wrap). Or a cell
// that has such a neighbour keeps the first grid's value (keep) or becomes 0 (clear).
enum class Boundary { pad, edge, wrap, keep, clear };

// A grid as each of its cells sees it: `u(-1, 0, 1)` is a neighbour.
struct Neighbours {
  std::function<Expr(const std::vector<std::int64_t>& offsets)> at;

  template <class... Offsets>
  Expr operator()(Offsets... offsets) const {
    return at({static_cast<std::int64_t>(offsets)...});
  }
};

Expr stencil(const std::function<Expr(const Neighbours&)>& fn, const Expr& grid, Boundary boundary);
Expr stencil(const std::function<Expr(const std::vector<Neighbours>&)>& fn, const Exprs& grids,
             Boundary boundary);

// Sweeps: for i from 1 to n-2 in order, x[i] = fn(x[i-1], x[i], x[i+1], other[i], ...), on a copy.

Expr sweep(const std::function<Expr(Expr, Expr, Expr)>& fn, const Expr& x, int axis = 0);
Expr sweep(const std::function<Expr(const Exprs&)>& fn, const Expr& x, const Exprs& others,
           int axis = 0);

// Loops: state = body(state), n times, or until `until(state)` holds before a step.

Expr iterate(std::int64_t n, const std::function<Expr(Expr)>& body, const Expr& state,
             const std::function<Expr(Expr)>& until = {});

// Step t is `body(state, over[t])`.
Expr iterate(std::int64_t n, const std::function<Expr(Expr, Expr)>& body, const Expr& state,
             const Expr& over, const std::function<Expr(Expr)>& until = {});

// The general form, with several values as the state, and `slices[i] = over[i][t]`.
Exprs iterate(std::int64_t n,
              const std::function<Exprs(const Exprs& state, const Exprs& slices)>& body,
              const Exprs& state, const Exprs& over = {},
              const std::function<Expr(const Exprs&)>& until = {});

// The same, but the body returns further values after the state. Each is stacked along a new first
// axis of length n, and follows the last state. Steps that `until` prevents leave zeros.
Exprs iterate_and_collect(std::int64_t n,
                          const std::function<Exprs(const Exprs& state, const Exprs& slices)>& body,
                          const Exprs& state, const Exprs& over = {},
                          const std::function<Expr(const Exprs&)>& until = {});

}  // namespace matfuse
