#include "plan/explain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace matfuse {
namespace plan {
namespace {

void add_note(const std::string& note, std::vector<std::string>& notes) {
  if (std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
}

void note_checks(const KernelLaunch& launch, std::vector<std::string>& notes) {
  for (const Failure& failure : launch.checks) {
    const std::string message = fmt::format(fmt::runtime(failure.check.message), "...");
    add_note("check: a call waits for the GPU, because it may fail with: " + message, notes);
  }
}

void note_waits(const LibraryCall& call, bool has_until, std::vector<std::string>& notes) {
  if (call.graphs == ir::Graphs::none) {
    add_note("library: a call waits for the GPU, because cuSOLVER does", notes);
  } else if (call.graphs == ir::Graphs::without_loops && has_until) {
    add_note("library: a call waits for the GPU at each step, to test `until` around cuSOLVER",
             notes);
  }
}

void list_steps(const std::vector<Step>& steps, i64 repeats, bool has_until, Plan& plan) {
  for (const Step& step : steps) {
    if (const auto* repeat = std::get_if<Repeat>(&step.action)) {
      i64 inner = 0;
      if (__builtin_mul_overflow(repeats, repeat->control.count, &inner)) {
        inner = std::numeric_limits<i64>::max();
      }
      list_steps(repeat->body, repeat->control.is_fallback ? 0 : inner,
                 has_until || repeat->control.is_conditional(), plan);
      continue;
    }
    const auto times = static_cast<double>(repeats);
    plan.steps.push_back({step.kind, step.detail, step.flops * times, step.bytes * times, repeats});
    if (const auto* launch = std::get_if<KernelLaunch>(&step.action)) {
      plan.steps.back().sources.push_back(launch->source);
      note_checks(*launch, plan.notes);
    }
    if (const auto* call = std::get_if<LibraryCall>(&step.action))
      note_waits(*call, has_until, plan.notes);
    plan.flops += plan.steps.back().flops;
  }
}

}  // namespace

Plan explain(const Schedule& schedule) {
  Plan plan{.target = schedule.target.name(),
            .notes = schedule.notes,
            .workspace_bytes = schedule.workspace_bytes + schedule.persistent_bytes};
  list_steps(schedule.steps, 1, false, plan);
  return plan;
}

}  // namespace plan

std::string Plan::str() const {
  constexpr std::string_view kRow = "{:>3}  {:<8} {:>7} {:>8} {:>10}  {}\n";
  std::string text =
      fmt::format("plan for {}: {} flops, {} of workspace\n", target, count_text(flops),
                  bytes_text(static_cast<double>(workspace_bytes)));
  text += fmt::format(kRow, "#", "kind", "runs", "flops", "bytes", "how");
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    text += fmt::format(kRow, i + 1, step.kind, step.repeats, count_text(step.flops),
                        bytes_text(step.bytes), step.detail);
  }
  for (const std::string& note : notes) text += fmt::format("- {}\n", note);
  text.pop_back();
  return text;
}

}  // namespace matfuse
