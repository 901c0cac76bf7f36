// Evaluates a formula with destinations over its domain, or any part of it.
#pragma once

#include <optional>

#include "blocks/evaluator.hpp"

namespace matfuse::blocks {

// The domain is cut into its interior, where no guard is in doubt, and slabs around that. Each has
// its own routine, so a stencil pays for its edges only there.
class Pass {
 public:
  explicit Pass(const plan::Formula& formula);

  const Shape& tile() const { return tiling_.tile(); }
  bool is_native() const { return regions_.front().routine.is_native(); }

  // Evaluates it everywhere, in parallel.
  void operator()(const plan::Bindings& bindings) const;

  // One thread's part in one call.
  class Worker {
   public:
    Worker(const Pass& pass, const plan::Bindings& bindings)
        : pass_(pass), bindings_(bindings), evaluators_(pass.regions_.size()) {}

    void run(const Box& box);  // of any size

   private:
    const Pass& pass_;
    const plan::Bindings& bindings_;
    std::vector<std::optional<Evaluator>> evaluators_;
  };

 private:
  struct Region {
    Region(const plan::Formula& whole, const Box& place);

    Box place;
    Routine routine;  // whose indices count from the corner of `place`
    bool only_copies;
    Shape tile;
  };

  std::vector<Region> regions_;
  Tiling tiling_;
  double nanoseconds_;
};

}  // namespace matfuse::blocks
