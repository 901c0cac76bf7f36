#include "base/check.hpp"

#include <atomic>
#include <chrono>

#include "matfuse/system.hpp"

namespace matfuse {
namespace {

std::atomic<bool (*)()> interrupt_check = nullptr;

}  // namespace

void raise_error(ErrorKind kind, const std::string& message) { throw Error(kind, message); }

void set_interrupt_check(bool (*should_stop)()) { interrupt_check = should_stop; }

bool has_interrupt_check() { return interrupt_check.load() != nullptr; }

void poll_interrupt() {
  // The check may have to wait for a lock, such as Python's, so it is made only now and then.
  using Clock = std::chrono::steady_clock;
  constexpr auto kInterval = std::chrono::milliseconds(50);
  thread_local Clock::time_point due = Clock::now() + kInterval;

  const auto should_stop = interrupt_check.load();
  if (!should_stop || Clock::now() < due) return;
  const bool stop = should_stop();
  due = Clock::now() + kInterval;
  if (stop) fail(ErrorKind::interrupted, "interrupted");
}

}  // namespace matfuse
