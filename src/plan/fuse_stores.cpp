#include <algorithm>
#include <map>
#include <numeric>

#include "base/check.hpp"
#include "plan/passes.hpp"

namespace matfuse::plan {
namespace {

// Kernels unroll their stores many times over, so a longer formula is better off as its own map.
constexpr int kLargestStore = 250;

// Beyond these, merging maps costs more in compile time and registers than it saves.
constexpr std::size_t kLongestMap = 400;
constexpr std::size_t kMostResults = 8;

// A map that moves up keeps its result in memory for longer, so it looks back only this far.
constexpr int kMostTasksPassed = 8;

// `map` over the domain of `producer`, with its axes in the order in which it reads `buffer`.
std::optional<Formula> align(const Formula& map, const Task& producer, BufferId buffer) {
  if (!producer.as<ir::Product>()) return reshape(map, producer.store.domain);
  const auto load = std::find_if(map.code.begin(), map.code.end(), [&](const Instruction& i) {
    return i.reads_memory() && i.access.buffer == buffer;
  });
  const std::vector<i64>& strides = load->access.element.coefficients;
  std::vector<int> order(map.rank());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return strides[a] > strides[b]; });
  return reshape(permute(map, order), producer.store.domain);
}

bool must_follow(const Formula& map, const Task& task) {
  return task.as<LoopControl>() || share_any(map.reads(), task.store.writes()) ||
         share_any(map.writes(), task.reads());
}

class StoreFuser {
 public:
  explicit StoreFuser(TaskList& list) : buffers_(list.buffers), readers_(list.count_readers()) {
    fuse(list.tasks);
  }

 private:
  // Whether any task but the one with these reads needs a buffer's contents.
  bool needed_elsewhere(BufferId buffer, const std::vector<BufferId>& reads) const {
    return buffers_[buffer].kind != Buffer::Kind::temporary ||
           readers_[buffer] > (contains(reads, buffer) ? 1 : 0);
  }

  // The producer's store with `map` in its place.
  std::optional<Formula> absorb(const Task& producer, const Formula& map, BufferId buffer) const {
    const std::vector<BufferId> reads = map.reads();
    const std::vector<BufferId> writes = producer.store.writes();
    const auto needed = [&](BufferId id) {
      return !contains(writes, id) || needed_elsewhere(id, reads);
    };
    if (std::any_of(writes.begin(), writes.end(), needed)) return {};
    const std::optional<Formula> aligned = align(map, producer, buffer);
    const std::optional<Formula> both = aligned ? join(producer.store, *aligned) : std::nullopt;
    if (!both || both->cost() > kLargestStore || both->checks_arguments()) return {};
    return keep_results(*both, needed);
  }

  bool merge(Formula& first, const Formula& second) {
    if (first.domain != second.domain || first.code.size() + second.code.size() > kLongestMap)
      return false;
    const std::vector<BufferId> first_reads = first.reads();
    const std::vector<BufferId> first_writes = first.writes();
    const std::vector<BufferId> reads = second.reads();
    if (share_any(second.writes(), first_reads)) return false;  // a conditional loop copies back
    const std::optional<Formula> both = join(first, second);
    if (!both) return false;
    Formula merged = keep_results(*both, [&](BufferId id) {
      return !contains(first_writes, id) || needed_elsewhere(id, reads);
    });
    if (merged.results.size() > kMostResults) return false;

    for (const BufferId buffer : reads) {
      if (contains(first_reads, buffer) || contains(first_writes, buffer)) --readers_[buffer];
    }
    first = std::move(merged);
    return true;
  }

  bool merge_into_earlier(std::vector<Task>& earlier, const Formula& map) {
    for (auto task = earlier.rbegin(); task != earlier.rend(); ++task) {
      if (task->as<Map>() && merge(task->store, map)) return true;
      if (must_follow(map, *task) || task - earlier.rbegin() == kMostTasksPassed) break;
    }
    return false;
  }

  void fuse(std::vector<Task>& tasks) {
    std::map<BufferId, std::size_t> producers, last_writers;
    std::vector<bool> moved(tasks.size());
    for (std::size_t position = 0; position < tasks.size(); ++position) {
      poll_interrupt();
      Task& task = tasks[position];
      fuse(task.body);
      fuse(task.test);
      const bool could_be_store = task.as<Map>() && task.store.cost() <= kLargestStore;
      const std::vector<BufferId> reads = could_be_store ? task.reads() : std::vector<BufferId>{};
      for (auto buffer = reads.rbegin(); buffer != reads.rend(); ++buffer) {
        const auto producer = producers.find(*buffer);
        if (producer == producers.end()) continue;
        // A conditional loop's copy back may lie between them.
        const auto is_overwritten = [&](BufferId id) {
          return last_writers[id] > producer->second;
        };
        if (std::ranges::any_of(tasks[producer->second].reads(), is_overwritten)) continue;
        std::optional<Formula> store = absorb(tasks[producer->second], task.store, *buffer);
        if (!store) continue;
        // The producer moves down to the map, whose other operands may not be ready any sooner.
        task = std::move(tasks[producer->second]);
        task.store = std::move(*store);
        moved[producer->second] = true;
        break;
      }
      for (const BufferId buffer : task.writes()) last_writers[buffer] = position;
      if (task.as<Map>() || task.as<ir::Update>() || task.as<ir::Call>()) continue;
      for (const BufferId buffer : task.store.writes()) producers[buffer] = position;
    }

    std::vector<Task> kept;
    for (std::size_t position = 0; position < tasks.size(); ++position) {
      poll_interrupt();
      if (moved[position]) continue;
      Task& task = tasks[position];
      if (!task.as<Map>() || !merge_into_earlier(kept, task.store)) kept.push_back(std::move(task));
    }
    tasks = std::move(kept);
  }

  const std::vector<Buffer>& buffers_;
  std::vector<int> readers_;
};

}  // namespace

void fuse_stores(TaskList& list) { const StoreFuser fuser(list); }

}  // namespace matfuse::plan
