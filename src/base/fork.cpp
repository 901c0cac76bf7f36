#include "base/fork.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <thread>

namespace matfuse {
namespace {

std::mutex tables;
std::atomic<int> loader_users = 0;

// The wait has to end: a library may register fork handlers as it starts, and before glibc 2.36
// that waits for this very fork. By then the loader's lists are whole.
void before_fork() {
  tables.lock();
  for (int waits = 0; loader_users > 0 && waits < 1000; ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void in_parent() { tables.unlock(); }

void in_child() {
  loader_users = 0;
  tables.unlock();
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

std::unique_lock<std::mutex> lock_tables() { return std::unique_lock(tables); }

UsingLoader::UsingLoader() {
  const auto lock = lock_tables();
  ++loader_users;
}

UsingLoader::~UsingLoader() { --loader_users; }

void Once::make(const std::function<const void*()>& load) {
  const int self = getpid();
  for (int busy = 0; !busy_process_.compare_exchange_strong(busy, self); busy = 0) {
    if (busy != self) return;
    busy_process_.wait(self);
  }
  const auto let_in = [](std::atomic<int>* busy) {
    *busy = 0;
    busy->notify_all();
  };
  const std::unique_ptr<std::atomic<int>, decltype(let_in)> turn(&busy_process_, let_in);
  if (value_) return;
  const void* loaded = load();
  // A fork that is under way has missed the library's own handlers, so its child must not see it.
  const auto lock = lock_tables();
  value_ = loaded;
}

}  // namespace matfuse
