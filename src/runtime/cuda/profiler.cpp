#include "runtime/cuda/profiler.hpp"

#include "base/environment.hpp"
#include "matfuse/error.hpp"

namespace matfuse::runtime::cuda {
namespace {

const Nvtx* load_if_profiled() {
  if (environment("NVTX_INJECTION64_PATH").empty()) return nullptr;  // profilers set it
  try {
    return new Nvtx{SharedLibrary({.title = "NVTX",
                                   .files = {"libnvtx3interop.so.1", "libnvToolsExt.so.1"},
                                   .wheel_folders = {"nvidia/cu13/lib", "nvidia/nvtx/lib"}})};
  } catch (const Error&) {
    return nullptr;
  }
}

const Nvtx* nvtx() {
  static const Nvtx* const loaded = load_if_profiled();
  return loaded;
}

}  // namespace

ProfilerRange::ProfilerRange(const std::string& name) {
  if (nvtx()) nvtx()->nvtxRangePushA(name.c_str());
}

ProfilerRange::~ProfilerRange() {
  if (nvtx()) nvtx()->nvtxRangePop();
}

}  // namespace matfuse::runtime::cuda
