// A loop that reads a value for each pair of points, as Sinkhorn's iterations read the costs, gets
// its own copies of the tasks that make that value. A group can then keep it out of memory. If none
// does, lowering moves those tasks out of the loop again. Where groups still leave an enormous
// one in memory, as when it is read along both axes on the CPU, each reader gets its own copies.
#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "ir/footprint.hpp"
#include "plan/agreement.hpp"
#include "plan/passes.hpp"
#include "plan/uses.hpp"

namespace matfuse::plan {
namespace {

constexpr double kFewInstructions = 40;

std::vector<BufferId> reads_of(std::span<const Task> tasks) {
  std::vector<BufferId> all;
  for (const Task& task : tasks) std::ranges::copy(task.reads(), std::back_inserter(all));
  return all;
}

// A shallow product or sum as a map, whose copies have the same bits however they are run.
Task written_out(const Task& task) {
  constexpr i64 kDeepest = 256;
  const auto* product = task.as<ir::Product>();
  const auto* reduce = task.as<ir::Reduce>();
  const bool is_sum = reduce && reduce->reduction == ir::Reduction::sum && reduce->axes.size() == 1;
  if (!is_sum && !(product && *product == ir::Product{.symmetric = product->symmetric}))
    return task;
  const int rank = task.store.rank(), axis = is_sum ? reduce->axes[0] : rank - 1;
  const i64 depth = task.operands[0].domain[axis];
  const DType dtype = task.operands[0].result_dtype();
  if (depth < 1 || depth > kDeepest || !is_float(dtype)) return task;

  FormulaBuilder code(task.store.domain);
  const auto factor = [&](int side, i64 k) {
    ir::IndexMap map = ir::IndexMap::identity(rank);
    map.axes[axis - side] = ir::Affine::fixed(rank, k);
    return code.inline_code(reindex(task.operands[side], task.store.domain, map))[0];
  };
  int sum = -1;
  for (i64 k = 0; k < depth; ++k) {
    int term = factor(0, k);
    if (product) term = code.apply(ir::Function::multiply, dtype, {term, factor(1, k)});
    sum = k == 0 ? term : code.apply(ir::Function::add, dtype, {sum, term});
  }
  return Task::map(chain(code.finish({sum}), task.store));
}

enum class Copies { for_loops, for_readers, for_readers_as_maps };

class Remaker {
 public:
  Remaker(std::vector<Buffer>& buffers, Originals& originals, Copies copies, double large_bytes)
      : buffers_(buffers), originals_(originals), copies_(copies), large_bytes_(large_bytes) {}

  void run(std::vector<Task>& tasks) && {
    for (Task& task : std::exchange(tasks, {})) {
      std::vector<Task> own = {task};
      if (task.as<LoopControl>()) {
        copy_makers(own[0].body);
        Remaker(buffers_, originals_, copies_, large_bytes_).run(own[0].body);
      } else if (const std::optional<double> work = work_to_make(task)) {
        for (const BufferId id : task.writes()) work_[id] = *work;
        makers_.push_back(copies_ == Copies::for_readers_as_maps ? written_out(task) : task);
      } else if (copies_ != Copies::for_loops) {
        copy_makers(own);
      }
      std::ranges::move(own, std::back_inserter(tasks));
    }
    for (auto at = tasks.size(); at-- > 0 && !copied_.empty();) {
      const std::vector<BufferId> made = tasks[at].store.writes();
      if (!share_any(made, copied_) ||
          share_any(made, reads_of(std::span(tasks).subspan(at + 1)))) {
        continue;
      }
      tasks.erase(tasks.begin() + static_cast<std::ptrdiff_t>(at));
    }
  }

