// Tasks in a row that work on the same independent items, as tasks on a strip of those items. What
// passes between them then needs memory for one strip only.
#pragma once

#include "kernels/items/group.hpp"

namespace matfuse::kernels::items {

class Strips {
 public:
  // The tasks at the front of a list, as far as they keep `items` apart. Some may be totals, which
  // fold over all the items.
  Strips(std::span<const plan::Task> tasks, Shape items, const plan::Lowering& lowering);

  std::size_t tasks() const { return members_.size(); }
  const Shape& items() const { return items_; }
  const std::vector<Value>& values() const { return values_; }

  struct Member {
    plan::Task task;                     // whose accesses to values count from their item's first
    std::vector<std::vector<int>> axes;  // of each item axis or -1, in each operand and the store
    bool is_total = false;
  };
  const std::vector<Member>& members() const { return members_; }

  // Where one of a strip's inputs lies.
  struct Window {
    enum class Kind {
      buffer,  // in `source`, moved by `strides` bytes for each index of the strip's first item
      total,   // the strip's own part of the total that is member number `source`
      scaled,  // the same of its scaled terms, if it `has_scaled`
      first,   // that index, as int64 values
    } kind;
    int source = 0;
    Strides strides;
    bool operator==(const Window&) const = default;
  };

  // For a strip of this shape. It adds to `windows`, whose number i is input i of the list.
  plan::TaskList tasks_for(const Shape& strip, std::vector<Window>& windows,
                           const plan::Lowering& lowering) const;

 private:
  void gather(std::span<const plan::Task> tasks,
              const std::function<bool(plan::BufferId)>& is_needed);

  Shape items_;
  std::vector<Member> members_;
  std::vector<Value> values_;
};

// How the parts of a total are joined, and their type.
struct Total {
  ir::Reduction reduction;
  DType dtype;
  i64 bytes;        // of one part
  bool has_scaled;  // parts too, as reduce/overflow.hpp describes
};
Total total_of(const plan::Task& task);

}  // namespace matfuse::kernels::items
