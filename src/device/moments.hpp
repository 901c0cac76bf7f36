// Squared deviations in one pass. The host compiler and NVRTC both read this file.
//
// Each part of the values keeps its sums about a centre of its own, which is near its mean, so
// nothing large cancels. To join parts, their sums are moved to a common centre and then added.
#pragma once

#include "device/scalar.hpp"

namespace matfuse::scalar {

template <class T>
struct Moments {
  T count;
  T centre;
  T first;   // the sum of x - centre
  T second;  // the sum of its squares

  // Compilers drop an addition of -0, but not one of 0.
  MATFUSE_INLINE static Moments of(T x) { return {1, x, -T(0), -T(0)}; }

  // The kCount parts that `part_at` gives, as one.
  template <int kCount, class PartAt>
  MATFUSE_INLINE static Moments joining(PartAt part_at) {
    // Measured from one of the values, equal ones have no spread at all, and large ones no
    // overflow.
    const T origin = first_centre<kCount>(part_at);
    const Moments rough = sum_about<kCount>(origin, part_at);
    // Any centre near the mean will do, and this division need not wait for the values.
    const float share = 1 / static_cast<float>(rough.count > 0 ? rough.count : 1);
    return sum_about<kCount>(origin + rough.first * share, part_at);
  }

 private:
  template <int kCount, class PartAt>
  MATFUSE_INLINE static T first_centre(PartAt part_at, int i = 0) {
    const Moments part = part_at(i);
    if constexpr (kCount == 1) {
      return part.centre;
    } else {
      const T later = first_centre<kCount - 1>(part_at, i + 1);
      return part.count > 0 ? part.centre : later;
    }
  }

  template <int kCount, class PartAt>
  MATFUSE_INLINE static Moments sum_about(T centre, PartAt part_at, int i = 0) {
    if constexpr (kCount == 1) {
      const Moments part = part_at(i);
      const T shift = part.centre - centre;
      const T first = part.first + part.count * shift;
      return {part.count, centre, first, part.second + shift * (part.first + first)};
    } else {
      const Moments a = sum_about<kCount / 2>(centre, part_at, i);
      const Moments b = sum_about<kCount - kCount / 2>(centre, part_at, i + kCount / 2);
      return {a.count + b.count, centre, a.first + b.first, a.second + b.second};
    }
  }
};

}  // namespace matfuse::scalar
