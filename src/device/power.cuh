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

  // The cube would have three times the root's error. The correction is NaN at the range's ends.
  const T square = root * root, cube = square * root;
  const T corrected = fma(cube, T(1.5) * fma(-base, square, T(1)), cube);
  return corrected == corrected ? corrected : cube;
}

}  // namespace matfuse::device
