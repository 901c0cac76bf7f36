// The part of a functor's code that is arithmetic on halves, for device/twins.cuh. It needs only
// arguments, loads and constants, and so comes ahead of the loop over the lanes.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "plan/formula.hpp"

namespace matfuse::codegen {

class Twins {
 public:
  // `halves` is as in Vectorization. With none, nothing is taken.
  Twins(const plan::Formula& formula, std::span<const std::optional<DType>> halves)
      : formula_(formula), halves_(halves) {}

  // Instructions are shown in order: a load with the name of its vector, and any other to `take`,
  // which gives a lane's value if it is a rounding that can be done here.
  void note_load(int position, std::string vector) { names_[position] = std::move(vector); }
  std::optional<std::string> take(int position);

  const std::string& text() const { return text_; }

 private:
  std::optional<std::string> exact(int position, DType half) const;
  std::optional<std::string> rounded(int position, DType half) const;

  const plan::Formula& formula_;
  const std::span<const std::optional<DType>> halves_;
  std::map<int, std::string> names_;  // of loads, and of the roundings that were taken
  std::string text_;
};

}  // namespace matfuse::codegen
