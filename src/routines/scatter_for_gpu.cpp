// Which way a GPU takes a scatter that accumulates.
#include <algorithm>
#include <bit>

#include "matfuse/sorting.hpp"
#include "routines/scatter.hpp"

namespace matfuse::routines {
namespace {

using namespace ops;
using ir::Function;

constexpr i64 kMostInNodes = 8;  // positions, so that the loop around them can be one kernel
constexpr i64 kMostTerms = i64{1} << 31;
constexpr i64 kElementsOnChip = 24 << 10;
constexpr i64 kShortestRowBytes = 64;  // for which one sort of the positions costs little

// Whether an exact sum's table is small enough, beside its terms.
bool suits_limbs(const Expr& target, const Expr& values) {
  constexpr i64 kBytesForTerm = 16, kSpareBytes = 4 << 20;
  if (values.size() >= kMostTerms) return false;
  const bool has_rows = target.shape()[2] * size_of(target.dtype()) >= kShortestRowBytes;
  const i64 positions = values.size() / target.shape()[2];
  const i64 allowed = kBytesForTerm * positions + kSpareBytes;
  return (!has_rows || target.size() <= kElementsOnChip) &&
         target.size() <= allowed / (8 * Limbs(target.dtype(), values.size()).planes());
}

Expr by_atomics(const ir::Call& call, const Exprs& operands, DType dtype) {
  const Expr &target = operands[0], &positions = operands[1], &values = operands[2];
  const Expr column = reshape(positions, {positions.size(), 1});
  const i64 inner = target.shape()[2];
  const Exprs wide = {astype(target, dtype), astype(values, dtype),
                      broadcast_to(inner == 1 ? column : column * inner, values.shape())};
  const Expr result =
      ops::call(kCombineByAtomics, 0, wide, {{dtype, target.shape()}}, call.settings)[0];
  return astype(result, target.dtype());
}

}  // namespace

Limbs::Limbs(DType dtype, i64 terms)
    : bits(63 - std::max(static_cast<int>(std::bit_width<std::uint64_t>(terms - 1)), 24)) {
  const int highest_bit = dtype == DType::float32 ? 254 + 23 : 2046 + 52;
  count = (highest_bit + bits - 1) / bits + 1;
}

std::optional<Exprs> combine_at_for_gpu(const ir::Call& call, const Exprs& operands) {
  const Expr &target = operands[0], &positions = operands[1], &values = operands[2];
  if (positions.size() <= kMostInNodes) return {};
  const auto function = static_cast<Function>(call.settings[0]);
  const DType dtype = target.dtype();
  const bool is_narrow = size_of(dtype) < 4;
  const bool is_widened = is_narrow && target.size() <= values.size() && values.size() < kMostTerms;
  const bool rounds = is_float(dtype) && function == Function::add;
  if (function != Function::multiply &&
      (rounds ? suits_limbs(target, values) : !is_narrow || is_widened)) {
    return Exprs{by_atomics(call, operands, is_narrow ? DType::int32 : dtype)};
  }
  // The clip changes nothing, but shows the sort how few digits there are.
  const Expr order = argsort(clip(positions, 0, target.shape()[1] - 1));
  return ops::call(kCombineRuns, 0,
                   {target, values, take(positions, order, 0, TakeMode::clip), order}, call.results,
                   call.settings);
}

const ir::Routine kCombineByAtomics{.name = "combine by atomics", .works_in_place = true};
const ir::Routine kCombineRuns{.name = "combine runs", .works_in_place = true};

}  // namespace matfuse::routines
