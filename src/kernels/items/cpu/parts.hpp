// A total over all the items, as parts that strips make and that are then joined in a fixed order.
#pragma once

#include "kernels/items/cpu/strip.hpp"

namespace matfuse::kernels::items {

class Parts {
 public:
  // Each `together` strips in a row add up one part, and so must be run in order by one of `seats`.
  Parts(const plan::Task& task, i64 strips, i64 together, int seats, plan::Lowering& lowering);

  plan::BufferId buffer() const { return buffer_; }

  // Where a strip leaves its total, or that of its scaled terms.
  void* place(i64 strip, int seat, bool is_scaled, const plan::Bindings& outer) const;

  // Follows each strip.
  void take(i64 strip, int seat, const plan::Bindings& outer) const;

  void lower_joining(const plan::Task& task, plan::Lowering& lowering) const;

 private:
  std::byte* slot(i64 number, bool is_scaled, const plan::Bindings& outer) const;

  Total total_;
  i64 together_, count_;
  i64 slots_;  // the parts, and then one for each seat if strips are added up
  plan::BufferId buffer_;
  plan::Schedule adding_;  // its second input to its first
};

}  // namespace matfuse::kernels::items
