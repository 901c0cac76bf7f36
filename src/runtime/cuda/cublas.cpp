#include "runtime/cuda/cublas.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "base/fork.hpp"
#include "runtime/cuda/handle.hpp"

namespace matfuse::runtime::cuda {
namespace {

void check_cublas(CublasStatus status, const char* doing = "setting up cuBLAS") {
  check_status(cublas().library, status, kCublasOutOfMemory, doing);
}

// Streams can share it because each brings its own workspace.
struct Cublas : Handle<Cublas> {
  // On an H100 the pedantic mode makes a 4096² float64 product 28% slower.
  Cublas() {
    const MathMode mode = is_cublas_told_to_round() ? MathMode::pedantic : MathMode::standard;
    check_cublas(cublas().cublasCreate_v2(&handle));
    check_cublas(cublas().cublasSetMathMode(handle, MathMode{static_cast<int>(mode) | kWideParts}));
  }
};

}  // namespace

const CublasApi& cublas() {
  static constinit LoadedOnce<CublasApi> loaded;
  return unless_forked(loaded.get([] {
    return new const CublasApi{SharedLibrary(toolkit_library("cuBLAS", "cublas", "cublas"))};
  }));
}

bool is_cublas_told_to_round() {
  constexpr const char* kNames[] = {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                                    "CUBLAS_EMULATE_DOUBLE_PRECISION"};
  return std::ranges::any_of(kNames, [](const char* name) {
    return !environment(name).empty() && environment(name) != "0";
  });
}

// Without workspace of ours, cuBLAS would allocate, which the body of a graph's loop cannot do. The
// sizes are those that NVIDIA recommends.
plan::LibraryCall cublas_call(
    const char* doing, std::function<CublasStatus(const plan::Bindings&, void* handle)> queue) {
  return {[doing, queue = std::move(queue)](Device device) -> plan::LibraryCall::Ready {
    Cublas& own = Cublas::of(device);
    const i64 bytes = (Gpu::of(device).facts.architecture >= 90 ? 32 : 4) << 20;
    return {bytes, [=, &own](const plan::Bindings& bindings, void* stream, void* workspace) {
              const std::lock_guard lock(own.mutex);
              check_cublas(cublas().cublasSetStream_v2(own.handle, stream));
              check_cublas(cublas().cublasSetWorkspace_v2(own.handle, workspace, bytes));
              check_cublas(queue(bindings, own.handle), doing);
            }};
  }};
}

}  // namespace matfuse::runtime::cuda
