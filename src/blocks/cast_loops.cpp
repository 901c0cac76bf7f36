// The two functions that have no row in the table.
#include <algorithm>

#include "base/check.hpp"
#include "blocks/each_element.hpp"
#include "device/scalar.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::blocks {
namespace {

using runtime::cpu::vectorised;

template <class T>
T choose(bool condition, T x, T y) {
  return condition ? x : y;
}

// Converting the byte vectorises, where converting the bool becomes a branch.
template <class Float>
Float zero_or_one(std::uint8_t truth) {
  return std::min<int>(truth, 1);
}

template <class To, class From>
Loop conversion() {
  if constexpr (scalar::kIsFloat<To> && scalar::kIsBool<From>) {
    return vectorised<&each_element<&zero_or_one<To>, std::uint8_t>>();
  } else if constexpr (scalar::kIsSigned<To> && !scalar::kIsFloat<To> && !scalar::kIsFloat<From>) {
    return conversion<std::make_unsigned_t<To>, From>();  // the same bits, in half the code
  } else {
    return vectorised<&each_element<&scalar::cast<To, From>, From>>();
  }
}

template <class Bits>
Loop selection() {
  return vectorised<&each_element<&choose<Bits>, bool, Bits, Bits>>();
}

}  // namespace

Loop cast_loop(DType from, DType to) {
  return with_type(from, [&]<class From>(From) {
    return with_type(to, []<class To>(To) { return conversion<To, From>(); });
  });
}

Loop where_loop(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return selection<std::uint8_t>();
    case 2: return selection<std::uint16_t>();
    case 4: return selection<std::uint32_t>();
    default: invariant(size_of(dtype) == 8, "no loop selects elements of this size");
  }
  return selection<std::uint64_t>();
}

}  // namespace matfuse::blocks
