#include "kernels/pairs/region.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/check.hpp"
#include "kernels/reduce/operators.hpp"

namespace matfuse::kernels::pairs {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::Task;

constexpr std::size_t kMostTasks = 64;  // which keeps planning linear
constexpr int kCostliestStore = 250;

// How many pairs a reduction or a product would read, if it is a reader of pairs.
i64 pairs_read_by(const Task& task) {
  if (!task.as<ir::Reduce>() && !task.as<ir::Product>()) return 0;
  return std::max(element_count(task.operands.front().domain),
                  element_count(task.operands.back().domain));
}

// Whether a task's result is larger than what it is made from, as pairs are.
bool spreads(const Task& task) {
  const auto count = static_cast<double>(element_count(task.store.domain));
  if (task.as<ir::Product>()) return pairs_read_by(task) < element_count(task.store.domain);
  if (!task.as<plan::Map>() && !task.as<ir::Reduce>()) return false;
  const Formula& source = task.as<plan::Map>() ? task.store : task.operands[0];
  return source.into({}).bytes() < count * size_of(source.result_dtype());
}

class Finder {
 public:
  Finder(std::span<const Task> tasks, plan::Lowering& lowering)
      : tasks_(tasks.first(std::min(tasks.size(), kMostTasks))), lowering_(lowering) {}

  std::optional<Region> around_values() && {
    pairs_ = element_count(tasks_[0].store.domain);
    if (!spreads(tasks_[0]) || !add_maker(tasks_[0])) return {};
    for (region_.tasks = 1; is_open(); ++region_.tasks) {
      if (region_.tasks == tasks_.size()) return {};
      const Task& task = tasks_[region_.tasks];
      const bool reads_pairs = unstored_.is_read_by(task.reads());
      if ((reads_pairs || spreads(task)) && add_maker(task)) continue;
      if (reads_pairs && !add_reader(task)) return {};
      if (!reads_pairs && !add_reader_of_points(task)) region_.parts.emplace_back(task);
      unstored_.overwrite(task.writes());
    }
    if (region_.parts.empty()) return {};
    return std::move(region_);
  }

  std::optional<Region> of_formulas() && {
    pairs_ = pairs_read_by(tasks_[0]);
    while (region_.tasks < tasks_.size() && add_reader_of_points(tasks_[region_.tasks])) {
      ++region_.tasks;
    }
    if (region_.tasks == 0) return {};
    return std::move(region_);
  }

 private:
  bool is_open() const {
    return std::ranges::any_of(unstored_.buffers(), [&](BufferId id) {
      return lowering_.is_needed_beyond(tasks_.first(region_.tasks), id);
    });
  }

  bool add_maker(const Task& task) {
    if (task.as<plan::LoopControl>() || element_count(task.store.domain) != pairs_) return false;
    double bytes = 0;
    for (const Access& place : task.store.destinations) {
      const plan::Buffer& buffer = lowering_.buffer(place.buffer);
      if (buffer.kind != plan::Buffer::Kind::temporary) return false;
      if (buffer.bytes != pairs_ * size_of(place.dtype)) return false;
      if (!is_read_nearby(place.buffer)) return false;
      bytes += static_cast<double>(buffer.bytes);
    }
    if (plan::share_any(task.writes(), task.reads()) || !unstored_.add(task)) return false;
    region_.unstored_bytes += bytes;
    return true;
  }

  bool is_read_nearby(BufferId id) const { return !lowering_.is_needed_beyond(tasks_, id); }

  bool add_reader_of_points(const Task& task) {
    if (pairs_read_by(task) != pairs_) return false;
    return add_reader(task, /*must_be_of_points=*/true);
  }

  bool add_reader(const Task& task, bool must_be_of_points = false) {
    Task own = task;
    std::optional<Task> rest = keep_one_axis(own);
    std::optional<Reader> reader = Reader::of(own, unstored_);
    if (!reader || (must_be_of_points && !reader->is_of_points())) return false;
    if (rest && unstored_.is_read_by(rest->reads())) return false;

    // Streams may run twice, and read what the stored pairs would have been made from.
    std::ranges::copy(reader->reads(), std::back_inserter(read_));
    Formula& store = reader->store;
    if (plan::share_any(store.writes(), read_) || store.can_fail() ||
        store.cost() > kCostliestStore) {
      const Access total = temporary(answer_type(*reader), store.domain);
      rest = Task::map(chain(Formula::loading(store.domain, total), store));
      store = Formula::storing(store.domain, {total});
    }
    region_.parts.emplace_back(std::move(*reader));
    if (rest) region_.parts.emplace_back(std::move(*rest));
    return true;
  }

  // Leaves a reduction its longest axis, and returns another that takes the rest.
  std::optional<Task> keep_one_axis(Task& task) {
    const auto* reduce = task.as<ir::Reduce>();
    if (!reduce || reduce->axes.empty()) return {};
    Shape shape = task.operands[0].domain;
    const int axis = std::ranges::max(reduce->axes, {}, [&](int it) { return shape[it]; });
    shape[axis] = 1;
    if (shape == task.store.domain) return {};
    if (row_of(reduce->reduction).gives_position) return std::exchange(task, {});

    const Access totals = temporary(task.operands[0].result_dtype(), shape);
    Task rest = task;
    rest.operands = {Formula::loading(shape, totals)};
    task.op = ir::Reduce{reduce->reduction, {axis}};
    task.store = Formula::storing(shape, {totals});
    return rest;
  }

  static DType answer_type(const Reader& reader) {
    return row_of(reader.reduction).gives_position ? DType::int64 : reader.term.result_dtype();
  }

  Access temporary(DType dtype, const Shape& shape) {
    return Access::dense(lowering_.temporary(element_count(shape) * size_of(dtype)), dtype, shape);
  }

  std::span<const Task> tasks_;
  plan::Lowering& lowering_;
  i64 pairs_ = 0;
  Unstored unstored_;
  std::vector<BufferId> read_;  // by the readers so far
  Region region_;
};

}  // namespace

std::optional<Region> Region::at_front(std::span<const Task> tasks, i64 fewest,
                                       plan::Lowering& lowering) {
  const Task& first = tasks[0];
  if (first.as<plan::LoopControl>()) return {};
  if (element_count(first.store.domain) >= fewest) {
    if (auto region = Finder(tasks, lowering).around_values()) return region;
  }
  if (pairs_read_by(first) < fewest) return {};
  return Finder(tasks, lowering).of_formulas();
}

}  // namespace matfuse::kernels::pairs
