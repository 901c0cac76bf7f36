#include "kernels/items/cpu/write_out.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "kernels/items/cpu/scalars.hpp"
#include "kernels/reduce/overflow.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::Formula;
using plan::Instruction;
using Kind = Instruction::Kind;

struct Cell {
  int value;
  i64 element;
  auto operator<=>(const Cell&) const = default;
};

// A cell that is `first + t * step` before step t.
struct Counter {
  i64 first, step;
};
using Counters = std::map<Cell, Counter>;

// Where cells wait in memory. Those of one type share a buffer, and each has a row of all the
// items.
class Homes {
 public:
  explicit Homes(const Shape& items) : items_(items) {}

  Access of(Cell cell, DType dtype) {
    // An odd number of cache lines, so that the rows do not compete for one set of the cache.
    const i64 count = element_count(items_), size = size_of(dtype);
    const i64 row_bytes = count == 1 ? size : 64 * (ceil_div(count * size, 64) | 1);
    const auto [buffer, is_new] = buffers_.try_emplace(dtype, std::ssize(bytes));
    if (is_new) bytes.push_back(0);
    const auto [home, is_first_use] = places_.try_emplace(cell, bytes[buffer->second] / size);
    if (is_first_use) bytes[buffer->second] += row_bytes;
    Strides strides = dense_strides(items_);
    strides.insert(strides.begin(), 0);
    return {naming(buffer->second), dtype, {home->second, strides}};
  }

  std::vector<i64> bytes;

 private:
  Shape items_;
  std::map<DType, int> buffers_;
  std::map<Cell, i64> places_;
};

// Calls `visit` with each index of a shape, in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, const Visit& visit) {
  std::vector<i64> index(shape.size());
  for (i64 left = element_count(shape); left > 0; --left) {
    visit(index);
    for (auto axis = shape.size(); axis-- > 0;) {
      index[axis] = (index[axis] + 1) % shape[axis];
      if (index[axis] != 0) break;
    }
  }
}

// Some stages in a row, as one formula.
class Phase {
 public:
  Phase(const Group& group, Shape domain, Homes& homes, const Counters& counters, const Loop* loop)
      : group_(group),
        rank_(static_cast<int>(domain.size())),
        code_(std::move(domain)),
        homes_(homes),
        counters_(counters),
        loop_(loop) {}

  bool add(std::span<const Stage> stages) {
    for (const Stage& stage : stages) add(stage);
    return is_possible_;
  }

  const std::set<Cell>& loaded() const { return loaded_; }

  // Those that start as numbers, and that `step` only adds a number to.
  Counters counters_in(Phase& step) const {
    Counters counters;
    for (const auto& [cell, next] : step.cells_) {
      if (group_.values[cell.value].dtype != DType::int64 || !cells_.contains(cell)) continue;
      const Instruction& sum = step.code_.at(next);
      if (sum.kind != Kind::apply || sum.function != ir::Function::add) continue;
      const auto first = code_.affine_at(cells_.at(cell)),
                 by = step.code_.affine_at(sum.operands[1]);
      const Instruction& old = step.code_.at(sum.operands[0]);
      const Access home = step.homes_.of(cell, DType::int64);
      const bool is_own =
          old.access.buffer == home.buffer && old.access.element.constant == home.element.constant;
      if (is_own && first && by && first->is_fixed() && by->is_fixed() &&
          step.code_.is_modest(ir::Affine::axis(rank_, 0, by->constant, first->constant))) {
        counters[cell] = {first->constant, by->constant};
      }
    }
    return counters;
  }

  // The step of a loop with a condition. Once that holds, the step is still worked out, but changes
  // nothing. So it may do nothing but arithmetic on its cells.
  bool add_unless(std::span<const Stage> test, const Access& stop, std::span<const Stage> body) {
    add(test);
    const int is_done = read({value_in(stop), stop.element.constant});
    add(body);
    done_ = is_done;
    return is_possible_ && places_.empty();
  }

  // It also stores the cells that are `wanted` later.
  Formula finish(const std::set<Cell>& wanted) {
    for (const auto& [cell, value] : cells_) {
      if (!wanted.contains(cell)) continue;
      places_.push_back(homes_.of(cell, group_.values[cell.value].dtype));
      const Instruction old = {
          .kind = Kind::load, .dtype = places_.back().dtype, .access = places_.back()};
      stored_.push_back(done_ ? code_.on(ir::Function::where, {*done_, code_.add(old), value})
                              : value);
    }
    if (done_) {
      stored_.push_back(*done_);
      places_.push_back(homes_.of({-1, 0}, DType::boolean));
    }
    return code_.finish(stored_, places_);
  }

