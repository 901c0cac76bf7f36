// Work that a library does best, such as a sort, a factorisation or a transform. Each is one
// `Routine`, in src/routines/, and reaches the graph through `ops::call`.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graphs.hpp"
#include "ir/node.hpp"
#include "matfuse/expr.hpp"

namespace matfuse::ir {

// Some consecutive items of a call. Each address is that of a row-major [count, core...].
struct Items {
  i64 count;
  std::vector<const std::byte*> operands;
  std::vector<std::byte*> results;

  template <class T>
  const T* operand(int slot) const {
    return reinterpret_cast<const T*>(operands[slot]);
  }
  template <class T>
  T* result(int slot) const {
    return reinterpret_cast<T*>(results[slot]);
  }
};

struct HostCode {
  std::function<void(const Items&)> run;  // on several threads at once, each with its own items
  double flops = 0;                       // for one item
  double nanoseconds = 0;
  int most_threads = 1 << 16;
  i64 group = 1;  // a thread gets a multiple of this many items, where it can
};

struct Routine {
  std::string_view name;

  // Its results in ordinary nodes, from operands that have their batch axes. A device that has no
  // library for it gets this. It may call other routines. Only a GPU's own routines have none.
  Exprs (*definition)(const Call& call, const Exprs& operands) = nullptr;

  // Nothing if the library is missing, or if the definition is quicker for so many items.
  std::optional<HostCode> (*on_cpu)(const Call& call, i64 items) = nullptr;

  // The first result starts as a copy of the first operand, and is worked on there. The copy fuses
  // with the code before it, and is not made if nothing else needs the operand.
  bool works_in_place = false;

  // A definition that a CPU takes instead, where it gives one, since its vectors run along the
  // batch.
  std::optional<Exprs> (*by_elements)(const Call& call, const Exprs& operands) = nullptr;

  // What a GPU takes instead, where that is quicker: nodes around calls of its own routines, which
  // are its libraries' functions or kernels, and whose operands are laid out as those need.
  std::optional<Exprs> (*for_gpu)(const Call& call, const Exprs& operands) = nullptr;

  // Those that can hold the calls that a GPU makes for it.
  Graphs graphs = Graphs::all;

  bool takes_complex = false;

  // All routines form a list, in which a graph from another process finds its own by name.
  static inline const Routine* last = nullptr;
  const Routine* earlier = std::exchange(last, this);
};

}  // namespace matfuse::ir
