#include "blocks/each_element.hpp"
#include "device/half.hpp"
#include "device/normal_quantile.hpp"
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

template <ir::Function kName, auto kFunction, class... In>
Loop best_version() {
  if constexpr (is_vectorised(kName)) {
    return runtime::cpu::vectorised<&each_element<kFunction, In...>>();
  } else {
    return &one_by_one<kFunction, In...>;
  }
}

template <class T>
Loop loop_for(ir::Function function) {
#define MATFUSE_CASE(name, accepts, ...)                                        \
  case ir::Function::name:                                                      \
    if constexpr (meets<T>(ir::Accepts::accepts)) {                             \
      return best_version<ir::Function::name, &scalar::name<T>, __VA_ARGS__>(); \
    }                                                                           \
    return nullptr;
#define MATFUSE_FUNCTION_1(name, accepts, gives, cost, code) MATFUSE_CASE(name, accepts, T)
#define MATFUSE_FUNCTION_2(name, accepts, gives, cost, code) MATFUSE_CASE(name, accepts, T, T)
  switch (function) {
#include "matfuse/elementwise.def"
    MATFUSE_CASE(significand, real, T)
    MATFUSE_CASE(exponent, real, T)
    MATFUSE_CASE(scale, real, T, T)
    MATFUSE_CASE(round_float16, real, T)
    MATFUSE_CASE(round_bfloat16, real, T)
    default: return nullptr;
  }
#undef MATFUSE_CASE
}

// These each take one type.
Loop packing_loop(ir::Function function) {
  using enum ir::Function;
  switch (function) {
    case pack_float16: return best_version<pack_float16, &scalar::pack_float16, float>();
    case pack_bfloat16: return best_version<pack_bfloat16, &scalar::pack_bfloat16, float>();
    case unpack_float16:
      return best_version<unpack_float16, &scalar::unpack_float16, std::uint16_t>();
    case unpack_bfloat16:
      return best_version<unpack_bfloat16, &scalar::unpack_bfloat16, std::uint16_t>();
    default: return nullptr;
  }
}

}  // namespace

Loop function_loop(ir::Function function, DType dtype) {
  if (const Loop loop = vector_math_loop(function, dtype)) return loop;
  if (const Loop loop = packing_loop(function)) return loop;
  return with_type(dtype, [&]<class T>(T) { return loop_for<T>(function); });
}

}  // namespace matfuse::blocks
