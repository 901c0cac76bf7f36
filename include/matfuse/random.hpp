// Counter-based random numbers. Each is a function of a seed and a position, so it is the same on
// every device and in every plan, and it fuses into the code that reads it.
#pragma once

#include <optional>

#include "matfuse/expr.hpp"

namespace matfuse::random {

// Both are single integers. In row-major order, element i of a draw is at position `counter + i`,
// so the next draw should start at `counter` plus the size of this one.
struct Stream {
  Expr seed;
  Expr counter = 0;
};

// The parameters broadcast to `size`, and by default give it. They are NumPy's, and are not
// checked. The default dtype is the float type of those that are arrays, or else float64.
using Size = std::optional<Shape>;
using Float = std::optional<DType>;

Expr bits(const Stream& at, const Size& size = {});  // uint64: threefry(seed, position)
Expr uniform(const Stream& at, const Expr& low, const Expr& high, const Size& size = {},
             Float dtype = {});
Expr normal(const Stream& at, const Expr& loc, const Expr& scale, const Size& size = {},
            Float dtype = {});
Expr lognormal(const Stream& at, const Expr& mean, const Expr& sigma, const Size& size = {},
               Float dtype = {});
Expr laplace(const Stream& at, const Expr& loc, const Expr& scale, const Size& size = {},
             Float dtype = {});
Expr logistic(const Stream& at, const Expr& loc, const Expr& scale, const Size& size = {},
              Float dtype = {});
Expr gumbel(const Stream& at, const Expr& loc, const Expr& scale, const Size& size = {},
            Float dtype = {});
Expr cauchy(const Stream& at, const Expr& loc, const Expr& scale, const Size& size = {},
            Float dtype = {});
Expr exponential(const Stream& at, const Expr& scale, const Size& size = {}, Float dtype = {});
Expr rayleigh(const Stream& at, const Expr& scale, const Size& size = {}, Float dtype = {});
Expr weibull(const Stream& at, const Expr& a, const Size& size = {}, Float dtype = {});
Expr pareto(const Stream& at, const Expr& a, const Size& size = {}, Float dtype = {});
Expr triangular(const Stream& at, const Expr& left, const Expr& mode, const Expr& right,
                const Size& size = {}, Float dtype = {});

Expr bernoulli(const Stream& at, const Expr& p, const Size& size = {});  // bool
Expr geometric(const Stream& at, const Expr& p, const Size& size = {});  // int64, from 1

// From `low` up to `high`, or with no `high` from 0 up to `low`. An empty range fails the call.
Expr integers(const Stream& at, const Expr& low, const std::optional<Expr>& high = {},
              const Size& size = {}, DType dtype = DType::int64, bool endpoint = false);

}  // namespace matfuse::random
