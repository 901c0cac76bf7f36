// A routine on the CPU. Its items are shared among the threads.
#include <algorithm>

#include "kernels/call/site.hpp"
#include "kernels/methods.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace {

constexpr double kPieceNanoseconds = 50e3;  // enough to repay a routine's scratch memory

plan::HostCall in_pieces(ir::HostCode code, i64 count, std::vector<Place> operands,
                         std::vector<Place> results) {
  const auto fewest = static_cast<i64>(kPieceNanoseconds / std::max(code.nanoseconds, 1.0)) + 1;
  const i64 each = round_up(fewest, code.group);
  return {[=](const plan::Bindings& bindings) {
    const auto run = [&](i64 first) {
      ir::Items items{std::min(each, count - first)};
      for (const Place& it : operands) items.operands.push_back(it.of_item(bindings, first));
      for (const Place& it : results) items.results.push_back(it.of_item(bindings, first));
      code.run(items);
    };
    if (count <= each) return run(0);  // which leaves the threads to the routine itself
    runtime::cpu::in_parallel(
        ceil_div(count, each), code.nanoseconds * static_cast<double>(each),
        [&](runtime::cpu::Pieces& pieces) {
          for (const i64 piece : pieces) run(piece * each);
        },
        std::min(code.most_threads, runtime::cpu::thread_count()));
  }};
}

}  // namespace

bool call_on_cpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto* call = task.as<ir::Call>();
  if (!call) return false;
  std::optional<ir::HostCode> code = call->routine->on_cpu(*call, element_count(task.store.domain));
  if (!code) return false;

  CallSite site(task, lowering);
  site.step.flops = code->flops * static_cast<double>(site.items);
  site.step.action = in_pieces(std::move(*code), site.items, site.operands, site.results);
  lowering.emit(std::move(site.step));
  return true;
}

}  // namespace matfuse::kernels
