#include "kernels/reduce/cpu/sum_loops.hpp"
#include "device/scalar.hpp"

namespace matfuse::kernels::reduce {
namespace {

template <class Fn>
auto with_float(DType dtype, const Fn& fn) {
  return dtype == DType::float32 ? fn(float{}) : fn(double{});
}

}  // namespace

bool finish_sums(std::byte* sums, DType dtype, i64 lanes) {
  return with_float(dtype, [&]<class T>(T) {
    T* values = reinterpret_cast<T*>(sums);
    int exceptions = 0;
#pragma omp simd reduction(| : exceptions)
    for (i64 lane = 0; lane < lanes; ++lane) {
      values[lane] += 0;
      exceptions |= !scalar::is_finite(values[lane]);
    }
    return exceptions == 0;
  });
}

void WideSums::add(const std::byte* block, blocks::Extents extents) {
  with_float(dtype_, [&]<class T>(T) {
    const T* term = reinterpret_cast<const T*>(block);
    for (i64 row = 0; row < extents.outer * extents.middle; ++row) {
      const i64 first = row / extents.middle * extents.inner;
      for (i64 lane = first; lane < first + extents.inner; ++lane, ++term) {
        if (scalar::is_finite(*term)) {
          totals_[lane] += *term;
        } else {
          others_[lane] += *term;
        }
      }
    }
  });
}

void WideSums::replace(std::byte* sums) const {
  with_float(dtype_, [&]<class T>(T) {
    T* values = reinterpret_cast<T*>(sums);
    for (std::size_t lane = 0; lane < totals_.size(); ++lane) {
      if (scalar::is_finite(values[lane])) continue;
      values[lane] =
          others_[lane] != 0 ? static_cast<T>(others_[lane]) : static_cast<T>(totals_[lane]);
    }
  });
}

}  // namespace matfuse::kernels::reduce
