// Scatters that accumulate by integer atomics, whose order cannot change the result.
#include <algorithm>
#include <bit>

#include "kernels/combine/problem.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace combine {
namespace {

using codegen::KernelBuilder;

constexpr int kThreads = 1024, kEach = 8;  // one block fills a multiprocessor
constexpr int kSideThreads = 256, kClearedEach = 8;
constexpr i64 kMostCachedBytes = 192 << 10, kMostCopiedBytes = 64 << 10;
constexpr i64 kFewCached = 1024;  // of a long table, in case its first words are the popular ones

struct Table {
  DType word;
  plan::BufferId buffer;
  i64 usual;  // most terms go to so many of its first words
};

void combine_into(const Table& table, KernelBuilder kernel, std::string_view method,
                  const Problem& problem, plan::Lowering& lowering) {
  const plan::Target& target = lowering.target();
  const int each = problem.terms_at_once(kEach), bytes = size_of(table.word);
  const i64 blocks = std::min<i64>(ceil_div(problem.count, kThreads * each), target.processors);
  const i64 share = problem.count / blocks;
  const i64 room = std::min<i64>(target.shared_bytes, kMostCachedBytes) / bytes;
  const i64 cached = std::min({table.usual, share, table.usual <= 8 * room ? room : kFewCached});
  const i64 copies = std::bit_floor<std::uint64_t>(
      std::clamp<i64>(std::min(kMostCopiedBytes / bytes, share) / cached, 1, 32));

  kernel.constant("kThreads", kThreads);
  kernel.constant("kEach", each);
  kernel.type("Word", table.word);
  kernel.type("Combine", fmt::format("exactly::{}<Word>", ir::row_of(problem.function).name));
  kernel.flag("kAddsWide", problem.function == ir::Function::add && bytes == 8);
  kernel.value("cached", cached);
  kernel.value("copies", copies);
  kernel.updates("table", "Word", table.buffer);
  problem.add_terms(kernel);
  const auto touched = static_cast<double>(std::min(table.usual, problem.count) * bytes);
  lowering.emit(std::move(kernel).finish(
      problem.describe(method, problem.terms.bytes() + touched, problem.terms.flops()),
      {.grid = {blocks, 1, 1},
       .threads = kThreads,
       .shared_bytes = static_cast<int>(cached * copies * bytes)}));
}

void sum_in_planes(const Problem& problem, plan::Lowering& lowering) {
  const i64 elements = problem.elements, words = problem.limbs.planes() * elements;
  const Table table{DType::uint64, lowering.temporary(8 * words),
                    (problem.dtype == DType::float32 ? 2 : 3) * elements};
  const plan::BufferId state = lowering.temporary(16);
  const auto start = [&](std::string name) {
    KernelBuilder kernel(lowering, "kernels/combine/planes.cuh", std::move(name));
    problem.add_limbs(kernel);
    kernel.value("elements", elements);
    return kernel;
  };
  const auto finish = [&](KernelBuilder kernel, std::string_view work, i64 bytes, i64 threads) {
    kernel.constant("kThreads", kSideThreads);
    lowering.emit(std::move(kernel).finish(
        problem.describe(work, static_cast<double>(bytes)),
        {.grid = {ceil_div(threads, kSideThreads), 1, 1}, .threads = kSideThreads}));
  };

  KernelBuilder clear = start("clear_limbs");
  clear.constant("kEach", kClearedEach);
  clear.value("words", words);
  clear.value("spacing", problem.count / kSideThreads | 1);
  clear.writes("table", "u64", table.buffer);
  clear.writes("state", "Planes", state);
  problem.add_terms(clear);
  finish(std::move(clear), "clearing limbs", 8 * words, ceil_div(words, kClearedEach));

  KernelBuilder add = start("add_to_limbs");
  add.updates("state", "Planes", state);
  combine_into(table, std::move(add), "exactly, by atomics", problem, lowering);

  KernelBuilder round = start("round_limbs");
  round.reads("state", "Planes", state);
  round.reads("table", "u64", table.buffer);
  round.updates("target", "Float", problem.scatter.place.buffer);
  finish(std::move(round), "rounding limbs",
         8 * table.usual + 2 * elements * size_of(problem.dtype), elements);
}

}  // namespace
}  // namespace combine

bool atomics_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  using namespace combine;
  const auto* call = task.as<ir::Call>();
  const bool has_buckets = call && call->routine == &routines::kSumInBuckets;
  if (!call || (call->routine != &routines::kCombineByAtomics && !has_buckets)) return false;
  const Problem problem(task, lowering);
  if (is_float(problem.dtype) && problem.function == ir::Function::add) {
    (has_buckets ? sum_in_buckets : sum_in_planes)(problem, lowering);
  } else {
    combine_into({problem.dtype, problem.scatter.place.buffer, problem.elements},
                 {lowering, "kernels/combine/table.cuh", "combine_by_atomics"}, "by atomics",
                 problem, lowering);
  }
  return true;
}

}  // namespace matfuse::kernels
