// Runs a schedule's steps in order, on the calling thread. Each step shares out its own work.
#include "runtime/executable.hpp"

#include "base/check.hpp"

namespace matfuse::runtime::cpu {
namespace {

void run_step(const plan::Step& step, plan::Bindings& bindings);

void run_loop(const plan::Repeat& loop, plan::Bindings& bindings) {
  const plan::LoopControl& control = loop.control;
  for (i64 t = 0; t < control.count; ++t) {
    if (control.is_conditional() && *bindings.address(control.stop) != std::byte{0}) return;
    poll_interrupt();
    bindings.enter_step(control, t);
    for (const plan::Step& step : loop.body) {
      // Nothing tests the state that the last step leaves: an index in it may be out of range.
      if (!step.tests || t + 1 < control.count) run_step(step, bindings);
    }
  }
}

void run_step(const plan::Step& step, plan::Bindings& bindings) {
  if (const auto* loop = std::get_if<plan::Repeat>(&step.action)) return run_loop(*loop, bindings);
  std::get<plan::HostCall>(step.action).run(bindings);
}

class HostExecutable : public Executable {
 public:
  explicit HostExecutable(plan::Schedule schedule) : schedule_(std::move(schedule)) {
    invariant(schedule_.persistent_bytes == 0, "a CPU plan keeps nothing between calls");
  }

  void run(std::span<void* const> inputs, std::span<void* const> outputs,
           std::span<const double> scalars, void* /*stream*/) override {
    std::shared_ptr<void> workspace;
    // A load waits for an earlier store to the same place in another page. So large temporaries
    // start half a page on from the results that they take turns with.
    const i64 stagger = schedule_.workspace_bytes >= 1 << 16 ? 2048 : 0;
    if (schedule_.workspace_bytes > 0) workspace = allocate(schedule_.workspace_bytes + stagger);
    plan::Bindings bindings = schedule_.bind(
        inputs, outputs, scalars, static_cast<std::byte*>(workspace.get()) + stagger, nullptr);
    for (const plan::Step& step : schedule_.steps) run_step(step, bindings);
  }

 private:
  plan::Schedule schedule_;
};

}  // namespace

std::unique_ptr<Executable> prepare(plan::Schedule schedule) {
  return std::make_unique<HostExecutable>(std::move(schedule));
}

}  // namespace matfuse::runtime::cpu
