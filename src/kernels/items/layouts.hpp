// A buffer that a group writes is seen as [blocks, items, rest]. The items are independent if every
// access to such a buffer has its own item in the middle, which the addresses prove or refute.
#pragma once

#include <map>

#include "kernels/items/group.hpp"

namespace matfuse::kernels::items {

// Every formula here has the items' axes first.
class Layouts {
 public:
  explicit Layouts(Shape items) : items_(std::move(items)) {}

  bool knows(plan::BufferId buffer) const {
    return layouts_.contains(buffer) || slices_.contains(buffer);
  }
  const std::vector<Value>& values() const { return values_; }

  // These turn accesses to the group's buffers into accesses to values, or return false if one may
  // leave its item. A buffer's first store covers it, and so tells its layout.
  bool localize_loads(plan::Formula& formula) const;
  bool localize_stores(plan::Formula& formula);

  // Whether a load from one of the group's buffers would stay in it with no guards.
  bool stays_inside(const plan::Access& load, const Shape& domain) const;

  // `current` has its first contents, and a loop will give it others through `next`.
  void add_state(plan::BufferId current, plan::BufferId next);

  bool add_slice(const plan::LoopControl::Slice& slice, const Loop& loop);

  // Accesses to the buffer that this formula fills are checked, and keep their addresses.
  void leave_in_memory(const plan::Formula& start);

 private:
  struct Layout {
    DType dtype;
    i64 elements;  // of one item
    i64 rest;      // from one item to the next, or 0 if all items share the buffer
    int value;     // or -1 if it stays in memory
  };

  struct Facts {
    bool is_common;
    i64 factor = 1;  // of each element
  };

  struct Slice {
    plan::LoopControl::Slice place;
    int loop;
    i64 steps;
  };

  Layout layout_of(const plan::Access& whole, const Shape& domain) const;
  void add_value(plan::BufferId buffer, Layout layout);
  bool depends_on_item(const ir::Affine& affine) const;
  std::optional<ir::Affine> within_item(ir::Affine element, const Shape& domain,
                                        const ir::Guards& guards, const Layout& layout) const;
  i64 known_factor(const plan::Formula& formula, int position) const;
  bool keeps_item(const plan::Formula& formula, int offset, const Layout& layout) const;
  void split_position(plan::Instruction& gather, const plan::Formula& formula) const;

  Shape items_;
  std::map<plan::BufferId, Layout> layouts_;
  std::map<plan::BufferId, Slice> slices_;
  std::vector<Value> values_;
  std::vector<Facts> facts_;  // by value
};

}  // namespace matfuse::kernels::items
