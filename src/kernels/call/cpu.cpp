// A routine on the CPU. Its operands are made row-major, and its items are shared among the
// threads.
#include <algorithm>

#include "base/check.hpp"
#include "ir/routine.hpp"
#include "kernels/methods.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace {

using plan::Access;
using plan::Formula;

constexpr double kPieceNanoseconds = 50e3;  // enough to repay a routine's scratch memory

struct Place {
  Access access;
  i64 item_bytes;

  Place(Access start, const ir::Core& core)
      : access(std::move(start)), item_bytes(element_count(core.shape) * size_of(core.dtype)) {}

  std::byte* of_item(const plan::Bindings& bindings, i64 item) const {
    return bindings.origin(access) + item * item_bytes;
  }
};

Access row_major(const Formula& operand, plan::BufferId overwritten, plan::Lowering& lowering) {
  const std::optional<Access> source = operand.as_plain_load();
  const bool is_usable = source && source->buffer != overwritten &&
                         is_dense(operand.domain, source->element.coefficients);
  return is_usable ? *source : lowering.materialize(operand);
}

plan::HostCall in_pieces(ir::HostCode code, i64 count, std::vector<Place> operands,
                         std::vector<Place> results) {
  const auto each = static_cast<i64>(kPieceNanoseconds / std::max(code.nanoseconds, 1.0)) + 1;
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
  const ir::Routine& routine = *call->routine;
  const i64 count = element_count(task.store.domain);
  std::optional<ir::HostCode> code = routine.on_cpu(*call, count);
  if (!code) return false;

  plan::Step step{
      .kind = "call",
      .detail = fmt::format("{} of {} {}", routine.name, shape_text(task.operands[0].domain),
                            name_of(call->operands[0].dtype)),
      .flops = code->flops * static_cast<double>(count),
      .writes = task.store.writes()};
  const Access first = Access::dense(task.store.destinations[0].buffer, call->results[0].dtype,
                                     task.operands[0].domain);
  std::vector<Place> operands, results;
  for (std::size_t i = 0; i < task.operands.size(); ++i) {
    const bool is_result = i == 0 && routine.works_in_place;
    operands.emplace_back(is_result ? first : row_major(task.operands[i], first.buffer, lowering),
                          call->operands[i]);
    step.reads.push_back(operands.back().access.buffer);
    step.bytes += static_cast<double>(operands.back().item_bytes * count);
  }
  for (std::size_t i = 0; i < call->results.size(); ++i) {
    results.emplace_back(task.store.destinations[i], call->results[i]);
    step.bytes += static_cast<double>(results.back().item_bytes * count);
  }
  if (routine.works_in_place) lowering.lower(plan::Task::map(task.operands[0].into({first})));
  step.action = in_pieces(std::move(*code), count, std::move(operands), std::move(results));
  lowering.emit(std::move(step));
  return true;
}

}  // namespace matfuse::kernels
