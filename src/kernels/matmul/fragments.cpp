#include "kernels/matmul/fragments.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace matfuse::kernels::matmul {
namespace {

using plan::Access;
using plan::Formula;

// Adding up shares is a little slower than a map over as many bytes.
constexpr double kPassesToAdd = 8.0 / 7;

// A kernel holds a copy of the store for each of a thread's sums, and its loads for a whole row.
bool is_light(const Formula& store) {
  constexpr int kMostInstructions = 24;
  constexpr int kMostLoads = 2;
  return store.cost() <= kMostInstructions && store.results.size() <= 2 &&
         std::ranges::count_if(store.code, &plan::Instruction::reads_memory) <= kMostLoads;
}

// Runs the problem's store on sums that lie as [batch..., share, m, n].
plan::Task finishing(const Problem& problem, plan::BufferId sums, int shares) {
  Shape domain = problem.store.domain;
  const auto loading = [&] {
    return Formula::loading(domain, Access::dense(sums, problem.dtype, domain));
  };
  if (shares == 1) return plan::Task::map(plan::chain(loading(), problem.store));

  const auto axis = static_cast<int>(problem.batch.size());
  domain.insert(domain.begin() + axis, 1);
  Formula store = plan::reshape(problem.store, domain).value();
  domain[axis] = shares;
  return {.op = ir::Reduce{ir::Reduction::sum, {axis}},
          .operands = {loading()},
          .store = std::move(store)};
}

// Whether the next kernel will do the same, with the shares written out.
bool is_left_to_next(const Problem& problem, plan::BufferId sums, int shares) {
  constexpr int kMostShares = 16;
  if (!problem.adds_shares || !problem.batch.empty() || shares > kMostShares) return false;
  const Shape& domain = problem.store.domain;
  plan::FormulaBuilder builder(domain);
  std::vector<int> terms;
  for (Access share = Access::dense(sums, problem.dtype, domain); std::ssize(terms) < shares;) {
    terms.push_back(builder.load(share));
    share.element.constant += element_count(domain);
  }
  for (int i = 0; i + 1 < std::ssize(terms); i += 2) {  // pairwise
    terms.push_back(builder.apply(ir::Function::add, problem.dtype, {terms[i], terms[i + 1]}));
  }
  return problem.adds_shares(plan::chain(builder.finish({terms.back()}), problem.store));
}

}  // namespace

bool has_int_sizes(const Problem& problem) {
  return std::max({problem.m, problem.n, problem.k}) <= kLargestIntSize;
}

std::optional<TileGrid> TileGrid::of(const Problem& problem, TileShape shape, TileCosts costs,
                                     const plan::Target& target, int residents) {
  const int slots = residents * target.processors;
  const auto tiling = Tiling::of(problem, shape, slots, costs.tile / costs.k_block);
  if (!tiling) return std::nullopt;
  TileGrid whole{*tiling, 1, tiling->longest() * costs.k_block};

  const i64 most = std::min<i64>(slots / tiling->items(), problem.k / shape.k / costs.least_share);
  if (most < 2) return whole;
  const i64 k_blocks = ceil_div(problem.k, shape.k);
  const i64 shares = ceil_div(k_blocks, ceil_div(k_blocks, most));  // none is empty
  const auto sum_bytes = static_cast<double>((shares + 1) * element_count(problem.store.domain) *
                                             size_of(problem.dtype));
  const double cycles = (whole.cycles - costs.tile) / static_cast<double>(shares) + costs.tile +
                        kPassesToAdd * seconds_to_pass_over(sum_bytes, target) * kHertz;
  return cycles < whole.cycles ? TileGrid{*tiling, static_cast<int>(shares), cycles} : whole;
}

double TileGrid::seconds(double bytes, const plan::Target& target) const {
  return std::max(cycles / kHertz, seconds_to_pass_over(bytes, target));
}

void TileGrid::emit(const Problem& problem, codegen::KernelBuilder kernel,
                    const std::string& method, plan::LaunchShape shape, plan::Lowering& lowering,
                    Traits traits) const {
  Formula store = problem.store;
  std::optional<plan::Task> finish;
  if (shares > 1 || !(traits.takes_any_store || is_light(store))) {
    const Shape domain{problem.batch_count() * shares, problem.m, problem.n};
    const plan::BufferId sums = lowering.temporary(element_count(domain) * size_of(problem.dtype));
    store = Formula::storing(domain, {Access::dense(sums, problem.dtype, domain)});
    if (!is_left_to_next(problem, sums, shares)) finish = finishing(problem, sums, shares);
  }

  const int width = problem.n % 2 == 0 ? 2 : 1;
  tiling.add_to(kernel);
  kernel.leave_waiting_to_kernel();
  kernel.flag("kSharesDepth", shares > 1);
  kernel.constant("kSharedBytes", shape.shared_bytes);
  kernel.constant("kStoreWidth", width);
  kernel.type("Sum", problem.dtype);
  kernel.functor("store", store, {.width = width}, {problem.dtype});

  const device::TileOrder& order = tiling.order();
  std::string detail = fmt::format("{}, {}x{} tiles", method, order.tile_m, order.tile_n);
  if (shares > 1) detail += fmt::format(", k in {} shares", shares);
  shape.grid = {tiling.blocks(), shares, 1};
  lowering.emit(std::move(kernel).finish(problem.describe(detail), shape, traits.residents));
  if (finish) lowering.lower(*finish);
}

}  // namespace matfuse::kernels::matmul
