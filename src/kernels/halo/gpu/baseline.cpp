#include "kernels/halo/gpu/baseline.hpp"

#include <algorithm>

#include "kernels/halo/gpu/cost.hpp"
#include "kernels/items/passes.hpp"
#include "kernels/long_loops.hpp"
#include "kernels/stencil/gpu.hpp"
#include "kernels/stencil/interior.hpp"

namespace matfuse::kernels::halo {

double seconds_apart(std::span<const plan::Task> tasks, const plan::Lowering& lowering) {
  constexpr double kUnhidden = 0.25;  // of the shorter of moving and computing
  const plan::Rates rates = lowering.target().rates();
  double seconds = 0;
  for (const plan::Task& task : tasks) {
    for (const items::Stage& pass : items::passes_of(task).value_or(std::vector<items::Stage>{})) {
      const plan::Formula& work = pass.fold ? pass.fold->terms : pass.store;
      const double bytes = pass.store.bytes() + (pass.fold ? work.bytes() : 0);
      const plan::Formula usual =
          stencil::without_margins(stencil::interior_of(work).formula).formula;
      const double each = std::max(instructions_in(usual, lowering.target()),
                                   kSchedulers * stencil::words_loaded(work, lowering));
      const double computing =
          rates.seconds_to_compute(each * static_cast<double>(element_count(work.domain))) /
          kIssueRate;
      const double moving = rates.seconds_to_move(bytes) /
                            (bytes <= static_cast<double>(rates.cache_bytes) ? kCacheRate : 1);
      seconds += rates.step_seconds + std::max(computing, moving) +
                 kUnhidden * std::min(computing, moving);
    }
  }
  return seconds;
}

bool is_clearly_sooner(double seconds, double apart, const plan::Target& target) {
  constexpr double kShare = 0.8, kLaunches = 3;
  return seconds < std::min(kShare * apart, apart - kLaunches * target.rates().step_seconds);
}

}  // namespace matfuse::kernels::halo
