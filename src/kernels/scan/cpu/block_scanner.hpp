// Scans one block after another along an axis, for any operator on tuples.
#pragma once

#include "blocks/arrangement.hpp"
#include "blocks/evaluator.hpp"
#include "kernels/scan/cpu/loops.hpp"
#include "kernels/scan/rule.hpp"

namespace matfuse::kernels::scan {

// A block for each member of a tuple.
using Tuple = std::vector<std::byte*>;

struct Operator {
  Operator(const plan::Formula& rule, const plan::Formula& identities, i64 capacity, i64 length);

  blocks::Routine rule;  // over one axis
  blocks::Routine identities;
  std::vector<int> bytes;  // of each member
  Grouping grouping;
  RunningLoop running = nullptr;
  std::optional<DType> float_sum;  // its type, if that is what it is
  int levels = 0;                  // of the tree of runs along an axis of that length

  int members() const { return static_cast<int>(bytes.size()); }
};

// For one thread. Only a block of one segment can continue the block before it.
//
// A run of blocks hands on a carry. If the grouping is pairwise, a run ends after a few rows, and
// its total becomes a leaf of a binary tree. Later rows are joined to the total of that tree.
class BlockScanner {
 public:
  BlockScanner(const Operator& op, const plan::Bindings& bindings, bool exclusive);

  // Where to put the next block.
  const Tuple& input() const { return values_; }

  // Gives the scanned block, which lasts until the next is put in.
  blocks::Evaluator::Blocks scan(blocks::Extents extents);

  // For a sum of floats: whether the last block's sums overflowed. Inf and NaN in the data do not.
  bool has_overflowed() const { return has_overflowed_; }

  void restart() { rows_in_run_ = runs_ = 0; }

  // The total of all that has come since the last restart. It lasts as the scanned block does.
  const std::byte* total(int member) const { return address({values_, last_row_}, member); }

  // Takes the first `width` elements of the input as totals of blocks that went elsewhere.
  void absorb(i64 width);

 private:
  // A place in each member's block.
  struct At {
    const Tuple& tuple;
    i64 offset = 0;
  };
  // A finished subtree: its total, and that of all runs up to its end.
  struct Subtree {
    Tuple total;
    Tuple prefix;
  };

  bool has_carry() const { return rows_in_run_ > 0; }
  std::byte* address(At place, int member) const;
  void combine(At result, At earlier, At later, i64 count);
  void copy(At to, At from, i64 count, i64 rows = 1, i64 pitch = 0) const;

  void scan_row_by_row(blocks::Extents extents);
  void scan_by_doubling(blocks::Extents extents);
  void end_run(i64 width);
  void shift_in_prefix(blocks::Extents extents);
  bool is_finite(i64 count) const;

  const Operator& op_;
  bool exclusive_;
  blocks::Evaluator rule_;
  blocks::Evaluator identities_;
  runtime::cpu::Scratch memory_;
  Tuple values_;
  Tuple spare_;
  Tuple carry_;
  Tuple earlier_runs_;             // their total, in each row of a block
  Tuple earlier_row_;              // the last result, for an exclusive scan
  std::vector<Subtree> subtrees_;  // one for each set bit of `runs_`, the earliest first
  i64 rows_in_run_ = 0;
  std::uint64_t runs_ = 0;
  i64 last_row_ = 0;
  bool has_overflowed_ = false;
  std::vector<const std::byte*> arguments_;
  Tuple results_;
};

}  // namespace matfuse::kernels::scan
