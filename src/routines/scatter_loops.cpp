// Each element of the target meets its values in their order, on one thread, as in NumPy.
#include <algorithm>

#include "device/scalar.hpp"
#include "routines/scatter.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::routines {
namespace {

using ir::Function;

constexpr i64 kColumns = 256;  // of the target, for one piece of work

// The columns `first` to `last` - 1 of one slice of the outer axis.
struct Piece {
  i64 slice, first, last;
};

struct Sizes {
  i64 rows, count, inner;
};

template <class T, Function kFunction>
T combined(T x, T y) {
  using scalar::wrapping;
  if constexpr (kFunction == Function::add) return T(wrapping(x) + wrapping(y));
  if constexpr (kFunction == Function::multiply) return T(wrapping(x) * wrapping(y));
  if constexpr (kFunction == Function::maximum) return x > y || x != x ? x : y;
  if constexpr (kFunction == Function::minimum) return x < y || x != x ? x : y;
  if constexpr (kFunction == Function::bitwise_and) return T(x & y);
  if constexpr (kFunction == Function::bitwise_or) return T(x | y);
  if constexpr (kFunction == Function::bitwise_xor) return T(x ^ y);
}

template <class T, Function kFunction>
void combine(const ir::Items& items, Sizes sizes, Piece piece) {
  const auto [rows, count, inner] = sizes;
  T* target = items.result<T>(0) + piece.slice * rows * inner;
  const T* values = items.operand<T>(2) + piece.slice * count * inner;
  const i64* positions = items.operand<i64>(1);
  for (i64 i = 0; i < count; ++i, values += inner) {
    T* row = target + positions[i] * inner;
    if (inner == 1) {
      *row = combined<T, kFunction>(*row, *values);
      continue;
    }
    for (i64 j = piece.first; j < piece.last; ++j)
      row[j] = combined<T, kFunction>(row[j], values[j]);
  }
}

template <class T>
auto loop_for(Function function) {
  if constexpr (std::is_integral_v<T>) {
    if (function == Function::bitwise_and) return &combine<T, Function::bitwise_and>;
    if (function == Function::bitwise_or) return &combine<T, Function::bitwise_or>;
    if (function == Function::bitwise_xor) return &combine<T, Function::bitwise_xor>;
  }
  if (function == Function::maximum) return &combine<T, Function::maximum>;
  if (function == Function::minimum) return &combine<T, Function::minimum>;
  if (function == Function::multiply) return &combine<T, Function::multiply>;
  invariant(function == Function::add, "a scatter has a function that it cannot combine by");
  return &combine<T, Function::add>;
}

}  // namespace

std::optional<ir::HostCode> combine_at_on_cpu(const ir::Call& call, i64 /*items*/) {
  const Shape& shape = call.operands[0].shape;
  const Sizes sizes{shape[1], call.operands[1].shape[0], shape[2]};
  const auto loop = with_type(call.operands[0].dtype, [&]<class T>(T) {
    return loop_for<T>(static_cast<Function>(call.settings[0]));
  });
  const i64 across = ceil_div(sizes.inner, kColumns), pieces = shape[0] * across;
  const auto work = static_cast<double>(element_count(call.operands[2].shape));
  const auto run = [=](const ir::Items& items) {
    runtime::cpu::in_parallel(pieces, work / static_cast<double>(pieces), [&](auto& own) {
      for (const i64 piece : own) {
        const i64 first = piece % across * kColumns;
        loop(items, sizes, {piece / across, first, std::min(first + kColumns, sizes.inner)});
      }
    });
  };
  return ir::HostCode{run, work, work};
}

}  // namespace matfuse::routines
