// Turns tasks into a group's stages, for as long as they keep its items apart.
#pragma once

#include "kernels/items/layouts.hpp"

namespace matfuse::kernels::items {

// Between two dense arrays with the shape and type of `like`.
plan::Formula copying(const plan::Formula& like, plan::BufferId from, plan::BufferId to);

class Builder {
 public:
  // Where the items' sizes stand twice in a shape, the later are tried first if `from_end`.
  Builder(const Shape& items, bool from_end)
      : group_{.items = items},
        layouts_(items),
        rank_(static_cast<int>(items.size())),
        from_end_(from_end) {}

  // Whether a stage's loads or its stores mean the buffer in memory, and not the group's own copy.
  enum class Edge { none, enters, leaves };

  bool add(const plan::Task& task, std::vector<Stage>& stages, bool is_outermost = false);
  bool place(const Stage& pass, std::vector<Stage>& stages, Edge edge = Edge::none);
  Group finish(std::vector<Stage> stages) &&;

 private:
  bool may_be_common(const Stage& pass) const;
  bool leave_in_memory(const plan::Task& loop, const plan::Formula& start);
  bool enter_state(const plan::Task& loop, std::size_t i, std::vector<Stage>& stages,
                   bool is_outermost);
  bool add_loop(const plan::Task& task, std::vector<Stage>& stages, bool is_outermost);

  Group group_;
  Layouts layouts_;
  const int rank_;
  const bool from_end_;
  int stage_count_ = 0, loop_count_ = 0;
};

}  // namespace matfuse::kernels::items
