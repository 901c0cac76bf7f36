#pragma once

#include <string>

#include "runtime/cuda/libraries.hpp"

namespace matfuse::runtime::cuda {

struct Nvtx {
  SharedLibrary library;
  MATFUSE_IMPORT(nvtxRangePushA, int(const char*));
  MATFUSE_IMPORT(nvtxRangePop, int());
};

// An NVTX range. Outside a profiler it does nothing.
class ProfilerRange {
 public:
  explicit ProfilerRange(const std::string& name);
  ~ProfilerRange();
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
};

}  // namespace matfuse::runtime::cuda
