// A group of items that are rows, as in a softmax, in the form that a team of threads runs.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/items/group.hpp"

namespace matfuse::kernels::rows {

// Its formulas have the rows' axes first. Their argument i is the total of fold i, and what one
// stage makes, the later ones compute again.
struct Problem {
  // How many of the tasks at the front are folds and maps of as many elements, and share an array.
  static std::size_t most_tasks(std::span<const plan::Task> tasks);

  // Nothing if an element needs another that is not in its row, or only as part of a total.
  static std::optional<Problem> of(std::span<const plan::Task> tasks,
                                   const plan::Lowering& lowering);

  int row_axes;
  std::vector<items::Fold> folds;
  plan::Formula element_code;  // what is stored for each element, and then each fold's terms
  plan::Formula row_code;      // what is stored for each row, with the other axes of size 1
};

}  // namespace matfuse::kernels::rows
