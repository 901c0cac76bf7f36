// Keeps a small loop on the chip: decides when narrow_loop.cuh is the best way, and sizes its
// teams.
#include <algorithm>
#include <numeric>

#include "base/check.hpp"
#include "kernels/long_loops.hpp"
#include "kernels/matmul/cycle.hpp"
#include "kernels/matmul/plain/common.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace {

using matmul::power_of_two_for;

constexpr int kWarpSize = 32;
constexpr int kQuad = 4;

// A block of this many threads can still have every register that a thread can name, and a quarter
// of this many terms is as long as a chain of multiply-adds may be.
constexpr i64 kWidest = 256;

// Of a thread's 255 registers, these hold the fixed matrix. Fused code needs the rest.
constexpr int kHeldBytes = 144 * 4;

// Up to this width, ordinary multiply-adds are faster than a pass over memory at every step. Wider
// rows are better off on tensor cores once a step has this many multiply-adds.
constexpr i64 kAlwaysTaken = 64;
constexpr i64 kMostWork = i64{1} << 26;

// Beyond this many warps for each multiprocessor, a team does better to take several rows at once.
constexpr i64 kBusyWarps = 8;
constexpr int kMostRows = 4;  // or half as many, if a sum takes two registers

struct Layout {
  int team_threads;
  int threads;
  int rows;         // that a team takes at once
  int piece_depth;  // a thread's part of the fixed matrix is in pieces of this by four values
  int pieces;
  int held_pieces;  // in registers
  i64 teams;        // for each product of the batch
  int shared_bytes;
};

Layout lay_out(const matmul::Problem& product, const plan::Target& target) {
  const int bytes = matmul::sum_bytes(product.dtype);
  const int n = static_cast<int>(product.n);
  Layout layout;
  layout.team_threads = n > kWarpSize ? static_cast<int>(round_up(n, kWarpSize))
                                      : std::max(kQuad, power_of_two_for(n, kWarpSize));
  layout.threads = std::max(layout.team_threads, kWarpSize);

  const i64 busy_teams = target.processors * kBusyWarps * kWarpSize / layout.team_threads;
  const i64 all_rows = product.batch_count() * product.m;
  layout.rows =
      power_of_two_for(std::min(ceil_div(all_rows, busy_teams), product.m), kMostRows * 4 / bytes);
  layout.teams = std::min(ceil_div(product.m, layout.rows),
                          ceil_div(kMostRows * busy_teams, product.batch_count()));

  layout.piece_depth = std::min(16 / bytes, layout.team_threads / kQuad);
  const int piece_bytes = kQuad * layout.piece_depth * bytes;
  layout.pieces = static_cast<int>(ceil_div(n, kQuad * layout.piece_depth));
  layout.held_pieces = std::min(layout.pieces, kHeldBytes / piece_bytes);
  layout.shared_bytes = layout.threads * (2 * layout.rows * bytes +
                                          (layout.pieces - layout.held_pieces) * piece_bytes);
  return layout;
}

double step_seconds(const matmul::ProductCycle& loop, const Layout& layout,
                    const plan::Target& target) {
  constexpr double kExchange = 40;  // the barrier and the shuffles
  constexpr double kOfGuess = 0.8;  // which gives the rates that the other loops bid by
  const matmul::Problem& product = loop.product;
  const double row = static_cast<double>(product.k) * weight_of(product.dtype, target) +
                     instructions_in(loop.before, target) + instructions_in(loop.after, target);
  const auto rounds = static_cast<double>(ceil_div(product.m, layout.teams * layout.rows));
  return kOfGuess * seconds_for(rounds * (layout.rows * row + kExchange),
                                product.batch_count() * layout.teams * layout.team_threads, target);
}

void emit(const matmul::ProductCycle& loop, const Layout& layout, plan::Lowering& lowering) {
  const matmul::Problem& product = loop.product;
  codegen::KernelBuilder kernel(lowering, "kernels/matmul/plain/narrow_loop.cuh", "narrow_loop");
  kernel.type("Element", product.dtype);
  kernel.constant("kThreads", layout.threads);
  kernel.constant("kTeamThreads", layout.team_threads);
  kernel.constant("kRows", layout.rows);
  kernel.constant("kPieceDepth", layout.piece_depth);
  kernel.constant("kPieces", layout.pieces);
  kernel.constant("kHeldPieces", layout.held_pieces);
  matmul::add_batch(kernel, product.batch, product.m);
  kernel.value("m", product.m);
  kernel.value("n", product.n);
  kernel.value("count", loop.count);
  kernel.divisor("teams", layout.teams);

  const matmul::Matrix fixed(product.right, product.dtype, lowering);
  std::vector<DType> state_and_sum = loop.state;
  state_and_sum.push_back(product.dtype);
  kernel.functor("fixed", fixed.formula, {.width = fixed.along_last ? fixed.width : 1});
  kernel.functor("initial", loop.initial);
  kernel.functor("before", loop.before, {}, loop.state);
  kernel.functor("after", loop.after, {}, state_and_sum);

  plan::Step step = product.describe(fmt::format("{} steps on the chip", loop.count));
  step.flops *= static_cast<double>(loop.count);
  step.seconds = step_seconds(loop, layout, lowering.target()) * static_cast<double>(loop.count);
  const i64 blocks =
      ceil_div(product.batch_count() * layout.teams, layout.threads / layout.team_threads);
  lowering.emit(std::move(kernel).finish(
      std::move(step),
      {.grid = {blocks, 1, 1}, .threads = layout.threads, .shared_bytes = layout.shared_bytes}));
}

}  // namespace

plan::Bids narrow_loop_on_gpu(std::span<const plan::Task> tasks, plan::Lowering& lowering) {
  const auto loop = matmul::ProductCycle::of(tasks[0]);
  if (!loop) return {};
  const matmul::Problem& product = loop->product;
  if (product.n > kWidest) return {};
  const i64 work = product.batch_count() * product.m * product.n * product.k;
  if (product.n > kAlwaysTaken && work > kMostWork) return {};

  const Layout layout = lay_out(product, lowering.target());
  if (layout.shared_bytes > lowering.target().shared_bytes) return {};
  return {bid_in_stages(tasks[0], step_seconds(*loop, layout, lowering.target()), lowering,
                        std::bind_front(emit, *loop, layout))};
}

}  // namespace matfuse::kernels
