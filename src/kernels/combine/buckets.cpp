// Exact sums into a target that is too long for the chip.
#include <algorithm>
#include <bit>

#include "kernels/combine/problem.hpp"

namespace matfuse::kernels::combine {
namespace {

using codegen::KernelBuilder;

constexpr int kDealt = 8;  // neighbouring positions that go to one bucket
constexpr int kSumThreads = 1024, kStaticBytes = 1024;
constexpr i64 kFewBuckets = 1024, kMostBuckets = 8192;

// For the positions from `first`, as many as its buckets can hold. Returns how many that is.
i64 sum_some(const Problem& problem, i64 first, plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  const int bytes = size_of(problem.dtype), room = target.shared_bytes - kStaticBytes;
  const i64 most_turns = room / (8 * problem.limbs.planes() * kDealt);
  const i64 most_buckets = std::min<i64>(kMostBuckets, room / 16) - target.processors;
  const i64 positions = std::min(problem.elements - first, most_buckets * most_turns * kDealt);
  const i64 runs = ceil_div(positions, kDealt);
  // An odd number of them parts positions that are a power of two apart.
  const i64 buckets = (round_up(ceil_div(runs, most_turns) + 1, target.processors) - 1) | 1;
  const i64 places = ceil_div(runs, buckets) * kDealt;

  // Two blocks on a multiprocessor hide each other's waits, but a longer tile has more for a
  // bucket.
  const int each = problem.terms_at_once(64 / bytes);
  const auto deal_bytes = [&](i64 threads) {
    return threads * each * (bytes + 2) + 4 * (buckets + 4);
  };
  int threads = buckets <= kFewBuckets ? 512 : 1024;
  while (deal_bytes(threads) > room) threads /= 2;
  const int tile = threads * each;
  const i64 tiles = ceil_div(problem.count, tile), starts_bytes = 2 * tiles * (buckets + 1);
  const plan::BufferId values = lowering.temporary(tiles * tile * bytes);
  const plan::BufferId homes = lowering.temporary(tiles * tile * 2),
                       starts = lowering.temporary(starts_bytes);
  const auto dealt_bytes = static_cast<double>(problem.count * (bytes + 2) + starts_bytes);
  const auto start = [&](std::string name, int count) {
    KernelBuilder kernel(lowering, "kernels/combine/buckets.cuh", std::move(name));
    problem.add_limbs(kernel);
    kernel.constant("kThreads", count);
    kernel.constant("kDealt", kDealt);
    kernel.value("positions", positions);
    return kernel;
  };

  KernelBuilder deal = start("deal_terms", threads);
  deal.constant("kEach", each);
  deal.divisor("buckets", buckets);
  deal.value("first_position", first);
  deal.writes("values", "Float", values);
  deal.writes("places", "u16", homes);
  deal.writes("starts", "u16", starts);
  problem.add_terms(deal);
  lowering.emit(std::move(deal).finish(
      problem.describe(fmt::format("dealing to {} buckets", buckets),
                       problem.terms.bytes() + dealt_bytes, problem.terms.flops()),
      {.grid = {tiles, 1, 1},
       .threads = threads,
       .shared_bytes = static_cast<int>(deal_bytes(threads))},
      1024 / threads));

  // A team should take all of a tile's terms for its bucket at once, as each turn is a wait.
  const int batch = bytes == 4 ? 6 : 4;
  const i64 team = std::max<i64>(i64{tile} * 5 / 4 / buckets, i64{kSumThreads} * batch / tiles);
  KernelBuilder sum = start("sum_buckets", kSumThreads);
  sum.constant("kTile", tile);
  sum.constant("kBatch", batch);
  sum.constant("kTeam",
               static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<i64>(team, 1, 32))));
  sum.constant("kOwn", static_cast<int>(ceil_div(places, kSumThreads)));
  sum.value("tiles", tiles);
  sum.value("buckets", buckets);
  sum.value("places_each", places);
  sum.reads("values", "Float", values);
  sum.reads("places", "u16", homes);
  sum.reads("starts", "u16", starts);
  sum.updates("target", "Float", problem.scatter.place.buffer, first * bytes);
  lowering.emit(std::move(sum).finish(
      problem.describe("exactly, a bucket to a block",
                       dealt_bytes + static_cast<double>(2 * positions * bytes)),
      {.grid = {std::min<i64>(buckets, target.processors), 1, 1},
       .threads = kSumThreads,
       .shared_bytes = static_cast<int>(8 * problem.limbs.planes() * places)}));
  return positions;
}

}  // namespace

void sum_in_buckets(const Problem& problem, plan::Lowering& lowering) {
  for (i64 done = 0; done < problem.elements;) done += sum_some(problem, done, lowering);
}

}  // namespace matfuse::kernels::combine
