// What the two streaming kernels have in common on the host: see share.cuh and finish.cuh.
#pragma once

#include <functional>

#include "codegen/kernel_builder.hpp"
#include "kernels/pairs/sides.hpp"
#include "kernels/pairs/stream.hpp"

namespace matfuse::kernels::pairs {

// Flags by which one kernel asks another to do rows again: one for any row, then perhaps one each.
struct Doubts {
  plan::BufferId buffer = -1;
  bool are_by_row = false;
  bool clears = false, marks = false, heeds = false;  // what this stream does with them
};

struct Shares {
  int block_rows = 0, tile_columns = 0;
  int slab = 0;  // of the product's columns
  ir::Band band;
  i64 parts = 1;
  double seconds = 0;

  i64 slabs(const Stream& stream) const { return slab == 0 ? 1 : ceil_div(stream.width(), slab); }
  i64 blocks(const Stream& stream) const { return ceil_div(stream.rows(), block_rows); }
  i64 tiles(const Stream& stream) const { return ceil_div(stream.columns(), tile_columns); }
  i64 items(const Stream& stream) const {
    return stream.matrices() * blocks(stream) * slabs(stream) * parts;
  }

  // Chooses the parts and estimates the seconds, given how many blocks run at once, and how long
  // the whole GPU takes for a pair.
  void divide(const Stream& stream, i64 at_once, double pair_seconds, const plan::Rates& rates);
};

// The stream's element-wise code, parted for the kernels.
Sides sides_of(const Stream& stream);

// Simple instructions for each pair, besides those of the scores and the product.
double work_of(const Stream& stream, const plan::Target& target);

int row_bytes(const Stream& stream);     // that a thread holds for each of its rows
int column_bytes(const Stream& stream);  // of a device::pairs::Column, at most

class Launch {
 public:
  Launch(const Stream& stream, const Shares& shares, const Doubts& doubts,
         plan::Lowering& lowering);

  // Gives a streaming kernel what a device::pairs::Folder needs, for runs of `width` columns.
  void add_to(codegen::KernelBuilder& kernel, int width, bool on_tensor_cores) const;

  plan::Step describe(std::string_view method) const;

  // The kernel that joins the totals and runs the stores, unless the streaming one does that.
  void emit_finish() const;

 private:
  void add_totals(codegen::KernelBuilder& kernel, bool writes) const;
  void add_stores(codegen::KernelBuilder& kernel) const;
  int store_width() const;
  i64 pieces() const { return std::max<i64>(stream_.width() / store_width(), 1); }

  const Stream& stream_;
  Shares shares_;
  Doubts doubts_;
  plan::Lowering& lowering_;
  bool finishes_;  // from the streaming kernel's registers, with no totals in memory
  plan::BufferId totals_ = -1, sums_ = -1;
};

// A way to run a stream, and how long it should take.
struct Kernel {
  double seconds;
  std::function<void(const Doubts&, plan::Lowering&)> emit;
};

std::optional<Kernel> on_plain_cores(const Stream& stream, const plan::Lowering& lowering,
                                     bool is_fallback);

// How the tensor cores make scores, on which their last bits depend.
struct Scoring {
  int depth;                  // of a chunk
  std::optional<DType> half;  // if they are products of halves

  static Scoring of(const std::vector<const Stream*>& streams);
};

std::optional<Kernel> on_tensor_cores(const Stream& stream, const Scoring& scoring,
                                      const plan::Lowering& lowering);

}  // namespace matfuse::kernels::pairs
