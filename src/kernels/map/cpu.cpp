// Fused element-wise code on the CPU. A stencil needs nothing more: a thread walks its share of the
// blocks in order, so the neighbouring rows and planes are still in its cache.
#include "base/check.hpp"
#include "blocks/packing.hpp"
#include "blocks/pass.hpp"
#include "kernels/cpu_estimate.hpp"
#include "kernels/methods.hpp"

namespace matfuse::kernels {
namespace {

void emit(const plan::Formula& map, plan::Lowering& lowering) {
  const plan::Formula formula = blocks::pack_reused_loads(plan::collapse(map), lowering);
  const blocks::Pass pass(formula);
  lowering.emit({
      .kind = "map",
      .detail = fmt::format("{} {}, in blocks of {}{}", shape_text(map.domain),
                            name_of(formula.result_dtype()), shape_text(pass.tile()),
                            pass.is_native() ? ", as machine code" : ""),
      .flops = formula.flops(),
      .bytes = formula.bytes(),
      .reads = formula.reads(),
      .writes = formula.writes(),
      .action = plan::HostCall{pass},
  });
}

}  // namespace

bool map_on_cpu(const plan::Task& task, plan::Lowering& lowering) {
  if (!task.as<plan::Map>()) return false;
  for (plan::Formula& piece : cpu::pieces_of(task.store, lowering.target())) {
    piece == task.store ? emit(piece, lowering) : lowering.lower(plan::Task::map(std::move(piece)));
  }
  return true;
}

}  // namespace matfuse::kernels
