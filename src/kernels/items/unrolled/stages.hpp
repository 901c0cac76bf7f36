// A stage that is no loop, as lines of code: one axis goes along the lanes, and the others are
// unrolled. A stage makes all its results before it stores any.
#pragma once

#include "kernels/items/unrolled/formulas.hpp"

namespace matfuse::kernels::items {

class StageWriter {
 public:
  StageWriter(const Group& group, const plan::Lowering& lowering, Symbols& symbols, Code& code,
              Formulas& formulas)
      : group_(group), lowering_(lowering), symbols_(symbols), code_(code), formulas_(formulas) {}

  // Returns whether the team has room for it.
  bool write(const Stage& stage);

 private:
  using Results = std::vector<std::vector<int>>;  // for each slot, a line for each of the store's

  int item_rank() const { return static_cast<int>(group_.items.size()); }
  bool covers(const Stage& stage, const plan::Access& to) const;
  std::vector<int> choices_for(const Stage& stage) const;
  std::optional<int> axis_for(const Stage& stage);
  std::optional<Results> results_of(const Stage& stage, int across, double limit);
  int fold(const Stage& stage, Point& at);
  void fill(Spread& value, const Stage& stage, std::size_t i, const Results& results, Point at,
            i64 first) const;
  void store(const Stage& stage, std::size_t i, const Results& results, Point at);

  const Group& group_;
  const plan::Lowering& lowering_;
  Symbols& symbols_;
  Code& code_;
  Formulas& formulas_;
  std::map<const Stage*, int> axes_;
};

}  // namespace matfuse::kernels::items
