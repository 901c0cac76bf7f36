// Values with an element for each pair, which their readers compute again instead of loading.
#pragma once

#include <map>
#include <optional>

#include "plan/task.hpp"

namespace matfuse::kernels::pairs {

// A sum, maximum or minimum along the last axis.
struct Contraction {
  ir::Reduction reduction;
  plan::Formula terms;
  std::optional<DType> half;  // as in plan::Task
  bool operator==(const Contraction&) const = default;
};

// A formula whose argument n is contraction n, which has one more axis.
struct Expansion {
  plan::Formula code;
  std::vector<Contraction> contractions;
};

class Unstored {
 public:
  // Takes a map, a product or a reduction of one axis, if its results can be had from formulas.
  bool add(const plan::Task& task);

  bool is_read_by(const std::vector<plan::BufferId>& reads) const;
  std::vector<plan::BufferId> buffers() const;

  // Tells that these buffers have changed, so that what was made from them can be made no more.
  void overwrite(const std::vector<plan::BufferId>& written);

  // The formula with code in place of its loads of these values. It has `contractions` of its own.
  std::optional<Expansion> expand(const plan::Formula& formula,
                                  std::vector<Contraction> contractions = {}) const;

 private:
  struct Value {
    plan::Access place;
    Expansion expansion;
    bool is_lost = false;
  };
  std::map<plan::BufferId, Value> values_;
};

}  // namespace matfuse::kernels::pairs
