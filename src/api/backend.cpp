#include "api/backend.hpp"

#include "base/check.hpp"
#include "kernels/methods.hpp"

namespace matfuse::api {

plan::Target target_of(Device device) {
  return device.is_cuda() ? runtime::cuda::target(device) : runtime::cpu::target();
}

plan::Schedule lower(const plan::TaskList& list, Precision precision, const plan::Target& target) {
  plan::Lowering lowering(target, precision, kernels::methods_for(target), list);
  lowering.lower(list.tasks);
  return std::move(lowering).finish();
}

std::unique_ptr<runtime::Executable> prepare(const plan::TaskList& list, Precision precision,
                                             Device device) {
  plan::Target target = target_of(device);
  if (target.is_cpu()) return runtime::cpu::prepare(lower(list, precision, target));
  auto executable = runtime::cuda::prepare(lower(list, precision, target), device);
  if (executable) return executable;
  target.cooperative = false;
  executable = runtime::cuda::prepare(lower(list, precision, target), device);
  invariant(executable != nullptr, "a plan without cooperative launches does not fit the GPU");
  return executable;
}

}  // namespace matfuse::api
