#include "blocks/each_element.hpp"
#include "device/wide.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::blocks {
namespace {

// Whether a function can meet operands of type T, once they are promoted.
template <class T>
constexpr bool meets(ir::Accepts accepts) {
  using enum ir::Accepts;
  if (scalar::kIsBool<T>) return accepts == any || accepts == bits || accepts == truth;
  if (scalar::kIsFloat<T>) return accepts != bits && accepts != shiftable && accepts != truth;
  return accepts != real && accepts != ratio && accepts != truth;
}

// Division and library calls stay scalar, so one version of those is enough.
template <auto kLoop, int kCost>
Loop best_version() {
  constexpr int kCostliestVectorised = 8;
  if constexpr (kCost <= kCostliestVectorised) {
    return runtime::cpu::vectorised<kLoop>();
  } else {
    return kLoop;
  }
}

template <class T>
Loop loop_for(ir::Function function) {
#define MATFUSE_CASE(name, accepts, cost, ...)                                   \
  case ir::Function::name:                                                       \
    if constexpr (meets<T>(ir::Accepts::accepts)) {                              \
      return best_version<&each_element<&scalar::name<T>, __VA_ARGS__>, cost>(); \
    }                                                                            \
    return nullptr;
#define MATFUSE_FUNCTION_1(name, accepts, gives, cost, code) MATFUSE_CASE(name, accepts, cost, T)
#define MATFUSE_FUNCTION_2(name, accepts, gives, cost, code) MATFUSE_CASE(name, accepts, cost, T, T)
  switch (function) {
#include "matfuse/elementwise.def"
    MATFUSE_CASE(significand, real, 4, T)
    MATFUSE_CASE(exponent, real, 4, T)
    MATFUSE_CASE(scale, real, 8, T, T)
    default: return nullptr;
  }
#undef MATFUSE_CASE
}

}  // namespace

Loop function_loop(ir::Function function, DType dtype) {
  if (const Loop loop = vector_math_loop(function, dtype)) return loop;
  return with_type(dtype, [&]<class T>(T) { return loop_for<T>(function); });
}

}  // namespace matfuse::blocks
