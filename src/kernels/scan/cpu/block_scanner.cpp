#include "kernels/scan/cpu/block_scanner.hpp"

#include <bit>
#include <cfenv>
#include <cmath>

#include "blocks/copy.hpp"

namespace matfuse::kernels::scan {
namespace {

using blocks::Extents;

constexpr i64 kShortestRun = kLongestRun / 2;

// A block has room before it for an exclusive scan's first row.
i64 room_for(const Operator& op) { return blocks::padded_bytes(op.rule.capacity(), sizeof(i64)); }
int rooms_per_member(const Operator& op) { return 7 + 2 * op.levels; }

}  // namespace

Operator::Operator(const plan::Formula& rule, const plan::Formula& identities, i64 capacity,
                   i64 length)
    : rule(plan::reindex(rule, {capacity}, {.rank = 1}), capacity),
      identities(identities, 1),
      grouping(grouping_for(rule)) {
  for (const int result : rule.results) bytes.push_back(size_of(rule.code[result].dtype));
  const std::optional<ir::Function> function = sole_function(rule);
  if (function) running = running_loop(*function, rule.result_dtype());
  if (is_float_sum(rule)) float_sum = rule.result_dtype();
  if (grouping == Grouping::pairwise) levels = std::bit_width<std::uint64_t>(length / kShortestRun);
}

BlockScanner::BlockScanner(const Operator& op, const plan::Bindings& bindings, bool exclusive)
    : op_(op),
      exclusive_(exclusive),
      rule_(op.rule, bindings),
      identities_(op.identities, bindings),
      memory_(op.members() * rooms_per_member(op) * room_for(op)),
      subtrees_(op.levels),
      arguments_(2 * op.members()),
      results_(op.members()) {
  std::byte* free = memory_.data();
  const auto take_room = [&] { return std::exchange(free, free + room_for(op)); };
  for (int member = 0; member < op.members(); ++member) {
    for (Tuple* block : {&values_, &spare_}) {
      take_room();
      block->push_back(take_room());
    }
    for (Tuple* row : {&carry_, &earlier_runs_, &earlier_row_}) row->push_back(take_room());
    for (Subtree& subtree : subtrees_) {
      subtree.total.push_back(take_room());
      subtree.prefix.push_back(take_room());
    }
  }
  if (exclusive) identities_.run({});
}

std::byte* BlockScanner::address(At place, int member) const {
  return place.tuple[member] + place.offset * op_.bytes[member];
}

void BlockScanner::combine(At result, At earlier, At later, i64 count) {
  for (int member = 0; member < op_.members(); ++member) {
    arguments_[member] = address(earlier, member);
    arguments_[op_.members() + member] = address(later, member);
    results_[member] = address(result, member);
  }
  rule_.run_into(results_, {{0, count}}, arguments_);
}

void BlockScanner::copy(At to, At from, i64 count, i64 rows, i64 pitch) const {
  for (int member = 0; member < op_.members(); ++member) {
    blocks::copy_rows(address(to, member), pitch, address(from, member), pitch, rows, count,
                      op_.bytes[member]);
  }
}

// The rule runs to the end of a chunk, which would spoil the next row if it wrote in place.
void BlockScanner::scan_row_by_row(Extents extents) {
  const i64 width = extents.inner;
  for (i64 row = 0; row < extents.outer * extents.middle; ++row) {
    const At here = {values_, row * width};
    if (row % extents.middle != 0) {
      combine({spare_}, {values_, here.offset - width}, here, width);
    } else if (has_carry()) {
      combine({spare_}, {carry_}, here, width);
    } else {
      continue;
    }
    copy(here, {spare_}, width);
  }
}

// Hillis and Steele's scan. It does more work, but all of it in long element-wise loops.
void BlockScanner::scan_by_doubling(Extents extents) {
  const i64 pitch = extents.middle * extents.inner;
  if (has_carry()) {
    combine({spare_}, {carry_}, {values_}, extents.inner);
    copy({values_}, {spare_}, extents.inner);
  }
  for (i64 reach = extents.inner; reach < pitch; reach *= 2) {
    combine({spare_, reach}, {values_}, {values_, reach}, extents.outer * pitch - reach);
    copy({spare_}, {values_}, reach, extents.outer, pitch);
    std::swap(values_, spare_);
  }
}

// As in adding one to a binary number, subtrees of equal size merge.
void BlockScanner::end_run(i64 width) {
  int top = std::popcount(runs_);
  for (int merges = std::countr_one(runs_); merges > 0; --merges) {
    combine({spare_}, {subtrees_[--top].total}, {carry_}, width);
    copy({carry_}, {spare_}, width);
  }
  Subtree& last = subtrees_[top];
  std::swap(last.total, carry_);
  if (top == 0) {
    copy({last.prefix}, {last.total}, width);
  } else {
    combine({last.prefix}, {subtrees_[top - 1].prefix}, {last.total}, width);
  }
  for (int member = 0; member < op_.members(); ++member) {
    blocks::copy_rows(earlier_runs_[member], width, last.prefix[member], 0,
                      op_.rule.capacity() / width, width, op_.bytes[member]);
  }
  ++runs_;
  rows_in_run_ = 0;
}

// Seen from one row earlier, each segment then starts with what came before it.
void BlockScanner::shift_in_prefix(Extents extents) {
  const i64 width = extents.inner;
  if (has_carry() || runs_ > 0) return copy({values_, -width}, {earlier_row_}, width);
  const i64 shape[] = {extents.outer, width};
  const i64 strides[] = {extents.middle * width, 1};
  const i64 fixed[] = {0, 0};
  for (int member = 0; member < op_.members(); ++member) {
    blocks::copy({address({values_, -width}, member), strides}, {identities_.result(member), fixed},
                 shape, 2, op_.bytes[member]);
  }
}

bool BlockScanner::is_finite(i64 count) const {
  const auto all_finite = [&](const auto* sums) {
    return std::all_of(sums, sums + count, [](auto sum) { return std::isfinite(sum); });
  };
  return std::ranges::all_of(values_, [&](const std::byte* sums) {
    return op_.float_sum == DType::float32 ? all_finite(reinterpret_cast<const float*>(sums))
                                           : all_finite(reinterpret_cast<const double*>(sums));
  });
}

blocks::Evaluator::Blocks BlockScanner::scan(Extents extents) {
  constexpr i64 kNarrowestRow = 16;
  const i64 width = extents.inner;
  const bool is_pairwise = op_.grouping == Grouping::pairwise;
  if (op_.float_sum && std::fetestexcept(FE_OVERFLOW)) std::feclearexcept(FE_OVERFLOW);
  if (is_pairwise && rows_in_run_ >= kShortestRun) end_run(width);

  if (width >= kNarrowestRow && (!is_pairwise || extents.middle <= kLongestRun)) {
    scan_row_by_row(extents);
  } else if (op_.running && (width == 1 || !is_pairwise)) {
    op_.running(values_[0], extents, has_carry() ? carry_[0] : nullptr);
  } else {
    scan_by_doubling(extents);
  }
  last_row_ = (extents.middle - 1) * width;
  copy({carry_}, {values_, last_row_}, width);
  if (runs_ > 0) {
    combine({spare_}, {earlier_runs_}, {values_}, extents.middle * width);
    std::swap(values_, spare_);
  }
  // The processor's flag costs nothing to keep, but the padding of a block may raise it too.
  has_overflowed_ = op_.float_sum && std::fetestexcept(FE_OVERFLOW) &&
                    !is_finite(extents.outer * extents.middle * width);
  if (exclusive_) {
    shift_in_prefix(extents);
    copy({earlier_row_}, {values_, last_row_}, width);
  }
  rows_in_run_ += extents.middle;

  for (int member = 0; member < op_.members(); ++member) {
    arguments_[member] = address({values_, exclusive_ ? -width : 0}, member);
  }
  return std::span(arguments_).first(op_.members());
}

// Such a total is a whole run, or the next terms would be added to it one by one.
void BlockScanner::absorb(i64 width) {
  scan({1, 1, width});
  rows_in_run_ = kShortestRun;
}

}  // namespace matfuse::kernels::scan
