// Reductions on the CPU. A block holds many short segments, part of a long one, or parts of many
// strided ones. The blocks along a segment are joined pairwise, in an order fixed by the plan.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <cstring>

#include "base/check.hpp"
#include "blocks/evaluator.hpp"
#include "blocks/packing.hpp"
#include "kernels/cpu_estimate.hpp"
#include "kernels/methods.hpp"
#include "kernels/reduce/cpu/folder.hpp"
#include "kernels/reduce/cpu/sum_loops.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace {

using blocks::Box;
using runtime::cpu::Pieces;

// One accumulator's part of a state.
struct Member {
  std::shared_ptr<const reduce::Folder> folder;
  i64 offset;
};

struct Reducer {
  blocks::Arrangement arrangement;
  blocks::Routine input;
  blocks::Routine store;
  blocks::Tiling lanes;    // over the result
  blocks::Tiling segment;  // over the reduced axes
  ir::Affine position;     // in a segment, over the input's axes
  std::vector<Member> members;
  std::vector<int> float_sums;         // which of those
  std::optional<plan::Access> source;  // of a plain input that may be folded where it lies
  i64 state_bytes = 0;
  i64 parts = 1;  // of each segment, which go to different threads if results are too few
  plan::BufferId partial_states = -1;

  void operator()(const plan::Bindings& bindings) const;
};

int widest_result(const plan::Formula& formula) {
  int bytes = 1;
  for (const int result : formula.results)
    bytes = std::max(bytes, size_of(formula.code[result].dtype));
  return bytes;
}

// One thread's part in one call.
class Worker {
 public:
  Worker(const Reducer& plan, const plan::Bindings& bindings, Pieces& pieces,
         std::atomic<bool>& overflow)
      : plan_(plan),
        bindings_(bindings),
        pieces_(pieces),
        overflow_(overflow),
        input_(plan.input, bindings),
        store_(plan.store, bindings),
        state_bytes_(plan.state_bytes),
        block_bytes_(
            blocks::padded_bytes(plan.input.capacity(), widest_result(plan.input.formula()))),
        work_(2 * block_bytes_),
        states_((2 * std::bit_width(static_cast<std::uint64_t>(plan.segment.count())) + 1) *
                state_bytes_) {
    for (const auto& [folder, offset] : plan.members) {
      for (const i64 answer : folder->answers())
        answers_.push_back(states_.data() + offset + answer);
    }
    if (std::fetestexcept(FE_OVERFLOW)) std::feclearexcept(FE_OVERFLOW);
  }

  void reduce_whole(i64 tile) {
    const Box lanes = plan_.lanes[tile];
    fold_blocks(lanes, 0, plan_.segment.count());
    store(lanes);
  }

  void reduce_part(i64 tile, i64 part) {
    const i64 blocks = plan_.segment.count();
    fold_blocks(plan_.lanes[tile], blocks * part / plan_.parts, blocks * (part + 1) / plan_.parts);
    std::memcpy(partial_state(tile, part), states_.data(), state_bytes_);
    if (std::fetestexcept(FE_OVERFLOW)) overflow_ = true;
  }

  void join_parts(i64 tile) {
    const Box lanes = plan_.lanes[tile];
    pairwise(0, plan_.parts, lanes.count(), [&](i64 part, std::byte* state) {
      std::memcpy(state, partial_state(tile, part), state_bytes_);
    });
    store(lanes);
  }

 private:
  std::byte* partial_state(i64 tile, i64 part) const {
    return bindings_.address(plan_.partial_states) + (tile * plan_.parts + part) * state_bytes_;
  }

  void store(const Box& lanes) {
    for (const int member : plan_.float_sums) {
      std::byte* sums = states_.data() + plan_.members[member].offset;
      const DType dtype = plan_.input.formula().result_dtype(member);
      if (reduce::finish_sums(sums, dtype, lanes.count())) continue;
      if (!overflow_ && !std::fetestexcept(FE_OVERFLOW)) continue;
      reduce::WideSums wide(dtype, lanes.count());
      for (i64 number = 0; number < plan_.segment.count(); ++number) {
        const Box box = block_at(lanes, number);
        input_.run(box);
        wide.add(input_.result(member), plan_.arrangement.extents(box));
      }
      wide.replace(sums);
    }
    store_.run(lanes, answers_);
  }

  Box block_at(Box box, i64 number) {
    if (number % 64 == 63) pieces_.checkpoint();
    const Box along = plan_.segment[number];
    std::copy_n(along.start.begin(), along.rank, &box.start[plan_.arrangement.first_middle()]);
    std::copy_n(along.size.begin(), along.rank, &box.size[plan_.arrangement.first_middle()]);
    return box;
  }

