#include "kernels/scan/cpu/loops.hpp"

#include "device/scalar.hpp"

namespace matfuse::kernels::scan {
namespace {

using blocks::Extents;

template <class T, T (*kFunction)(T, T)>
void run_in_order(std::byte* values, Extents extents, const std::byte* carry) {
  const i64 width = extents.inner, pitch = extents.middle * width;
  for (i64 segment = 0; segment < extents.outer; ++segment) {
    for (i64 lane = 0; lane < width; ++lane) {
      T* x = reinterpret_cast<T*>(values) + segment * pitch + lane;
      T total = carry ? kFunction(reinterpret_cast<const T*>(carry)[lane], x[0]) : x[0];
      x[0] = total;
#pragma GCC unroll 4
      for (i64 i = width; i < pitch; i += width) x[i] = total = kFunction(total, x[i]);
    }
  }
}

// Each group is summed from zero, and so is each stretch of groups. The additions then overlap in
// the processor, and small terms are not lost against a large total.
template <class T>
void add_in_groups(std::byte* values, Extents extents, const std::byte* carry) {
  constexpr int kGroup = 8, kStretch = 16 * kGroup;
  constexpr T kNothing = -0.0;  // unlike 0.0, it leaves every number as it is
  const i64 length = extents.middle;
  for (i64 segment = 0; segment < extents.outer; ++segment) {
    T* x = reinterpret_cast<T*>(values) + segment * length;
    T before_stretch = carry ? *reinterpret_cast<const T*>(carry) : kNothing;
    for (i64 first = 0; first < length;) {
      const i64 end = std::min(first + kStretch, length);
      T in_stretch = kNothing;
      for (; first + kGroup <= end; first += kGroup) {
        const T before_group = before_stretch + in_stretch;
        T in_group = kNothing;
#pragma GCC unroll 8
        for (int i = 0; i < kGroup; ++i) x[first + i] = before_group + (in_group += x[first + i]);
        in_stretch += in_group;
      }
      for (; first < end; ++first) x[first] = before_stretch + (in_stretch += x[first]);
      before_stretch += in_stretch;
    }
  }
}

}  // namespace

RunningLoop running_loop(ir::Function function, DType dtype) {
  return with_type(dtype, [&]<class T>(T) -> RunningLoop {
    if (scalar::kIsBool<T>) return nullptr;
    if (function == ir::Function::multiply) return run_in_order<T, scalar::multiply<T>>;
    if (function != ir::Function::add) return nullptr;
    if constexpr (scalar::kIsFloat<T>) {
      return add_in_groups<T>;
    } else {
      return run_in_order<T, scalar::add<T>>;
    }
  });
}

}  // namespace matfuse::kernels::scan
