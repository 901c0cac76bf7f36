// Sums and extremes of floats that lie side by side, in registers.
#include "device/scalar.hpp"
#include "kernels/reduce/cpu/folder.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::kernels::reduce {
namespace {

constexpr i64 kLongestRun = 2048;

// Pairwise: eight vectors at a time in registers, then what those come to, and then the lanes.
template <class T, auto kJoin>
inline void fold_runs(std::byte* results, const std::byte* block, i64 runs, i64 length) {
  constexpr int kLanes = 64 / sizeof(T), kGroup = 8 * kLanes;
  const T* in = reinterpret_cast<const T*>(block);
  for (i64 run = 0; run < runs; ++run, in += length) {
    alignas(64) T parts[kLongestRun / kGroup + 8][kLanes];
    int count = 0;
    i64 done = 0;
    for (; done + kGroup <= length; done += kGroup, ++count) {
#pragma omp simd
      for (int i = 0; i < kLanes; ++i) {
        const T* x = in + done + i;
        const auto pair = [x](int at) { return kJoin(x[at * kLanes], x[(at + 1) * kLanes]); };
        parts[count][i] = kJoin(kJoin(pair(0), pair(2)), kJoin(pair(4), pair(6)));
      }
    }
    for (; done + kLanes <= length; done += kLanes) __builtin_memcpy(parts[count++], in + done, 64);
    for (int i = 0; done + i < length; ++i)
      parts[count - 1][i] = kJoin(parts[count - 1][i], in[done + i]);
    for (int kept = (count + 1) / 2; count > 1; count = kept, kept = (count + 1) / 2) {
      for (int part = kept; part < count; ++part) {
#pragma omp simd
        for (int i = 0; i < kLanes; ++i)
          parts[part - kept][i] = kJoin(parts[part - kept][i], parts[part][i]);
      }
    }
    T* lanes = parts[0];
#pragma GCC unroll 4
    for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma omp simd
      for (int i = 0; i < half; ++i) lanes[i] = kJoin(lanes[i], lanes[i + half]);
    }
    reinterpret_cast<T*>(results)[run] = lanes[0];
  }
}

// A short run is summed in four interleaved parts, as NumPy sums one in eight.
template <class T>
void sum_short_runs(std::byte* results, const std::byte* block, i64 runs, i64 length) {
  const T* in = reinterpret_cast<const T*>(block);
  for (i64 run = 0; run < runs; ++run, in += length) {
    T parts[4] = {};
    i64 done = 0;
    for (; done + 4 <= length; done += 4) {
#pragma omp simd
      for (int i = 0; i < 4; ++i) parts[i] += in[done + i];
    }
    T rest = 0;
    for (; done < length; ++done) rest += in[done];
    reinterpret_cast<T*>(results)[run] = (parts[0] + parts[2]) + (parts[1] + parts[3]) + rest;
  }
}

// As scalar::maximum and minimum, whose branches a tree of them would keep.
template <class T, bool kLargest>
inline T extreme(T x, T y) {
  const T picked = (kLargest ? x > y : x < y) ? x : y;
  return scalar::isnan(x) ? x : picked;
}

template <class T>
RunLoop loop_for(ir::Function function, i64 length) {
  using runtime::cpu::vectorised;
  constexpr i64 kShortestSum = 5, kShortestRun = 48;
  const bool is_sum = function == ir::Function::add;
  if (length < kShortestRun) return is_sum && length >= kShortestSum ? &sum_short_runs<T> : nullptr;
  if (is_sum) return vectorised<&fold_runs<T, &scalar::add<T>>>();
  if (function == ir::Function::maximum) return vectorised<&fold_runs<T, &extreme<T, true>>>();
  if (function == ir::Function::minimum) return vectorised<&fold_runs<T, &extreme<T, false>>>();
  return nullptr;
}

}  // namespace

RunLoop run_loop(ir::Function function, DType dtype, i64 length) {
  if (!is_float(dtype) || length > kLongestRun) return nullptr;
  return dtype == DType::float32 ? loop_for<float>(function, length)
                                 : loop_for<double>(function, length);
}

}  // namespace matfuse::kernels::reduce
