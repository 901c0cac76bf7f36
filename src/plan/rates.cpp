#include "plan/rates.hpp"

#include <algorithm>
#include <cstdlib>

namespace matfuse::plan {

Rates Rates::of_cpu(int threads) {
  return {6e9 * threads, 18e9 * threads, 0.3e-6, i64{8} << 20, true};
}

// A formula's own instructions get about half of the issue slots, and indexing takes the rest.
Rates Rates::of_gpu(int architecture) {
  struct Row {
    int architecture;
    double bytes, instructions;
  };
  constexpr Row kTypical[] = {
      {75, 0.25e12, 2e12},   // T4
      {80, 1.5e12, 5e12},    // A100
      {86, 0.6e12, 9e12},    // A40
      {89, 0.75e12, 20e12},  // L40
      {90, 3e12, 15e12},     // H100
      {100, 7e12, 17e12},    // B200
      {120, 1.6e12, 24e12},  // RTX 5090
  };
  const Row row = std::ranges::min(
      kTypical, {}, [&](const Row& it) { return std::abs(it.architecture - architecture); });
  return {row.bytes, row.instructions, 2e-6, i64{32} << 20};
}

}  // namespace matfuse::plan
