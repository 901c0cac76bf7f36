// Every task that an item can do is one or two passes of the same form.
#pragma once

#include "kernels/items/group.hpp"

namespace matfuse::kernels::items {

// As stages over the task's own domain, with no item axes yet. Nothing if it has no such form.
std::optional<std::vector<Stage>> passes_of(const plan::Task& task);

// The stage with the axes in `run` first, standing for `items`, and with no axis of size 1. If
// `run` is empty, no access depends on the item.
Stage with_items_first(const Stage& stage, const std::vector<int>& run, const Shape& items);

// Each run of neighbouring axes that has the sizes of `items`, if axes of size 1 are passed over.
std::vector<std::vector<int>> runs_like(const Shape& items, const Shape& domain);

}  // namespace matfuse::kernels::items
