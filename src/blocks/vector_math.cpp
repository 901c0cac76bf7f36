// Transcendental functions from glibc's libmvec, which are within 4 units in the last place. They
// are looked up at run time, because the set differs from one version to the next.
#include <dlfcn.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <atomic>

#include "base/check.hpp"
#include "base/shape.hpp"
#include "blocks/loops.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::blocks {
namespace {

using runtime::cpu::Simd;

struct Found {
  const void* function = nullptr;
  Loop loop = nullptr;
};

#ifdef __x86_64__

// Floats and doubles travel in the same registers, so one signature serves both. A uniform operand
// needs no care: it makes a result of one chunk. GCC takes an argument for aligned even if it is
// read through `__m256_u`, so the loads are spelled out.
[[gnu::target("avx2"), gnu::noinline]] void run_avx2(void* entry, std::byte* result,
                                                     const std::byte* x, i64 bytes) {
  const auto function = reinterpret_cast<__m256 (*)(__m256)>(entry);
  for (i64 done = 0; done < bytes; done += sizeof(__m256)) {
    const __m256 in = _mm256_loadu_ps(reinterpret_cast<const float*>(x + done));
    _mm256_storeu_ps(reinterpret_cast<float*>(result + done), function(in));
  }
}

[[gnu::target("avx512f"), gnu::noinline]] void run_avx512(void* entry, std::byte* result,
                                                          const std::byte* x, i64 bytes) {
  const auto function = reinterpret_cast<__m512 (*)(__m512)>(entry);
  for (i64 done = 0; done < bytes; done += sizeof(__m512)) {
    const __m512 in = _mm512_loadu_ps(reinterpret_cast<const float*>(x + done));
    _mm512_storeu_ps(reinterpret_cast<float*>(result + done), function(in));
  }
}

bool is_wide() { return runtime::cpu::simd_level() == Simd::avx512; }

// Names follow the vector function ABI: _ZGVdN8v_expf is expf on 8 lanes of AVX2.
void* look_up(ir::Function function, int size) {
  static void* const library = dlopen("libmvec.so.1", RTLD_NOW | RTLD_LOCAL);
  const auto name =
      fmt::format("_ZGV{}N{}v_{}{}", is_wide() ? 'e' : 'd', (is_wide() ? 64 : 32) / size,
                  ir::row_of(function).name, size == 4 ? "f" : "");
  return library ? dlsym(library, name.c_str()) : nullptr;
}

template <ir::Function kFunction, int kSize>
Found find_one() {
  static constinit std::atomic<void*> entry = nullptr;
  if (!entry) entry = look_up(kFunction, kSize);
  if (!entry) return {};
  return {entry, [](std::byte* result, const Operand* x, i64 count) {
            (is_wide() ? run_avx512 : run_avx2)(entry, result, x->data,
                                                round_up(count, kChunk) * kSize);
          }};
}

template <ir::Function... kOffered>
Found find_among(ir::Function function, int size) {
  Found found;
  ((found = function != kOffered ? found
            : size == 4          ? find_one<kOffered, 4>()
                                 : find_one<kOffered, 8>()),
   ...);
  return found;
}

// pow, cbrt and the functions of other bases are left out, because callers count on exact results
// such as 10.0 ** 3.
Found find(ir::Function function, DType dtype) {
  using enum ir::Function;
  if (!is_float(dtype) || runtime::cpu::simd_level() == Simd::baseline) return {};
  return find_among<exp, expm1, log, log1p, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh,
                    asinh, acosh, atanh, erf, erfc>(function, size_of(dtype));
}

#else
Found find(ir::Function, DType) { return {}; }
#endif

}  // namespace

const void* vector_math_function(ir::Function function, DType dtype) {
  return find(function, dtype).function;
}

Loop vector_math_loop(ir::Function function, DType dtype) { return find(function, dtype).loop; }

}  // namespace matfuse::blocks
