#include <algorithm>
#include <cstring>

#include "blocks/pass.hpp"
#include "kernels/methods.hpp"
#include "kernels/update/scatter.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace {

using plan::Bindings;
using plan::Formula;

// One offset for all elements, as for a row: a map, with its destination moved.
plan::HostCall moved_map(const Scatter& scatter) {
  const int rank = scatter.offsets.rank();
  const ir::IndexMap to_origin{1, std::vector(rank, ir::Affine::fixed(1, 0))};
  return {[offset = blocks::Routine(plan::reindex(scatter.offsets, {1}, to_origin), 1),
           map = blocks::Pass(plan::collapse(scatter.values.into({scatter.place}))),
           place = scatter.place](const Bindings& bindings) {
    blocks::Evaluator evaluator(offset, bindings);
    evaluator.run({{0, 1}});
    i64 elements = 0;
    std::memcpy(&elements, evaluator.result(), sizeof elements);
    Bindings moved = bindings;
    moved.addresses[place.buffer] += elements * size_of(place.dtype);
    map(moved);
  }};
}

template <class T>
void store_each(std::byte* target, const std::byte* values, const std::byte* positions, i64 count) {
  for (i64 i = 0; i < count; ++i) {
    std::memcpy(target + reinterpret_cast<const i64*>(positions)[i] * i64{sizeof(T)},
                values + i * sizeof(T), sizeof(T));
  }
}

// Where positions may repeat, one thread takes the blocks in order, so that the last value wins.
plan::HostCall by_element(const Scatter& scatter) {
  const Formula formula = scatter.with_positions();
  const i64 capacity = blocks::block_capacity(formula);
  const blocks::Tiling tiling(formula.domain, blocks::leading_tile(formula.domain, capacity));
  const double each = blocks::nanoseconds_each(formula) * static_cast<double>(tiling.tile_size());
  const auto store = with_type(scatter.place.dtype, []<class T>(T) { return &store_each<T>; });
  return {[=, routine = blocks::Routine(formula, capacity), target = scatter.place.buffer,
           repeats = scatter.repeats](const Bindings& bindings) {
    const auto work = [&](runtime::cpu::Pieces& pieces) {
      blocks::Evaluator evaluator(routine, bindings);
      for (const i64 piece : pieces) {
        const blocks::Box box = tiling[piece];
        evaluator.run(box);
        store(bindings.address(target), evaluator.result(0), evaluator.result(1), box.count());
      }
    };
    runtime::cpu::in_parallel(tiling.count(), each, work,
                              repeats ? 1 : runtime::cpu::thread_count());
  }};
}

}  // namespace

bool update_on_cpu(const plan::Task& task, plan::Lowering& lowering) {
  if (!task.as<ir::Update>()) return false;
  if (const auto scatter = Scatter::prepare(task, lowering)) {
    plan::Step step = scatter->step();
    const bool moves_as_one =
        std::ranges::all_of(scatter->offsets.affines(), &ir::Affine::is_fixed);
    step.action = moves_as_one && !scatter->repeats ? moved_map(*scatter) : by_element(*scatter);
    lowering.emit(std::move(step));
  }
  return true;
}

}  // namespace matfuse::kernels