 private:
  // For each element, if the task makes large temporaries from small arrays and from other such.
  std::optional<double> work_to_make(const Task& task) const {
    if (!task.as<Map>() && !task.as<ir::Product>() && !task.as<ir::Reduce>()) return {};
    if (task.store.can_fail() || std::ranges::any_of(task.operands, &Formula::can_fail)) return {};
    for (const BufferId id : task.writes()) {
      if (buffers_[id].kind != Buffer::Kind::temporary) return {};
    }
    const auto bytes = static_cast<double>(buffers_[task.writes().front()].bytes);
    if (bytes <= large_bytes_) return {};

    double work = 0;
    for (const BufferId id : task.reads()) {
      if (!work_.contains(id)) continue;
      if (static_cast<double>(buffers_[id].bytes) > ir::kFarLarger * bytes)
        return {};  // it folds them
      work += work_.at(id);
    }
    std::vector<Formula> formulas = task.operands;
    formulas.push_back(task.store.into({}));
    for (Formula& formula : formulas) {
      std::erase_if(formula.code, [&](const Instruction& it) {
        return it.reads_memory() && work_.contains(it.access.buffer);
      });
      if (ir::kFarLarger * formula.bytes() > bytes) return {};
    }
    work += task.store.cost();
    if (task.as<ir::Product>()) work += static_cast<double>(task.operands[0].domain.back());
    if (task.as<ir::Reduce>()) {
      work +=
          static_cast<double>(task.operands[0].cost() * element_count(task.operands[0].domain)) /
          static_cast<double>(element_count(task.store.domain));
    }
    if (copies_ == Copies::for_loops && work > kFewInstructions && bytes <= ir::kEnormousBytes)
      return {};
    return work;
  }

  void copy_makers(std::vector<Task>& body) {
    std::vector<BufferId> needed = makers_.empty() ? std::vector<BufferId>{} : reads_of(body);
    std::map<BufferId, BufferId> names;
    for (auto maker = makers_.rbegin(); maker != makers_.rend(); ++maker) {
      if (!share_any(maker->writes(), needed)) continue;
      std::ranges::copy(maker->reads(), std::back_inserter(needed));
      for (const BufferId id : maker->writes()) {
        names[id] = static_cast<BufferId>(buffers_.size());
        buffers_.push_back(buffers_[id]);
        copied_.push_back(id);
        if (!maker->as<Map>()) originals_[names[id]] = originals_.emplace(id, id).first->second;
      }
      body.insert(body.begin(), *maker);
    }
    for (const auto& [old, copy] : names) rename_in(body, old, copy);
  }

  std::vector<Buffer>& buffers_;
  Originals& originals_;
  const Copies copies_;
  const double large_bytes_;
  std::vector<Task> makers_;
  std::map<BufferId, double> work_;  // for what those make
  std::vector<BufferId> copied_;
};

bool has_any_over(double bytes, const TaskList& list) {
  return std::ranges::any_of(list.buffers, [&](const Buffer& it) {
    return it.kind == Buffer::Kind::temporary && static_cast<double>(it.bytes) > bytes;
  });
}

std::optional<TaskList> remade(TaskList list, Copies copies, double large_bytes = ir::kLargeBytes) {
  Originals originals;
  Remaker(list.buffers, originals, copies, large_bytes).run(list.tasks);
  if (needs_agreement(list.tasks, originals)) return {};
  return list;
}

}  // namespace

void remake_pairs_in_loops(TaskList& list) {
  if (!has_any_over(ir::kLargeBytes, list)) return;
  if (std::optional<TaskList> other = remade(list, Copies::for_loops)) list = std::move(*other);
}

void remake_pairs_for_readers(TaskList& list, bool gpu,
                              const std::function<i64(const TaskList&)>& workspace) {
  // On a GPU, the setting tests the kernels of pairs instead.
  const bool is_forced = !gpu && ir::pairs_are_forced();
  const i64 usual = has_any_over(ir::kEnormousBytes, list) ? workspace(list) : 0;
  if (static_cast<double>(usual) <= ir::kEnormousBytes && !is_forced) return;
  const double large = is_forced ? ir::kLargeIfForced : ir::kLargeBytes;
  std::optional<TaskList> other = remade(list, Copies::for_readers, large);
  if (!other) other = remade(list, Copies::for_readers_as_maps, large);
  if (other && (is_forced || workspace(*other) < usual / 2)) list = std::move(*other);
}

}  // namespace matfuse::plan
