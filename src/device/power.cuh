// Powers of floats. A literal exponent settles these branches when the kernel is compiled.
#pragma once

#include "device/scalar.hpp"

namespace matfuse::device {

// Within 4 units in the last place, and with pow's special values.
template <class T>
MATFUSE_INLINE T raised(T x, T y) {
  if (y == 3) return x * x * x;
  if (y != T(-0.5) && y != T(-1.5)) return scalar::pow(x, y);

  // For a root, pow takes -0 as 0 and -Inf as Inf.
  const T base = x < -scalar::kLargestFinite<T> ? -x : x + 0;
  const T root = rsqrt(base);
  if (y == T(-0.5)) return root;

  // The cube would have three times the root's error, so it is corrected before it can overflow.
  // At the range's ends there is nothing to correct.
  const T square = root * root, error = fma(-base, square, T(1));
  return square * (fabs(error) < 1 ? fma(root, T(1.5) * error, root) : root);
}

}  // namespace matfuse::device
