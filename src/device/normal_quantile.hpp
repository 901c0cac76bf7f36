// The inverse of the normal distribution function, which the C library lacks. Nothing here
// branches, so that its loop vectorises.
#pragma once

#include <limits>
#include <numbers>

#include "device/wide.hpp"

namespace matfuse::scalar {

// Of a finite x above 0, by the series of 2 atanh((m - 1) / (m + 1)) for an m near 1.
template <class T>
MATFUSE_INLINE T logarithm(T x) {
  const Wide<T> parts(x);
  const bool is_high = parts.significand > std::numbers::sqrt2_v<T>;
  const T m = parts.significand * (is_high ? T(0.5) : T(1)), s = (m - 1) / (m + 1);
  constexpr int kTerms = sizeof(T) == 4 ? 5 : 10;
  T series = 0;
#pragma GCC unroll 10
  for (int n = kTerms - 1; n >= 0; --n) series = series * (s * s) + T(2) / T(2 * n + 1);
  return T(parts.exponent + is_high) * std::numbers::ln2_v<T> + series * s;
}

// The three rational functions of Wichura's algorithm AS 241 (1988), with the highest powers first.
// clang-format off
constexpr double kQuantileNumerators[3][8] = {
    {2.5090809287301226727e+3, 3.3430575583588128105e+4, 6.7265770927008700853e+4, 4.5921953931549871457e+4,
     1.3731693765509461125e+4, 1.9715909503065514427e+3, 1.3314166789178437745e+2, 3.3871328727963666080e+0},
    {7.7454501427834140764e-4, 2.2723844989269184583e-2, 2.4178072517745061177e-1, 1.2704582524523683826e+0,
     3.6478483247632046050e+0, 5.7694972214606914055e+0, 4.6303378461565452959e+0, 1.4234371107496835773e+0},
    {2.0103343992922881327e-7, 2.7115555687434875782e-5, 1.2426609473880784386e-3, 2.6532189526576123093e-2,
     2.9656057182850489123e-1, 1.7848265399172913358e+0, 5.4637849111641143699e+0, 6.6579046435011037772e+0},
};
constexpr double kQuantileDenominators[3][8] = {
    {5.2264952788528545610e+3, 2.8729085735721942674e+4, 3.9307895800092710610e+4, 2.1213794301586595867e+4,
     5.3941960214247511077e+3, 6.8718700749205790830e+2, 4.2313330701600911252e+1, 1},
    {1.0507500716444168432e-9, 5.4759380849953449460e-4, 1.5198666563616457197e-2, 1.4810397642748007459e-1,
     6.8976733498510000455e-1, 1.6763848301838038494e+0, 2.0531916266377588219e+0, 1},
    {2.0442631033899397856e-15, 1.4215117583164458887e-7, 1.8463183175100546818e-5, 7.8686913114561325910e-4,
     1.4875361290850614853e-2, 1.3692988092273580531e-1, 5.9983220655588793769e-1, 1},
};
// clang-format on

template <class T>
MATFUSE_INLINE T normal_quantile(T p) {
  using Limits = std::numeric_limits<T>;
  const T centred = p - T(0.5), tail = centred < 0 ? p : 1 - p, depth = std::sqrt(-logarithm(tail));
  const bool is_central = magnitude(centred) <= T(0.425), is_near = depth <= 5;
  const auto by_region = [&](T central, T near, T far) {
    const T outer = is_near ? near : far;
    return is_central ? central : outer;
  };
  const T x = by_region(T(0.180625) - centred * centred, depth - T(1.6), depth - 5);
  const auto polynomial = [&](const double (&of)[3][8]) {
    T sum = 0;
#pragma GCC unroll 8
    for (int n = 0; n < 8; ++n) sum = sum * x + by_region(T(of[0][n]), T(of[1][n]), T(of[2][n]));
    return sum;
  };
  const T ratio = polynomial(kQuantileNumerators) / polynomial(kQuantileDenominators);
  const T size = ratio * by_region(magnitude(centred), 1, 1);
  const T at_end = tail == 0 ? Limits::infinity() : Limits::quiet_NaN();
  return std::copysign(tail > 0 ? size : at_end, centred);
}

}  // namespace matfuse::scalar
