#pragma once

#include <utility>
#include <vector>

#include "matfuse/program.hpp"
#include "plan/task.hpp"

namespace matfuse::api {

// A program before anything in it depends on the device.
struct Source {
  ir::Nodes graph;
  std::vector<ArraySpec> inputs;
  std::vector<int> updates;  // for each result, the input that it is meant for, or -1
  bool reorder = true;
  bool is_gradient = false;

  // With the inputs that the results do overwrite. What goes to memory, and which routines are
  // written out, is chosen for the one kind of device. A plan `for_capture` fits any graph.
  std::pair<plan::TaskList, std::vector<int>> tasks_for(bool gpu, bool for_capture = false) const;
};

}  // namespace matfuse::api
