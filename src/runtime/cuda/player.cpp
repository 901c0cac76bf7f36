#include "runtime/cuda/player.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "base/log.hpp"
#include "runtime/executable.hpp"

namespace matfuse::runtime::cuda {
namespace {

bool fits_one_part(const Load& load) {
  return !load.is_direct && load.launches <= kLargestGraph && load.seconds <= kPartSeconds;
}

}  // namespace

bool is_best_launched_directly(const Load& load) {
  // Behind kernels this long, the host's launches are hidden.
  constexpr double kLongKernelSeconds = 50e-6;
  // A library's calls can only be captured, which is worth it only for many.
  const double few = load.calls_library ? 16 : 2;
  return !load.needs_graph && fits_one_part(load) &&
         (load.launches <= few || load.seconds >= load.launches * kLongKernelSeconds);
}

Player::Player(Call& call, Stream stream, GraphCache& graphs)
    : call_(call),
      stream_(stream),
      graphs_(graphs),
      watch_(stream, call.intercom),
      waits_(call.workload.load.can_fail ||
             (call.workload.load.is_long() && has_interrupt_check())) {}

void Player::run() {
  try {
    logging(LogLevel::kernels) ? play_timed(call_.workload.steps) : play(call_.workload.steps);
    if (waits_) watch_.wait_for(watch_.mark());
  } catch (...) {
    watch_.halt();
    throw;
  }
}

void Player::play(std::span<const Work> steps) {
  while (!steps.empty()) {
    const Work& first = steps.front();
    const bool is_conditional = first.loop() && first.loop()->is_conditional();
    if (first.loop() && (is_conditional ? first.load.is_direct : !fits_one_part(first.load))) {
      is_conditional ? play_conditional_loop(first) : play_long_loop(first);
      steps = steps.subspan(1);
      continue;
    }
    Load load = first.load;
    size_t count = 1;
    while (count < steps.size() && fits_one_part(Load(load) += steps[count].load)) {
      load += steps[count++].load;
    }
    play_part({steps.first(count), load});
    steps = steps.subspan(count);
  }
}

void Player::play_long_loop(const Work& loop) {
  const plan::LoopControl& control = *loop.loop();
  const i64 chunk = loop.chunk_steps();
  if (fits_one_part(loop.body_load.times(chunk))) {
    for (i64 t = 0; t < control.count; t += chunk) {
      play_part(Part::turns_of(loop, t, std::min(chunk, control.count - t)), loop.is_periodic());
    }
    return;
  }
  for (i64 t = 0; t < control.count; ++t) {
    call_.bindings.enter_step(control, t);
    play(loop.body);
  }
}

void Player::play_conditional_loop(const Work& loop) {
  const plan::LoopControl& control = *loop.loop();
  const auto stops = [&] {
    bool stop = false;
    watch_.wait_for(watch_.mark());
    copy(&stop, call_.bindings.address(control.stop), 1, call_.gpu.device, stream_);
    synchronize(call_.gpu.device, stream_);
    return stop;
  };
  // Nothing may test the state that the last step leaves: an index in it may be out of range.
  const auto tests = std::ranges::find_if(loop.body, [](const Work& w) { return w.step->tests; });
  call_.bindings.enter_step(control, 0);
  for (i64 t = 0; t < control.count && !stops(); ++t) {
    play({loop.body.begin(), t + 1 < control.count ? loop.body.end() : tests});
  }
}

void Player::play_part(const Part& part, bool may_recur) {
  may_recur &= !part.load.is_direct;
  const bool wants_graph =
      part.load.needs_graph || (may_recur && !is_best_launched_directly(part.load));
  if (GraphExec graph = wants_graph ? graphs_.find_or_build(part, call_) : nullptr) {
    check(driver().cuGraphLaunch(graph, stream_), "launching a graph");
  } else {
    StreamQueue(call_, stream_).add(part);
  }
  if (waits_ && call_.workload.load.is_long()) watch_.keep_pace(part.load.most_seconds);
}

void Player::play_timed(std::span<const Work> steps) {
  for (const Work& work : steps) {
    const Watch::Mark start = watch_.mark();
    play({&work, 1});
    const Watch::Mark end = watch_.mark();
    watch_.wait_for(end);
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, start.get(), end.get());
    log_line(
        fmt::format("{:9.1f} us  {} {}", 1e3 * milliseconds, work.step->kind, work.step->detail));
  }
}

}  // namespace matfuse::runtime::cuda
