// Host memory through which kernels report a failed check, and are told to halt.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "plan/formula.hpp"
#include "runtime/cuda/gpu.hpp"

namespace matfuse::runtime::cuda {

// As in device/intercom.cuh.
struct Intercom {
  std::atomic<std::uint64_t> failure;
  std::atomic<std::uint64_t> shown;
  std::atomic<std::uint64_t> halt;

  static std::shared_ptr<Intercom> make(Gpu& gpu);

  // Throws the failure that has been reported, if there is one, and forgets it.
  void raise_failure();
};

// The number that a kernel reports. It holds for good, since a graph may outlive its program.
std::uint64_t number_of(const plan::Failure& failure);

// Nobody waits for the replays of a caller's graph. They all report to one intercom, which the next
// call looks into.
Intercom& intercom_of_replays();
void raise_failure_of_replays();

}  // namespace matfuse::runtime::cuda
