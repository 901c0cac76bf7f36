#include "api/placement.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/cpu_estimate.hpp"
#include "runtime/executable.hpp"

namespace matfuse::api {
namespace {

// Round figures, for each second. The choice matters only where one side is far ahead.
struct Machine {
  double product_flops;
  double other_flops;
  plan::Rates rates;
  double call_flops;    // of a sort, a factorisation or a transform
  double call_seconds;  // for one, however small
};
constexpr double kCopiedBytes = 10e9;

// In seconds. A cached kernel costs nothing to compile, but that is not known before planning.
constexpr double kCudaStart = 1.0;
constexpr double kCall = 200e-6;

double seconds(const Plan& plan, const Machine& machine) {
  double total = 0;
  for (const Plan::Step& step : plan.steps) {
    const bool is_call = step.kind == "call";
    const double flops = step.kind == "matmul" ? machine.product_flops
                         : is_call             ? machine.call_flops
                                               : machine.other_flops;
    total += std::max(step.flops / flops, machine.rates.seconds_to_move(step.bytes)) +
             static_cast<double>(step.repeats) *
                 (is_call ? machine.call_seconds : machine.rates.step_seconds);
  }
  return total;
}

std::string time_text(double time) {
  return time < 0.9995 ? fmt::format("{:.1f} ms", time * 1e3) : fmt::format("{:.3g} s", time);
}

}  // namespace

Choice choose_for_host_arrays(const Plan& cpu_plan, double transferred_bytes) {
  const plan::Target host = runtime::cpu::target();
  const double threads = host.processors;
  const double cpu = seconds(cpu_plan, {kernels::cpu::kProductFlops * threads, 4e9 * threads,
                                        host.rates(), 10e9 * threads, host.rates().step_seconds});
  // To learn which GPU there is would take the time that is being weighed, so a middling one stands
  // in.
  const Machine typical_gpu = {20e12, 5e12, plan::Rates::of_gpu(80), 1e12, 300e-6};
  const double start = runtime::cuda::is_started() ? 0 : kCudaStart;
  const double copies = kCall + transferred_bytes / kCopiedBytes;
  const double gpu = start + copies + seconds(cpu_plan, typical_gpu);

  const bool wanted = gpu < cpu;
  const bool possible = wanted && runtime::cuda::seems_present();
  return {possible,
          fmt::format(
              "device: about {} on the CPU, and {} on a GPU with {} of copies and {} of start-up{}",
              time_text(cpu), time_text(gpu), time_text(copies), time_text(start),
              wanted && !possible ? ", but there is no GPU" : "")};
}

}  // namespace matfuse::api
