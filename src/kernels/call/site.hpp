// A call whose operands and results are in memory, as a library takes them.
#pragma once

#include "ir/routine.hpp"
#include "plan/lowering.hpp"

namespace matfuse::kernels {

// Row-major items, one after another.
struct Place {
  plan::Access access;
  i64 item_bytes;

  template <class T = std::byte>
  T* of_item(const plan::Bindings& bindings, i64 item) const {
    return reinterpret_cast<T*>(bindings.origin(access) + item * item_bytes);
  }
};

struct CallSite {
  // Emits the maps that make the operands row-major, with the copy that a routine works on in
  // place.
  CallSite(const plan::Task& task, plan::Lowering& lowering);

  ir::Call call;
  i64 items;
  std::vector<Place> operands, results;
  plan::Step step;  // with neither flops nor an action
};

bool is_row_major(const plan::Formula& operand);

}  // namespace matfuse::kernels
