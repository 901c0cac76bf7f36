#include "runtime/cuda/cufft.hpp"

#include "base/fork.hpp"
#include "runtime/cuda/gpu.hpp"

namespace matfuse::runtime::cuda {
namespace {

void check_cufft(FftStatus status) {
  check_status(cufft().library, status, kFftOutOfMemory, "fft");
}

// Its tables never change, so streams can share it if each brings its own workspace.
struct FftPlan {
  int handle = 0;
  size_t workspace_bytes = 0;
  std::mutex mutex;

  static Status destroy(FftPlan* plan) {
    const std::unique_ptr<FftPlan> owner(plan);
    return cufft().cufftDestroy(plan->handle);
  }
};

std::shared_ptr<FftPlan> make_plan(Transforms transforms, Gpu& gpu) {
  const CufftApi& api = cufft();
  auto created = std::make_unique<FftPlan>();
  check_cufft(api.cufftCreate(&created->handle));
  std::shared_ptr<FftPlan> plan = gpu.own(created.release(), FftPlan::destroy);

  // On the default stream, filling its tables could spoil a capture.
  const std::shared_ptr<void> aside = gpu.new_stream();
  check_cufft(api.cufftSetStream(plan->handle, aside.get()));
  check_cufft(api.cufftSetAutoAllocation(plan->handle, 0));
  long long* const lengths = transforms.lengths.data();
  long long* const layout = transforms.are_interleaved ? lengths : nullptr;  // null for the usual
  const i64 stride = transforms.are_interleaved ? transforms.count : 1;
  check_cufft(api.cufftMakePlanMany64(plan->handle, static_cast<int>(transforms.lengths.size()),
                                      lengths, layout, stride, 1, layout, stride, 1,
                                      transforms.type, transforms.count, &plan->workspace_bytes));
  check(driver().cuStreamSynchronize(aside.get()), "planning a transform");
  return plan;
}

}  // namespace

const CufftApi& cufft() {
  static constinit LoadedOnce<CufftApi> loaded;
  return unless_forked(loaded.get([] {
    return new const CufftApi{SharedLibrary(toolkit_library("cuFFT", "cufft", "cufft", /*lag=*/1))};
  }));
}

plan::LibraryCall Transforms::call(const plan::Access& input, const plan::Access& output) const {
  return {[=, *this](Device device) {
    const std::shared_ptr<FftPlan> plan = make_plan(*this, Gpu::of(device));
    const auto queue = [=, direction = direction](const plan::Bindings& bindings, void* stream,
                                                  void* workspace) {
      const CufftApi& api = cufft();
      const std::lock_guard lock(plan->mutex);
      check_cufft(api.cufftSetStream(plan->handle, stream));
      if (plan->workspace_bytes > 0) check_cufft(api.cufftSetWorkArea(plan->handle, workspace));
      check_cufft(api.cufftXtExec(plan->handle, bindings.origin(input), bindings.origin(output),
                                  direction));
    };
    return plan::LibraryCall::Ready{static_cast<i64>(plan->workspace_bytes), queue};
  }};
}

}  // namespace matfuse::runtime::cuda
