// Choosing among the methods for one task.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <span>
#include <string>

#include "base/log.hpp"
#include "plan/lowering.hpp"

namespace matfuse::kernels {

// Gives its own time for a problem, or nothing if that is outside its range.
template <class Problem>
using MethodFor = std::optional<plan::Bid>(const Problem& problem, const plan::Lowering& lowering);

template <class Problem>
struct NamedMethod {
  const char* name;
  MethodFor<Problem>* method;
};

// One of them must take every problem. `describe(name)` words a bid for the log.
template <class Problem, class Describe>
plan::Bid least_bid(std::span<const NamedMethod<Problem>> methods, const Problem& problem,
                    const plan::Lowering& lowering, const Describe& describe) {
  std::optional<plan::Bid> least;
  for (const auto& [name, method] : methods) {
    std::optional<plan::Bid> bid = method(problem, lowering);
    if (!bid) continue;
    if (logging(LogLevel::kernels)) {
      log_line(fmt::format("a bid of {:.2f} us for {}", bid->seconds * 1e6, describe(name)));
    }
    if (!least || bid->seconds < least->seconds) least = std::move(bid);
  }
  return std::move(least).value();
}

}  // namespace matfuse::kernels
