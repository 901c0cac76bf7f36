#include "api/backend.hpp"

#include <algorithm>
#include <mutex>

#include "base/check.hpp"
#include "base/environment.hpp"
#include "kernels/methods.hpp"

namespace matfuse::api {
namespace {

using runtime::Executable;

bool is_cooperative(const plan::Step& step) {
  if (const auto* repeat = std::get_if<plan::Repeat>(&step.action)) {
    return std::ranges::any_of(repeat->body, is_cooperative);
  }
  const auto* launch = std::get_if<plan::KernelLaunch>(&step.action);
  return launch && (launch->shape.cooperative || launch->shape.cluster > 1);
}

std::unique_ptr<Executable> prepare_without_cooperation(const plan::TaskList& list,
                                                        Precision precision, plan::Target target,
                                                        Device device) {
  target.cooperative = false;
  auto executable = runtime::cuda::prepare(lower(list, precision, target), device);
  invariant(executable != nullptr, "a plan without cooperative launches does not fit the GPU");
  return executable;
}

// A plan that needs the whole GPU, and another that is made if a stream has only a part of it.
class Cooperative final : public Executable {
 public:
  Cooperative(std::unique_ptr<Executable> whole, plan::TaskList list, Precision precision,
              plan::Target target, Device device)
      : whole_(std::move(whole)),
        list_(std::move(list)),
        precision_(precision),
        target_(target),
        device_(device) {}

  void run(std::span<void* const> inputs, std::span<void* const> outputs,
           std::span<const double> scalars, void* stream) override {
    Executable& chosen = runtime::cuda::has_whole_device(device_, stream) ? *whole_ : part();
    chosen.run(inputs, outputs, scalars, stream);
  }

  bool suits(void* stream) const override { return whole_->suits(stream); }

 private:
  Executable& part() {
    const std::lock_guard lock(mutex_);
    if (!part_) part_ = prepare_without_cooperation(list_, precision_, target_, device_);
    return *part_;
  }

  const std::unique_ptr<Executable> whole_;
  const plan::TaskList list_;
  const Precision precision_;
  const plan::Target target_;
  const Device device_;
  std::mutex mutex_;
  std::unique_ptr<Executable> part_;
};

}  // namespace

plan::Target target_of(Device device) {
  return device.is_cuda() ? runtime::cuda::target(device) : runtime::cpu::target();
}

plan::Schedule lower(const plan::TaskList& list, Precision precision, const plan::Target& target) {
  const bool groups = word_setting("MATFUSE_GROUPS", {"0", "1"}) != "0";
  plan::Lowering lowering(target, precision, kernels::methods_for(target, groups), list);
  lowering.lower(list.tasks);
  return std::move(lowering).finish();
}

std::unique_ptr<runtime::Executable> prepare(const plan::TaskList& list, Precision precision,
                                             Device device) {
  const plan::Target target = target_of(device);
  plan::Schedule schedule = lower(list, precision, target);
  if (target.is_cpu()) return runtime::cpu::prepare(std::move(schedule));
  const bool cooperates = std::ranges::any_of(schedule.steps, is_cooperative);
  std::unique_ptr<Executable> executable = runtime::cuda::prepare(std::move(schedule), device);
  if (!executable) return prepare_without_cooperation(list, precision, target, device);
  if (!cooperates) return executable;
  return std::make_unique<Cooperative>(std::move(executable), list, precision, target, device);
}

}  // namespace matfuse::api
