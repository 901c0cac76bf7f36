// Scatters that accumulate by integer atomics, whose order cannot change the result.
#include <algorithm>
#include <bit>

#include "codegen/kernel_builder.hpp"
#include "kernels/methods.hpp"
#include "kernels/update/scatter.hpp"
#include "routines/scatter.hpp"

namespace matfuse::kernels {
namespace {

using codegen::KernelBuilder;
using ir::Function;

constexpr int kThreads = 1024, kEach = 8, kLightCost = 60;  // one block fills a multiprocessor
constexpr int kSideThreads = 256, kClearedEach = 8;
constexpr i64 kMostCachedBytes = 192 << 10, kMostCopiedBytes = 64 << 10;
constexpr i64 kFewCached = 1024;  // of a long table, in case its first words are the popular ones

class Atomics {
 public:
  Atomics(const plan::Task& task, plan::Lowering& lowering)
      : lowering_(lowering),
        function_(static_cast<Function>(task.as<ir::Call>()->settings[0])),
        elements_(element_count(task.operands[0].domain)),
        scatter_(Scatter::prepare(task, place_in(task.operands[0].domain), lowering)),
        terms_(scatter_.with_positions()),
        count_(element_count(terms_.domain)) {}

  void emit() {
    const DType dtype = scatter_.place.dtype;
    if (is_float(dtype) && function_ == Function::add) return emit_exact_sums(dtype);
    KernelBuilder kernel(lowering_, "kernels/combine/table.cuh", "combine_by_atomics");
    combine(std::move(kernel), dtype, scatter_.place.buffer, elements_, "by atomics");
  }

 private:
  static ir::Affine place_in(const Shape& target) { return {0, {target[1] * target[2], 0, 1}}; }

  void emit_exact_sums(DType dtype) {
    const routines::Limbs limbs(dtype, count_);
    const i64 words = limbs.planes() * elements_;
    const plan::BufferId table = lowering_.temporary(8 * words), state = lowering_.temporary(32);
    const auto start = [&](std::string name) {
      KernelBuilder kernel(lowering_, "kernels/combine/limbs.cuh", std::move(name));
      kernel.type("Float", dtype);
      kernel.constant("kBits", limbs.bits);
      kernel.constant("kLimbs", limbs.count);
      kernel.value("elements", elements_);
      return kernel;
    };
    const auto finish = [&](KernelBuilder kernel, std::string detail, i64 bytes, i64 threads) {
      kernel.constant("kThreads", kSideThreads);
      lowering_.emit(std::move(kernel).finish(
          {.kind = "combine", .detail = std::move(detail), .bytes = static_cast<double>(bytes)},
          {.grid = {ceil_div(threads, kSideThreads), 1, 1}, .threads = kSideThreads}));
    };

    KernelBuilder clear = start("clear_limbs");
    clear.constant("kEach", kClearedEach);
    clear.value("words", words);
    clear.value("spacing", count_ / kSideThreads | 1);
    clear.writes("table", "u64", table);
    clear.writes("state", "LimbState", state);
    add_terms(clear);
    finish(std::move(clear), "clearing limbs", 8 * words, ceil_div(words, kClearedEach));

    KernelBuilder add = start("add_to_limbs");
    add.updates("state", "LimbState", state);
    const i64 usual = (dtype == DType::float32 ? 2 : 3) * elements_;
    combine(std::move(add), DType::uint64, table, usual, "exactly, by atomics");

    KernelBuilder round = start("round_limbs");
    round.reads("state", "LimbState", state);
    round.reads("table", "u64", table);
    round.updates("target", codegen::type_name(dtype), scatter_.place.buffer);
    finish(std::move(round), "rounding limbs", 8 * usual + 2 * elements_ * size_of(dtype),
           elements_);
  }

  void add_terms(KernelBuilder& kernel) const {
    kernel.functor("terms", terms_);
    kernel.value("count", count_);
    kernel.divisors("shape", terms_.domain);
  }

  // Most terms go to the first `usual` words of the table.
  void combine(KernelBuilder kernel, DType word, plan::BufferId table, i64 usual,
               std::string_view method) {
    const plan::Target& target = lowering_.target();
    const int each = terms_.cost() <= kLightCost ? kEach : 2, bytes = size_of(word);
    const i64 blocks = std::min<i64>(ceil_div(count_, kThreads * each), target.processors);
    const i64 room = std::min<i64>(target.shared_bytes, kMostCachedBytes) / bytes;
    const i64 cached = std::min({usual, count_ / blocks, usual <= 8 * room ? room : kFewCached});
    const i64 copies = std::bit_floor<std::uint64_t>(
        std::clamp<i64>(std::min(kMostCopiedBytes / bytes, count_ / blocks) / cached, 1, 32));

    kernel.constant("kThreads", kThreads);
    kernel.constant("kEach", each);
    kernel.type("Word", word);
    kernel.type("Combine", fmt::format("exactly::{}<Word>", ir::row_of(function_).name));
    kernel.flag("kHasHalves", function_ == Function::add && bytes == 8);
    kernel.value("cached", cached);
    kernel.value("copies", copies);
    kernel.updates("table", "Word", table);
    add_terms(kernel);
    lowering_.emit(std::move(kernel).finish(
        {.kind = "combine",
         .detail =
             fmt::format("{}.at of {} {}: {}", ir::row_of(function_).name,
                         shape_text(scatter_.values.domain), name_of(scatter_.place.dtype), method),
         .flops = terms_.flops(),
         .bytes = terms_.bytes() + static_cast<double>(std::min(usual, count_) * bytes)},
        {.grid = {blocks, 1, 1},
         .threads = kThreads,
         .shared_bytes = static_cast<int>(cached * copies * bytes)}));
  }

  plan::Lowering& lowering_;
  const Function function_;
  const i64 elements_;
  const Scatter scatter_;
  const plan::Formula terms_;
  const i64 count_;
};

}  // namespace

bool atomics_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto* call = task.as<ir::Call>();
  if (!call || call->routine != &routines::kCombineByAtomics) return false;
  Atomics(task, lowering).emit();
  return true;
}

}  // namespace matfuse::kernels