  void fold_blocks(const Box& lanes, i64 first, i64 end) {
    pairwise(first, end, lanes.count(), [&](i64 number, std::byte* state) {
      const Box box = block_at(lanes, number);
      const std::byte* in_place =
          plan_.source ? blocks::elements_in_place(*plan_.source, bindings_, box) : nullptr;
      if (!in_place) input_.run(box);
      int result = 0;
      for (const auto& [folder, offset] : plan_.members) {
        folder->fold(state + offset, in_place ? in_place : input_.result(result++),
                     plan_.arrangement.extents(box), box.first(plan_.position),
                     {work_.data(), work_.data() + block_bytes_});
      }
    });
  }

  // Joins the states that `leaf` makes into state number `place`. Those from `spare` on are free.
  template <class Leaf>
  void pairwise(i64 first, i64 end, i64 lanes, const Leaf& leaf, int place = 0, int spare = 1) {
    const auto state = [&](int number) { return states_.data() + number * state_bytes_; };
    if (end - first == 1) return leaf(first, state(place));
    const i64 middle = first + (end - first) / 2;
    pairwise(first, middle, lanes, leaf, spare, spare + 2);
    pairwise(middle, end, lanes, leaf, spare + 1, spare + 2);
    for (const auto& [folder, offset] : plan_.members) {
      folder->join(state(place) + offset, state(spare) + offset, state(spare + 1) + offset, lanes);
    }
  }

  const Reducer& plan_;
  const plan::Bindings& bindings_;
  Pieces& pieces_;
  std::atomic<bool>& overflow_;  // whether any thread has met one in this call
  blocks::Evaluator input_;
  blocks::Evaluator store_;
  i64 state_bytes_;
  i64 block_bytes_;
  runtime::cpu::Scratch work_;
  runtime::cpu::Scratch states_;
  std::vector<const std::byte*> answers_;  // in the first state
};

void Reducer::operator()(const plan::Bindings& bindings) const {
  std::atomic<bool> overflow = false;
  const auto for_each = [&](i64 count, double nanoseconds, const auto& task) {
    runtime::cpu::in_parallel(count, nanoseconds, [&](Pieces& pieces) {
      Worker worker(*this, bindings, pieces, overflow);
      for (const i64 piece : pieces) task(worker, piece);
    });
  };
  const auto tile = static_cast<double>(lanes.tile_size());
  const double tile_time = blocks::nanoseconds_each(input.formula()) * tile *
                           static_cast<double>(segment.tile_size() * segment.count());
  if (parts == 1) {
    for_each(lanes.count(), tile_time, [](Worker& worker, i64 i) { worker.reduce_whole(i); });
    return;
  }
  for_each(
      lanes.count() * parts, tile_time / static_cast<double>(parts),
      [&](Worker& worker, i64 i) { worker.reduce_part(i % lanes.count(), i / lanes.count()); });
  for_each(lanes.count(), tile * static_cast<double>(parts),
           [](Worker& worker, i64 i) { worker.join_parts(i); });
}

Shape tile_for(const plan::Fold& fold, const plan::Formula& input,
               const blocks::Arrangement& arranged) {
  const i64 capacity = blocks::block_capacity(input);
  // A position is counted from a block's first, so such blocks are runs of the row-major order.
  Shape tile = fold.gives_position() ? blocks::leading_tile(input.domain, capacity)
                                     : blocks::tile_for(input, capacity);
  if (!fold.has(plan::Accumulator::Kind::moments)) return tile;

  // Moments cost more to join than to fold, so a block has several elements of each segment.
  constexpr i64 kFewestElements = 16;
  const int last_middle = arranged.first_inner() - 1;
  for (int axis = arranged.first_inner(); axis < input.rank(); ++axis) {
    while (tile[axis] > 1 &&
           tile[last_middle] < std::min(kFewestElements, input.domain[last_middle])) {
      tile[axis] /= 2;
      tile[last_middle] = std::min(2 * tile[last_middle], input.domain[last_middle]);
    }
  }
  return tile;
}

