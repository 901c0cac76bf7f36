// Loops around one float32 product that has a block of the state for each multiprocessor.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/long_loops.hpp"
#include "kernels/matmul/cycle.hpp"
#include "kernels/matmul/split/common.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace {

namespace split = matmul::split;
using matmul::Problem;
using split::BlockShape;
using split::kBlockM;

// A tile is also a k block, and a deeper one than 80 would truncate more than the bound allows.
constexpr int kWidths[] = {32, 48, 64, 80};
constexpr i64 kFewestRows = 32;     // with fewer, most of a tile's rows would be padding
constexpr int kCounterStride = 32;  // a cache line for each band's counter

std::optional<BlockShape> choose(const Problem& problem, const plan::Target& target) {
  for (const int width : kWidths) {
    const i64 blocks = ceil_div(problem.m, kBlockM) * ceil_div(problem.n, width);
    if (blocks <= target.processors) return BlockShape{width, width};
  }
  return {};
}

// Registers that the sums leave free can hold the state, or what the epilogue loads, or in a narrow
// tile both. Any that still remain hold a second set of fragments, and this returns whether they
// do.
bool spend_registers(codegen::KernelBuilder& kernel, const plan::Formula& after,
                     const BlockShape& shape) {
  constexpr int kMostHeld = 48, kMostInAll = 192;
  const int set = shape.columns / 2;  // a value for each sum
  int state = 0, loads = 0;
  for (const plan::Instruction& instruction : after.code) {
    const int registers = std::max(size_of(instruction.dtype) / 4, 1) * set;
    if (instruction.kind == plan::Instruction::Kind::argument && instruction.slot == 0)
      state += registers;
    if (instruction.reads_memory()) loads += registers;
  }
  const bool loads_early = state + loads <= kMostHeld;
  kernel.flag("kLoadsEarly", loads_early);
  const bool are_spare = 5 * set + state + (loads_early ? loads : 0) <= kMostInAll;
  kernel.flag("kFetchesAhead", are_spare);
  return are_spare;
}

double step_seconds(const matmul::ProductCycle& loop, const BlockShape& shape,
                    const plan::Target& target) {
  constexpr double kMeetingSeconds = 3e-6, kTermsPerSecond = 5e11;  // of one multiprocessor
  const i64 tile = i64{kBlockM} * shape.columns;
  const double fused = instructions_in(loop.before, target) + instructions_in(loop.after, target);
  return kMeetingSeconds + static_cast<double>(tile * loop.product.k) / kTermsPerSecond +
         seconds_for(fused, tile * target.processors, target);
}

void emit(const matmul::ProductCycle& loop, const BlockShape& shape, plan::Lowering& lowering) {
  const Problem& problem = loop.product;
  const split::Packed fixed(problem.transposed().left, shape.columns, shape.depth, lowering);
  split::pack({&fixed}, lowering);

  codegen::KernelBuilder kernel(lowering, "kernels/matmul/split/loop.cuh", "split_loop");
  const bool has_spare_registers = spend_registers(kernel, loop.after, shape);
  plan::LaunchShape launch = shape.add_to(kernel, problem, lowering.target(), has_spare_registers);
  launch.grid = {fixed.lines / shape.columns, ceil_div(problem.m, kBlockM), 1};
  launch.cooperative = true;
  kernel.constant("kTileN", shape.columns);
  kernel.constant("kTileK", shape.depth);
  kernel.constant("kCounterStride", kCounterStride);
  kernel.value("count", loop.count);
  kernel.value("m", problem.m);
  kernel.value("n", problem.n);
  fixed.add_to(kernel, "right");

  const i64 lines = 2 * launch.grid[0] * launch.grid[1] * kBlockM;
  const i64 bytes = lines * shape.depth * split::kValueBytes;
  kernel.writes("state_packed", "u8", lowering.temporary(bytes));
  kernel.writes("state_exact", "float", lowering.temporary(bytes));
  kernel.writes("state_lines", "split::Line", lowering.temporary(lines * i64{sizeof(split::Line)}));
  kernel.updates("counters", "u32", lowering.persistent(launch.grid[1] * kCounterStride * 4));

  const codegen::Vectorization pairs{.width = problem.n % 2 == 0 ? 2 : 1};
  kernel.functor("ends", loop.initial, pairs);
  kernel.functor("before", loop.before, pairs, {DType::float32});
  kernel.functor("after", loop.after, pairs, {DType::float32, DType::float32});

  plan::Step step =
      problem.describe(fmt::format("split fp16 wgmma, {}x{} tiles, a loop of {} in one kernel",
                                   kBlockM, shape.columns, loop.count));
  step.flops *= static_cast<double>(loop.count);
  step.bytes *= static_cast<double>(loop.count);
  step.seconds = step_seconds(loop, shape, lowering.target()) * static_cast<double>(loop.count);
  lowering.emit(std::move(kernel).finish(std::move(step), launch));
}

}  // namespace

plan::Bids split_loop_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  const std::optional<matmul::ProductCycle> loop = matmul::ProductCycle::of(tasks[0]);
  if (!loop || !lowering.target().cooperative) return {};
  const Problem& problem = loop->product;
  if (!split::applies(problem, lowering) || !problem.batch.empty() || problem.m < kFewestRows ||
      loop->state != std::vector{DType::float32}) {
    return {};
  }
  const std::optional<BlockShape> shape = choose(problem, lowering.target());
  if (!shape) return {};
  return {bid_in_stages(tasks[0], step_seconds(*loop, *shape, lowering.target()), lowering,
                        std::bind_front(emit, *loop, *shape))};
}

}  // namespace matfuse::kernels
