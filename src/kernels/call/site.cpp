#include "kernels/call/site.hpp"

#include "base/check.hpp"

namespace matfuse::kernels {

using plan::Access;

bool is_row_major(const plan::Formula& operand) {
  const std::optional<Access> source = operand.as_plain_load();
  return source && is_dense(operand.domain, source->element.coefficients);
}

CallSite::CallSite(const plan::Task& task, plan::Lowering& lowering)
    : call(*task.as<ir::Call>()),
      items(element_count(task.store.domain)),
      step{.kind = "call",
           .detail =
               fmt::format("{} of {} {}", call.routine->name, shape_text(task.operands[0].domain),
                           name_of(call.operands[0].dtype)),
           .writes = task.store.writes()} {
  const auto place = [&](const Access& access, const ir::Core& core) {
    const i64 bytes = element_count(core.shape) * size_of(core.dtype);
    step.bytes += static_cast<double>(bytes * items);
    return Place{access, bytes};
  };
  const Access first = Access::dense(task.store.destinations[0].buffer, call.results[0].dtype,
                                     task.operands[0].domain);
  const auto in_memory = [&](const plan::Formula& operand) {
    const bool is_usable = is_row_major(operand) && !plan::contains(operand.reads(), first.buffer);
    return is_usable ? *operand.as_plain_load() : lowering.materialize(operand);
  };
  for (std::size_t i = 0; i < task.operands.size(); ++i) {
    const bool is_result = i == 0 && call.routine->works_in_place;
    operands.push_back(place(is_result ? first : in_memory(task.operands[i]), call.operands[i]));
    step.reads.push_back(operands.back().access.buffer);
  }
  for (std::size_t i = 0; i < call.results.size(); ++i) {
    results.push_back(place(task.store.destinations[i], call.results[i]));
  }
  if (call.routine->works_in_place) lowering.lower(plan::Task::map(task.operands[0].into({first})));
}

}  // namespace matfuse::kernels