Reducer plan_reduction(const plan::Fold& fold, plan::Lowering& lowering) {
  constexpr i64 kPiecesPerThread = 4;
  constexpr i64 kFewestBlocksInPart = 16;

  const blocks::Arrangement arranged({&fold.input(), &fold.store()}, fold.axes(),
                                     {.keep_middle_order = fold.gives_position()});
  const plan::Formula input = blocks::pack_reused_loads(arranged(fold.input()), lowering);
  const Shape tile = tile_for(fold, input, arranged);
  const i64 most_lanes = element_count(arranged.lanes_of(tile));
  const Strides steps = dense_strides(arranged.middle_of(input.domain));
  ir::Affine position = ir::Affine::fixed(input.rank(), 0);
  std::copy(steps.begin(), steps.end(), &position.coefficients[arranged.first_middle()]);

  Reducer reducer = {
      .arrangement = arranged,
      .input = {input, element_count(tile)},
      .store = {arranged(fold.store()), most_lanes},
      .lanes = {arranged.lanes_of(input.domain), arranged.lanes_of(tile)},
      .segment = {arranged.middle_of(input.domain), arranged.middle_of(tile)},
      .position = position,
  };
  for (int i = 0; i < std::ssize(fold.accumulators()); ++i) {
    reducer.members.push_back(
        {reduce::Folder::make(fold.accumulators()[i], input.result_dtype(i), most_lanes),
         reducer.state_bytes});
    reducer.state_bytes += reducer.members.back().folder->state_bytes();
    if (fold.accumulators()[i] == plan::Accumulator{} && is_float(input.result_dtype(i)))
      reducer.float_sums.push_back(i);
  }
  if (reducer.members[0].folder->reads_exactly()) reducer.source = input.as_plain_load();
  const i64 wanted =
      ceil_div(kPiecesPerThread * lowering.target().processors, reducer.lanes.count());
  reducer.parts = std::clamp<i64>(reducer.segment.count() / kFewestBlocksInPart, 1, wanted);
  if (reducer.parts > 1) {
    reducer.partial_states =
        lowering.temporary(reducer.lanes.count() * reducer.parts * reducer.state_bytes);
  }
  return reducer;
}

// Only sum, prod, all and any are allowed to reduce nothing.
plan::Formula store_of_identity(const plan::Task& task, ir::Reduction reduction) {
  const bool is_one = reduction == ir::Reduction::prod || reduction == ir::Reduction::all;
  const DType dtype = task.operands[0].result_dtype();
  const auto identity = with_type(dtype, [&]<class T>(T) { return ir::Constant::of(T(is_one)); });
  plan::FormulaBuilder builder(task.store.domain);
  const int value = builder.add({.dtype = dtype, .constant = identity});
  return plan::chain(builder.finish({value}), task.store);
}

void emit(const plan::Fold& fold, plan::Lowering& lowering) {
  const plan::Formula& input = fold.input();
  const plan::Formula& store = fold.store();
  const Reducer reducer = plan_reduction(fold, lowering);
  const i64 totals = std::ssize(reducer.members);
  plan::Step step = {
      .kind = "reduce",
      .detail = fmt::format("{} segments of {} {}{}, pairwise{}", element_count(store.domain),
                            fold.length(), name_of(input.result_dtype()),
                            totals > 1 ? fmt::format(", {} totals of each", totals) : "",
                            reducer.parts > 1 ? fmt::format(", in {} parts", reducer.parts) : ""),
      .flops = fold.flops(),
      .bytes = input.bytes() + store.bytes(),
      .reads = reducer.input.formula().reads(),
      .writes = store.writes(),
      .action = plan::HostCall{reducer},
  };
  for (const plan::BufferId id : store.reads()) {
    if (!plan::contains(step.reads, id)) step.reads.push_back(id);
  }
  if (reducer.parts > 1) step.writes.push_back(reducer.partial_states);
  lowering.emit(std::move(step));
}

}  // namespace

bool reduce_on_cpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto* op = task.as<ir::Reduce>();
  if (!op) return false;
  if (element_count(task.operands[0].domain) == 0) {
    lowering.lower(plan::Task::map(store_of_identity(task, op->reduction)));
  } else {
    emit(plan::Fold(task), lowering);
  }
  return true;
}

plan::Bids fold_on_cpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  const std::optional<plan::Fold> fold = plan::Fold::to_lower(tasks, lowering);
  if (!fold) return {};
  // It has the arithmetic of its tasks, but starts once and reads what they share once.
  double computing = 0, fetching_apart = 0;
  for (const plan::Task& task : tasks.first(fold->tasks())) {
    computing += cpu::work_to_compute(task);
    fetching_apart += cpu::work_to_fetch(cpu::bytes_of(task));
  }
  const double fetching = cpu::work_to_fetch(fold->input().bytes() + fold->store().bytes());
  const double work = computing + std::min(fetching, fetching_apart);
  return {plan::Bid{fold->tasks(), cpu::seconds_for_step(work, lowering.target()),
                    std::bind_front(emit, *fold)}};
}

}  // namespace matfuse::kernels
