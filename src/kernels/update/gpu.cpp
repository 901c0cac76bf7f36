#include <algorithm>

#include "codegen/kernel_builder.hpp"
#include "kernels/methods.hpp"
#include "kernels/update/scatter.hpp"

namespace matfuse::kernels {
namespace {

constexpr int kThreads = 256;

void emit(const Scatter& scatter, i64 target_elements, plan::Lowering& lowering) {
  constexpr i64 kFillsTheGpu = 1 << 19;
  constexpr int kLightCost = 60;
  const plan::Formula items = scatter.with_positions();
  const i64 count = element_count(items.domain);
  const int each = count >= kFillsTheGpu && items.cost() <= kLightCost ? 4 : 1;
  const DType claim = count >> 32 == 0 ? DType::uint32 : DType::uint64;
  const plan::BufferId claims =
      scatter.repeats ? lowering.temporary(target_elements * size_of(claim)) : -1;

  const auto launch = [&](const std::string& name, plan::Step step) {
    codegen::KernelBuilder kernel(lowering, "kernels/update/scatter.cuh", name);
    kernel.constant("kThreads", kThreads);
    kernel.constant("kEach", each);
    kernel.flag("kRepeats", scatter.repeats);
    kernel.functor("items", items);
    kernel.value("count", count);
    kernel.divisors("shape", items.domain);
    kernel.updates("target", codegen::type_name(scatter.place.dtype), scatter.place.buffer);
    if (scatter.repeats) {
      kernel.type("Claim", claim);
      kernel.updates("claims", "Claim", claims);
    }
    lowering.emit(std::move(kernel).finish(
        std::move(step), {.grid = {ceil_div(count, kThreads * each), 1, 1}, .threads = kThreads}));
  };
  if (scatter.repeats) {
    const double bytes = scatter.offsets.bytes() + static_cast<double>(count * size_of(claim));
    launch("clear_claims", {.kind = "update", .detail = "clearing claims", .bytes = bytes});
    launch("claim", {.kind = "update", .detail = "the last value for each place", .bytes = bytes});
  }
  launch("scatter", scatter.step());
}

}  // namespace

bool update_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  if (!task.as<ir::Update>()) return false;
  if (const auto scatter = Scatter::prepare(task, lowering)) {
    emit(*scatter, element_count(task.store.domain), lowering);
  }
  return true;
}

}  // namespace matfuse::kernels