 private:
  // All of a stage's loads come before its stores.
  void add(const Stage& stage) {
    std::vector<std::pair<Access, int>> stores;
    bool is_placed = true;
    for_each_index(group_.own_axes(stage.store), [&](const std::vector<i64>& own) {
      const int total = stage.fold ? fold(*stage.fold, own) : -1;
      const ir::IndexMap map = at(own);
      const std::vector<int> results = evaluate(stage.store, map, total);
      for (std::size_t i = 0; i < stage.store.destinations.size(); ++i) {
        Access to = stage.store.destinations[i];
        to.element = compose(to.element, map);
        if (stage.scatters() && !move(to, results.back(), 1)) is_placed = false;
        stores.emplace_back(std::move(to), results[i]);
      }
    });
    for (const auto& [to, value] : stores) store(to, value);
    if (!is_placed) forget(stage.store.destinations[0]);
  }

  // A store whose place a trial does not know may have changed any cell.
  void forget(const Access& to) {
    const int anything = unknown(to.dtype);
    for (i64 i = 0; is_on_chip(to) && i < group_.values[value_in(to)].elements; ++i) {
      cells_[{value_in(to), i}] = anything;
    }
  }

  int fold(const Fold& fold, const std::vector<i64>& own) {
    const Shape axes = group_.own_axes(fold.terms);
    std::vector<int> terms;
    for_each_index({axes.begin() + std::ssize(own), axes.end()}, [&](std::vector<i64> index) {
      index.insert(index.begin(), own.begin(), own.end());
      const std::vector<int> factors = evaluate(fold.terms, at(index), -1);
      terms.push_back(fold.is_product() ? code_.on(ir::Function::multiply, factors) : factors[0]);
    });
    const int total = code_.fold(fold.reduction, terms, fold.reduction == ir::Reduction::sum);
    if (fold.is_product() || !shares_may_overflow(fold.reduction, fold.terms)) return total;
    return code_.finite_or_as_written(total, terms);
  }

  // From a step and an item to a stage's index.
  ir::IndexMap at(const std::vector<i64>& own) const {
    ir::IndexMap map{rank_, {}};
    for (int axis = 1; axis <= std::ssize(group_.items); ++axis)
      map.axes.push_back(ir::Affine::axis(rank_, axis));
    for (const i64 index : own) map.axes.push_back(ir::Affine::fixed(rank_, index));
    return map;
  }

  std::vector<int> evaluate(const Formula& formula, const ir::IndexMap& map, int argument) {
    return plan::FormulaBuilder::replay(formula, [&](Instruction it) {
      if (it.kind == Kind::argument) return argument;
      it = plan::reindex(std::move(it), map);
      return it.reads_memory() ? load(std::move(it)) : code_.add(std::move(it));
    });
  }

  // By an offset that depends only on the step and the item.
  bool move(Access& access, int offset, i64 stride) const {
    const std::optional<ir::Affine> known = code_.affine_at(offset);
    if (known) access.element = access.element + *known * stride;
    return known.has_value();
  }

  int load(Instruction it) {
    if (it.kind == Kind::gather && move(it.access, it.operands[0], it.stride)) {
      it = {.kind = Kind::load, .dtype = it.dtype, .access = it.access, .guards = it.guards};
    }
    if (code_.never_holds(it.guards)) return code_.add({.dtype = it.dtype});
    if (is_on_chip(it.access)) {
      if (it.kind != Kind::load || !it.access.element.is_fixed()) return unknown(it.dtype);
      return read({value_in(it.access), it.access.element.constant});
    }
    for (const plan::LoopControl::Slice& slice : loop_ ? loop_->slices : Slices{}) {
      if (it.access.buffer != slice.alias) continue;
      it.access.buffer = slice.source;
      it.access.element =
          it.access.element + ir::Affine::axis(rank_, 0, slice.stride / size_of(it.dtype),
                                               slice.offset / size_of(it.dtype));
    }
    const std::optional<std::size_t> earlier = stored_at(it.access, it.kind == Kind::gather);
    return earlier ? stored_[*earlier] : code_.add(std::move(it));
  }

  // A value that a trial can go on with.
  int unknown(DType dtype) {
    is_possible_ = false;
    return code_.add({.kind = Kind::argument, .dtype = dtype});
  }

