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
constexpr i64 kFewestDealt = 1 << 20, kMostDealtBytes = i64{1} << 32;
constexpr i64 kTableBytesForRow = 16, kSpareTableBytes = 8 << 20;
constexpr i64 kShortestRowBytes = 64;  // for which one sort of the positions costs little

// The routine for a sum of floats, unless that is best done in sorted runs.
const ir::Routine* exact_sum_for(const Expr& target, const Expr& values) {
  const i64 terms = values.size(), inner = target.shape()[2];
  if (terms >= kMostTerms) return nullptr;
  const bool is_on_chip = target.size() <= kElementsOnChip;
  if (!is_on_chip && inner * size_of(target.dtype()) >= kShortestRowBytes) return nullptr;
  const i64 limb_bytes = 8 * Limbs(target.dtype(), terms).planes();
  const bool fills_buckets =
      terms >= kFewestDealt && target.size() <= std::min(2 * terms, kMostDealtBytes / limb_bytes);
  if (!is_on_chip && fills_buckets) return &kSumInBuckets;
  const i64 allowed = kTableBytesForRow * (terms / inner) + kSpareTableBytes;
  return target.size() <= allowed / limb_bytes ? &kCombineByAtomics : nullptr;
}

// Narrow integers are widened, which is a pass over the target.
const ir::Routine* in_any_order(Function function, const Expr& target, const Expr& values) {
  if (function == Function::multiply) return nullptr;
  if (function == Function::add && is_float(target.dtype())) return exact_sum_for(target, values);
  const bool can_widen = target.size() <= values.size() && values.size() < kMostTerms;
  return size_of(target.dtype()) >= 4 || can_widen ? &kCombineByAtomics : nullptr;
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
  if (const ir::Routine* routine = in_any_order(function, target, values)) {
    const DType dtype = size_of(target.dtype()) < 4 ? DType::int32 : target.dtype();
    const Expr column = reshape(positions, {positions.size(), 1});
    const i64 inner = target.shape()[2];
    const Exprs wide = {astype(target, dtype), astype(values, dtype),
                        broadcast_to(inner == 1 ? column : column * inner, values.shape())};
    const Expr result = ops::call(*routine, 0, wide, {{dtype, target.shape()}}, call.settings)[0];
    return Exprs{astype(result, target.dtype())};
  }
  // The clip changes nothing, but shows the sort how few digits there are.
  const Expr order = argsort(clip(positions, 0, target.shape()[1] - 1));
  return ops::call(kCombineRuns, 0,
                   {target, values, take(positions, order, 0, TakeMode::clip), order}, call.results,
                   call.settings);
}

const ir::Routine kCombineByAtomics{.name = "combine by atomics", .works_in_place = true};
const ir::Routine kSumInBuckets{.name = "sum in buckets", .works_in_place = true};
const ir::Routine kCombineRuns{.name = "combine runs", .works_in_place = true};

}  // namespace matfuse::routines
