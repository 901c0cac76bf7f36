// Tasks that fall apart into independent items, each of which can run every stage by itself.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/lowering.hpp"

namespace matfuse::kernels::items {

// An item's share of a buffer that the group writes and reads again. It never leaves the chip.
struct Value {
  DType dtype;
  i64 elements;
};

// An access to a value names it in place of a buffer, and counts from the item's first element.
constexpr plan::BufferId naming(int value) { return -2 - value; }
constexpr bool is_on_chip(const plan::Access& access) { return access.buffer < -1; }
constexpr int value_in(const plan::Access& access) { return -2 - access.buffer; }

// The extent of a gather whose index is an offset, the same for all items, that needs no clamp.
constexpr i64 kAlwaysInRange = -1;

// A load from a slice of the group's own buffer moves by `stride` at each step of the loop `slot`.
inline bool walks(const plan::Instruction& load) {
  return load.kind == plan::Instruction::Kind::load && load.extent > 0;
}

// A reduction, or a product: the sum of its terms' two results multiplied.
struct Fold {
  ir::Reduction reduction;
  plan::Formula terms;  // over the stage's domain, and then the axes that are folded

  bool is_product() const { return terms.results.size() == 2; }
};

struct Stage;

struct Loop {
  int number;
  i64 count;
  std::vector<plan::LoopControl::Slice> slices;
  std::vector<Stage> test, body;
  std::optional<plan::Access> stop;
  bool is_along_axis = false;  // as `steps_along_axis` says
};

// A loop, or one pass over a domain: first the axes of the items, and then those of one item.
struct Stage {
  std::optional<Loop> loop;
  std::optional<Fold> fold;  // gives the store its argument
  plan::Formula store;       // a result without a destination moves where the first is stored
  bool is_common = false;    // it is the same for all items, and each does it again

  bool folds(const plan::Formula& own) const { return &own != &store; }
  bool scatters() const { return store.results.size() > store.destinations.size(); }
};

struct Group {
  Shape items;                      // empty if the whole work is one item
  std::vector<plan::Task> opening;  // ordinary maps that must run first
  std::vector<Stage> stages;
  std::vector<Value> values;
  std::vector<plan::BufferId> updated;  // large states that stay in memory

  std::size_t tasks = 1;  // how many it stands for

  Shape own_axes(const plan::Formula& formula) const {
    return {formula.domain.begin() + std::ssize(items), formula.domain.end()};
  }
  i64 elements(const Stage& stage) const { return element_count(own_axes(stage.store)); }
  i64 terms(const Stage& stage) const {  // for each element
    return stage.fold ? element_count(own_axes(stage.fold->terms)) / elements(stage) : 0;
  }
};

// Whether a loop takes a step for each element of a short axis, and picks from its values there.
bool steps_along_axis(const plan::Task& task);

// Each way to cut a loop into items of which none touches another's data.
std::vector<Group> groups_of_loop(const plan::Task& loop, const plan::Lowering& lowering);

// Tasks, cut into these items, if that keeps the items apart.
std::optional<Group> group_of(std::span<const plan::Task> tasks, const Shape& items,
                              const plan::Lowering& lowering);

// Each way for the tasks at the front of a list, up to a loop or as far as the items stay apart.
std::vector<Group> groups_at_front(std::span<const plan::Task> tasks, i64 fewest_items,
                                   const plan::Lowering& lowering);

// Each way for several tasks at the front to include loops. For each, the groups that end at
// different tasks, with the shortest first.
std::vector<std::vector<Group>> groups_around_loops(std::span<const plan::Task> tasks,
                                                    const plan::Lowering& lowering);

}  // namespace matfuse::kernels::items
