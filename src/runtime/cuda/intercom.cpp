#include "runtime/cuda/intercom.hpp"

#include <map>
#include <mutex>
#include <tuple>

#include "base/check.hpp"

namespace matfuse::runtime::cuda {
namespace {

std::atomic<Intercom*> replays_intercom = nullptr;

Intercom* new_intercom() {
  const BesideCapture beside_capture;
  void* memory = nullptr;
  check(driver().cuMemHostAlloc(&memory, sizeof(Intercom), kPortableMemory | kMappedMemory),
        "allocating pinned memory");
  return new (memory) Intercom();
}

class KnownFailures {
 public:
  static KnownFailures& all() {
    static auto& known = *new KnownFailures;
    return known;
  }

  std::uint64_t number_of(const plan::Failure& failure) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = numbers_.try_emplace(
        {failure.check.message, failure.check.kind, failure.shown}, failures_.size() + 1);
    if (is_new) failures_.push_back(failure);
    return entry->second;
  }

  plan::Failure numbered(std::uint64_t number) {
    const std::lock_guard lock(mutex_);
    return failures_.at(number - 1);
  }

 private:
  std::mutex mutex_;
  std::map<std::tuple<std::string, ErrorKind, DType>, std::uint64_t> numbers_;
  std::vector<plan::Failure> failures_;
};

}  // namespace

std::shared_ptr<Intercom> Intercom::make(Gpu& gpu) {
  return std::static_pointer_cast<Intercom>(gpu.own<void>(new_intercom(), driver().cuMemFreeHost));
}

void Intercom::raise_failure() {
  const std::uint64_t number = failure == 0 ? 0 : failure.exchange(0);
  if (number != 0) KnownFailures::all().numbered(number).raise({shown});
}

std::uint64_t number_of(const plan::Failure& failure) {
  return KnownFailures::all().number_of(failure);
}

Intercom& intercom_of_replays() {
  static Intercom* const intercom = replays_intercom = new_intercom();
  return *intercom;
}

void raise_failure_of_replays() {
  try {
    if (Intercom* intercom = replays_intercom) intercom->raise_failure();
  } catch (const Error& error) {
    fail(error.kind(), "{} This happened in an earlier replay of a captured graph.", error.what());
  }
}

}  // namespace matfuse::runtime::cuda
