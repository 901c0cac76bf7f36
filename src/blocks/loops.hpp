// A vectorised loop for each element-wise function and type.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/function.hpp"
#include "matfuse/dtype.hpp"

namespace matfuse::blocks {

// Loops work on whole chunks of this many elements. With no code for a remainder, an element's bits
// cannot depend on where it falls. The price is that their arrays need room to the chunk's end.
inline constexpr std::int64_t kChunk = 64;

inline constexpr std::int64_t kCacheLine = 64;  // bytes

struct Operand {
  const std::byte* data = nullptr;
  bool uniform = false;  // one chunk of equal elements, which stands for every chunk

  template <class T>
  const T* chunk(std::int64_t first) const {
    return reinterpret_cast<const T*>(data) + (uniform ? 0 : first);
  }
};

// Division and library calls are not. Their loops do no more than they are asked to.
constexpr bool is_vectorised(ir::Function function) {
  constexpr int kCostliest = 8;
  return ir::row_of(function).cost <= kCostliest || function == ir::Function::threefry ||
         function == ir::Function::ndtri;
}

// The result overlaps no operand.
using Loop = void (*)(std::byte* result, const Operand* operands, std::int64_t count);

// For a function in the table. `dtype` is its operands'.
Loop function_loop(ir::Function function, DType dtype);
Loop cast_loop(DType from, DType to);
Loop where_loop(DType dtype);

// For any function. `operand` is the type of its last.
inline Loop loop_of(ir::Function function, DType operand, DType result) {
  if (function == ir::Function::cast) return cast_loop(operand, result);
  return function == ir::Function::where ? where_loop(result) : function_loop(function, operand);
}

// The C library's version of a function on one whole register, and a loop around that. Both are
// null if it has none.
const void* vector_math_function(ir::Function function, DType dtype);
Loop vector_math_loop(ir::Function function, DType dtype);

}  // namespace matfuse::blocks
