#pragma once

#include <map>
#include <mutex>

#include "runtime/cuda/gpu.hpp"

namespace matfuse::runtime::cuda {

// A library's one handle on a GPU, which `Own`'s constructor makes. It is never destroyed.
template <class Own>
struct Handle {
  void* handle = nullptr;
  std::mutex mutex;  // held from setting its stream until a call is queued

  // The GPU's context must be current.
  static Own& of(Device device) {
    static std::mutex table_mutex;
    static auto& table = *new std::map<int, Own*>;
    const std::lock_guard lock(table_mutex);
    Own*& own = table[device.ordinal];
    if (!own) own = new Own;
    return *own;
  }

 private:
  friend Own;
  Handle() = default;
};

}  // namespace matfuse::runtime::cuda
