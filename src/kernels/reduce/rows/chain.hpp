// Consecutive reductions and maps in which no row of an array depends on another, as in a softmax.
// A row is the elements that one total is made from.
#pragma once

#include <functional>
#include <vector>

#include "plan/task.hpp"

namespace matfuse::kernels {

// Its formulas are over the reductions' input, and their argument i is the total of reduction i.
// What one task writes, the later ones compute again rather than load.
class RowChain {
 public:
  struct Stage {
    ir::Reduction reduction;
    plan::Formula operand;
  };

  using Needed = std::function<bool(plan::BufferId)>;

  // An empty chain, for the rows of a reduction's task.
  explicit RowChain(const plan::Task& model);

  // Returns false, and changes nothing, if the task cannot follow the others or gains nothing.
  bool add(const plan::Task& task);

  const std::vector<int>& axes() const { return axes_; }
  const std::vector<Stage>& stages() const { return stages_; }

  // Its results are what is stored for each element, and then each stage's operand.
  plan::Formula element_code(const Needed& needed) const;

  // What is stored once for each row, over a domain whose reduced axes have size 1.
  plan::Formula row_code(const Needed& needed) const;

 private:
  bool add_map(const plan::Formula& map);
  bool add_reduction(const plan::Task& task, const ir::Reduce& reduce);
  bool add_row_store(const plan::Formula& store);
  bool add_store(const plan::Formula& store);

  std::vector<int> axes_;
  Shape row_domain_;
  std::vector<Stage> stages_;
  plan::Formula stores_;
  std::vector<plan::BufferId> touched_;
  std::vector<plan::BufferId> row_buffers_;
};

}  // namespace matfuse::kernels
