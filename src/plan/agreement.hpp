// Copies of a sum may be given different kernels, and so differ in their last bits. Then no score
// of one would equal a row's maximum from another, and the root of their difference could be NaN.
#pragma once

#include <map>

#include "plan/task.hpp"

namespace matfuse::plan {

// For each result of a sum or a product that has been copied, and for each copy: the first of them.
using Originals = std::map<BufferId, BufferId>;

// Whether any code for each pair relies on two copies having the same bits.
bool needs_agreement(const std::vector<Task>& tasks, const Originals& originals);

}  // namespace matfuse::plan
