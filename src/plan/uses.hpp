// The places where tasks name buffers, inside their loops too.
#pragma once

#include <functional>
#include <span>

#include "plan/task.hpp"

namespace matfuse::plan {

// Calls `visit` once for each task, or part of a loop's control, that needs a buffer's contents.
void for_each_read(std::span<const Task> tasks, const std::function<void(BufferId)>& visit);

// The task's own, without those of a loop's body.
void for_each_formula(Task& task, const std::function<void(Formula&)>& visit);

void rename_in(std::span<Task> tasks, BufferId from, BufferId to);

}  // namespace matfuse::plan