  int read(Cell cell) {
    if (const auto known = cells_.find(cell); known != cells_.end()) return known->second;
    if (const auto counter = counters_.find(cell); counter != counters_.end()) {
      return code_.index(ir::Affine::axis(rank_, 0, counter->second.step, counter->second.first));
    }
    loaded_.insert(cell);
    const DType dtype = group_.values[cell.value].dtype;
    return code_.add({.kind = Kind::load, .dtype = dtype, .access = homes_.of(cell, dtype)});
  }

  void store(const Access& to, int value) {
    if (is_on_chip(to)) {
      is_possible_ &= to.element.is_fixed();
      cells_[{value_in(to), to.element.constant}] = value;
    } else if (const std::optional<std::size_t> earlier = stored_at(to, false)) {
      stored_[*earlier] = value;
    } else {
      stored_.push_back(value);
      places_.push_back(to);
    }
  }

  // Which earlier store of this step has the same address. Any other must never have it.
  std::optional<std::size_t> stored_at(const Access& access, bool may_move) {
    std::optional<std::size_t> same;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      if (places_[i].buffer != access.buffer) continue;
      const ir::Affine distance = places_[i].element + access.element * -1;
      const bool is_same = distance.is_fixed() && distance.constant == 0;
      if (is_same) same = i;
      is_possible_ &= !may_move && (is_same || code_.never_holds({distance, distance * -1}));
    }
    return same;
  }

  using Slices = std::vector<plan::LoopControl::Slice>;

  const Group& group_;
  const int rank_;
  Scalars code_;
  Homes& homes_;
  const Counters& counters_;
  const Loop* loop_;
  std::map<Cell, int> cells_;  // that it has written
  std::set<Cell> loaded_;      // that it read before it wrote them
  std::vector<int> stored_;
  std::vector<Access> places_;
  std::optional<int> done_;
  bool is_possible_ = true;
};

}  // namespace

double instructions_to_write_out(const Group& group, std::span<const Stage> stages) {
  double instructions = 0;
  for (const Stage& stage : stages) {
    if (stage.loop) return std::numeric_limits<double>::infinity();
    auto each = static_cast<double>(stage.store.code.size());
    if (stage.fold)
      each += static_cast<double>(group.terms(stage)) *
              static_cast<double>(stage.fold->terms.code.size() + 1);
    instructions += each * static_cast<double>(group.elements(stage));
  }
  return instructions;
}

const Stage& loop_in(const Group& group) {
  return *std::ranges::find_if(group.stages, [](const Stage& it) { return it.loop.has_value(); });
}

std::optional<WrittenOut> write_out(const Group& group, const Shape& items) {
  constexpr double kMostInstructions = 6000;
  const auto place = group.stages.begin() + (&loop_in(group) - group.stages.data());
  const std::span<const Stage> first(group.stages.begin(), place),
      last(place + 1, group.stages.end());
  const Loop& loop = *place->loop;
  for (const std::span<const Stage> stages :
       {first, std::span(loop.test), std::span(loop.body), last}) {
    if (instructions_to_write_out(group, stages) > kMostInstructions) return {};
  }
  if (loop.stop && !group.items.empty()) return {};

  Shape once = items;
  once.insert(once.begin(), 1);
  Shape each = once;
  each[0] = loop.count;
  Counters counters, at_end;
  Homes homes(items), trial_homes(items);
  Phase before(group, once, homes, counters, nullptr);
  if (!before.add(first)) return {};

  // Addresses that depend on a counter become affine once it is known, which takes a trial.
  Phase trial(group, each, trial_homes, counters, &loop);
  trial.add(loop.body);
  if (!loop.stop) counters = before.counters_in(trial);
  for (const auto& [cell, counter] : counters)
    at_end[cell] = {counter.first + counter.step * loop.count, 0};
  Phase step(group, each, homes, counters, &loop), after(group, once, homes, at_end, nullptr);
  if (!(loop.stop ? step.add_unless(loop.test, *loop.stop, loop.body) : step.add(loop.body)) ||
      !after.add(last))
    return {};
  std::set<Cell> wanted = step.loaded();
  wanted.insert(after.loaded().begin(), after.loaded().end());
  WrittenOut written = {before.finish(wanted), step.finish(wanted), after.finish({})};
  written.bytes = homes.bytes;
  if (loop.stop && std::ranges::any_of(written.step.code, [](const Instruction& it) {
        return it.kind == Kind::check || it.kind == Kind::gather;
      }))
    return {};
  return written;
}

}  // namespace matfuse::kernels::items
