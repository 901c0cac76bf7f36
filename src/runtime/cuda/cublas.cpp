#include "runtime/cuda/cublas.hpp"

#include <map>

#include "base/check.hpp"
#include "base/environment.hpp"
#include "base/fork.hpp"
#include "runtime/cuda/gpu.hpp"

namespace matfuse::runtime::cuda {
namespace {

// In the standard mode, each of these makes cuBLAS trade away precision. The pedantic mode
// overrules them, but is kept for that: on an H100 it makes a 4096² float64 product 28% slower.
MathMode safe_math_mode() {
  for (const char* name : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                           "CUBLAS_EMULATE_DOUBLE_PRECISION"}) {
    if (!environment(name).empty() && environment(name) != "0") return MathMode::pedantic;
  }
  return MathMode::standard;
}

void check_cublas(CublasStatus status) {
  if (status == kCublasOutOfMemory) raise_status(kOutOfMemory, "setting up cuBLAS");
  if (status != 0) {
    fail(ErrorKind::device,
         "setting up cuBLAS: {} reports status {}. Check that it suits the driver, and that the "
         "GPU has memory free.",
         cublas().library.path(), status);
  }
}

}  // namespace

const CublasApi& cublas() {
  static constinit LoadedOnce<CublasApi> loaded;
  return unless_forked(loaded.get([] {
    return new const CublasApi{SharedLibrary(toolkit_library("cuBLAS", "cublas", "cublas"))};
  }));
}

// The sizes are those that NVIDIA recommends.
Cublas::Cublas(const Gpu& gpu) : workspace_bytes_((gpu.facts.architecture >= 90 ? 32 : 4) << 20) {
  const BesideCapture beside_capture;
  check_cublas(cublas().cublasCreate_v2(&handle_));
  check_cublas(cublas().cublasSetMathMode(handle_, safe_math_mode()));
}

Cublas& Cublas::of(Gpu& gpu) {
  static std::mutex mutex;
  static auto& handles = *new std::map<const Gpu*, Cublas*>;
  const std::lock_guard lock(mutex);
  Cublas*& handle = handles[&gpu];
  if (!handle) handle = new Cublas(gpu);
  return *handle;
}

void Cublas::use(void* stream, void* workspace, const std::function<void(void*)>& queue) {
  const std::lock_guard lock(mutex_);
  const BesideCapture beside_capture;  // cuBLAS loads each kernel at its first use
  check_cublas(cublas().cublasSetStream_v2(handle_, stream));
  check_cublas(cublas().cublasSetWorkspace_v2(handle_, workspace, workspace_bytes_));
  queue(handle_);
}

}  // namespace matfuse::runtime::cuda
