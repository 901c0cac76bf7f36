#include "kernels/cpu_estimate.hpp"

#include <algorithm>

#include "kernels/methods.hpp"
#include "plan/pieces.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {

using plan::Formula;
using plan::Task;

namespace cpu {
namespace {

constexpr double kOwnCacheBytes = 0.6 * (1 << 20);

plan::Rates of_thread() { return plan::Rates::of_cpu(1); }

}  // namespace

double bytes_of(const Task& task) {
  double bytes = task.store.bytes();
  for (const Formula& operand : task.operands) bytes += operand.bytes();
  return bytes;
}

double work_to_compute(const Formula& formula, double times) {
  return of_thread().seconds_to_compute(times * formula.cost());
}

double work_to_compute(const Formula& formula) {
  return work_to_compute(formula, static_cast<double>(element_count(formula.domain)));
}

double work_to_compute(const Task& task) {
  const auto results = static_cast<double>(element_count(task.store.domain));
  double work = work_to_compute(task.store);
  for (const Formula& operand : task.operands) work += work_to_compute(operand);
  if (task.as<ir::Sweep>()) work += work_to_compute(task.rule, results);
  if (task.as<ir::Product>())
    work += 2 * results * static_cast<double>(task.operands[0].domain.back()) / kProductFlops;
  return work;
}

double work_to_fetch(double bytes) {
  return bytes <= kOwnCacheBytes ? 0 : of_thread().seconds_to_move(bytes);
}

double work_to_reuse(double bytes, double held) {
  if (held <= kOwnCacheBytes) return 0;
  const bool is_in_common_cache = held <= static_cast<double>(of_thread().cache_bytes);
  return of_thread().seconds_to_move(is_in_common_cache ? bytes / 2 : bytes);
}

double seconds_for_step(double work, const plan::Target& target, i64 pieces) {
  const int threads = std::min(runtime::cpu::threads_for(1e9 * work), target.processors);
  const double share = static_cast<double>(ceil_div(pieces, threads)) / static_cast<double>(pieces);
  return target.rates().step_seconds + share * work;
}

std::vector<Formula> pieces_of(const Formula& map, const plan::Target& target) {
  return plan::pieces_of(map, target, [&](const Formula& piece) {
    return seconds_for_step(work_to_compute(piece) + work_to_fetch(piece.bytes()), target);
  });
}

}  // namespace cpu

double seconds_alone_on_cpu(const Task& task, const plan::Lowering& lowering) {
  // An update is a copy, unless it is in place, and then a map of its values.
  if (const auto* update = task.as<ir::Update>()) {
    const plan::Access& target = task.store.destinations[0];
    const plan::Access place = {target.buffer, target.dtype, update->place};
    return seconds_alone_on_cpu(Task::map(task.operands[0].into({target})), lowering) +
           seconds_alone_on_cpu(Task::map(task.operands[1].into({place})), lowering);
  }
  if (task.as<plan::Map>() && task.store.as_plain_load() == task.store.destinations[0]) return 0;
  const double work = cpu::work_to_compute(task) + cpu::work_to_fetch(cpu::bytes_of(task));
  return cpu::seconds_for_step(work, lowering.target());
}

}  // namespace matfuse::kernels
