#include "runtime/cuda/watch.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/check.hpp"

namespace matfuse::runtime::cuda {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr double kSecondsBetweenMarks = 0.01;
constexpr size_t kMarksAhead = 2;

// Returns when the event has happened, or `go_on(time waited)` is false. Even the shortest sleep
// outlasts a short call, so it first spins, and then sleeps for a small share of the wait so far.
void poll(Event event, const auto& go_on) {
  const BesideCapture beside_capture;
  const Clock::time_point start = Clock::now();
  for (;;) {
    const Status status = driver().cuEventQuery(event);
    if (status != kNotReady) return check(status, "waiting for the GPU");
    const Clock::duration waited = Clock::now() - start;
    if (!go_on(waited)) return;
    if (waited > 4ms) std::this_thread::sleep_for(std::min<Clock::duration>(waited / 128, 1ms));
  }
}

}  // namespace

Watch::Watch(Stream stream, Intercom* intercom) : stream_(stream) {
  if (intercom && intercom->halt) {
    wait_for(mark());
    intercom->failure = 0;
    intercom->halt = 0;
  }
  intercom_ = intercom;
}

Watch::Mark Watch::mark() const {
  Event event = nullptr;
  check(driver().cuEventCreate(&event, 0), "making an event");
  Mark owned(event, driver().cuEventDestroy_v2);
  check(driver().cuEventRecord(event, stream_), "recording an event");
  return owned;
}

void Watch::wait_for(const Mark& mark) const {
  poll(mark.get(), [&](Clock::duration) {
    poll_interrupt();
    return !intercom_ || intercom_->failure == 0;
  });
  if (intercom_) intercom_->raise_failure();
}

void Watch::keep_pace(double seconds) {
  poll_interrupt();
  seconds_since_mark_ += seconds;
  if (seconds_since_mark_ < kSecondsBetweenMarks) return;
  seconds_since_mark_ = 0;
  marks_.push_back(mark());
  if (marks_.size() <= kMarksAhead) return;
  wait_for(marks_.front());
  marks_.erase(marks_.begin());
}

// The caller is about to free the arrays. But its own earlier work may hold the stream up for any
// length of time, and Ctrl-C must not wait for that.
void Watch::halt() const noexcept {
  if (!intercom_) return;
  intercom_->halt = 1;
  try {
    poll(mark().get(), [](Clock::duration waited) { return waited < 500ms; });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error is the one to report
  }
}

}  // namespace matfuse::runtime::cuda
