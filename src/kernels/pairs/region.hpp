// The tasks from one that makes a value for each pair to the last that reads such a value.
#pragma once

#include <span>
#include <variant>

#include "kernels/pairs/reader.hpp"
#include "plan/lowering.hpp"

namespace matfuse::kernels::pairs {

struct Region {
  // The tasks that make pairs are gone from these. A task here has nothing to do with them.
  using Part = std::variant<plan::Task, Reader>;

  std::size_t tasks = 0;
  std::vector<Part> parts;
  double unstored_bytes = 0;

  // Nothing, unless only reductions and products need the pairs, of which there must be at least
  // `fewest`. If the first task itself reduces a formula of pairs, the region is a run of such.
  static std::optional<Region> at_front(std::span<const plan::Task> tasks, i64 fewest,
                                        plan::Lowering& lowering);
};

}  // namespace matfuse::kernels::pairs
