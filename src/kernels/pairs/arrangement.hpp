// A region's readers, gathered into as few streams as their order allows.
#pragma once

#include "kernels/pairs/region.hpp"
#include "kernels/pairs/stream.hpp"

namespace matfuse::kernels::pairs {

struct Arrangement {
  using Unit = std::variant<plan::Task, Stream>;

  // `core` starts and ends with a stream.
  std::vector<plan::Task> before, after;
  std::vector<Unit> core;

  static Arrangement of(const std::vector<Region::Part>& parts, Rules rules, bool mends);

  std::vector<const Stream*> streams() const;

  // What computes the core's results again, with exact rules at most. There is none if the core
  // overwrites something that it reads.
  std::optional<Arrangement> fallback(Rules rules) const;
};

}  // namespace matfuse::kernels::pairs
