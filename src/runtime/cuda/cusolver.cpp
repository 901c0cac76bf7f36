#include "runtime/cuda/cusolver.hpp"

#include "base/check.hpp"
#include "base/fork.hpp"
#include "runtime/cuda/handle.hpp"

namespace matfuse::runtime::cuda {
namespace {

void check_cusolver(SolverStatus status, const char* doing = "setting up cuSOLVER") {
  check_status(cusolver().library, status, kSolverOutOfMemory, doing);
}

// By default it gives the same bits each time.
struct Cusolver : Handle<Cusolver> {
  void* options = nullptr;

  Cusolver() {
    check_cusolver(cusolver().cusolverDnCreate(&handle));
    check_cusolver(cusolver().cusolverDnCreateParams(&options));
  }
};

}  // namespace

const CusolverApi& cusolver() {
  static constinit LoadedOnce<CusolverApi> loaded;
  return unless_forked(loaded.get([] {
    return new const CusolverApi{
        SharedLibrary(toolkit_library("cuSOLVER", "cusolver", "cusolver", /*lag=*/1))};
  }));
}

const std::optional<LaterCusolverApi>& later_cusolver() {
  using Later = std::optional<LaterCusolverApi>;
  static constinit LoadedOnce<Later> loaded;
  return unless_forked(loaded.get([] {
    const SharedLibrary& library = cusolver().library;
    try {
      return new const Later(LaterCusolverApi{library});
    } catch (const Error&) {
      return new const Later;
    }
  }));
}

plan::LibraryCall cusolver_call(
    const char* doing, ir::Graphs graphs, i64 count, std::function<SolverStatus(Solver&)> measure,
    std::function<SolverStatus(const Solver&, const plan::Bindings&, i64 item)> queue) {
  const auto prepare = [=, measure = std::move(measure), queue = std::move(queue)](Device device) {
    Cusolver& own = Cusolver::of(device);
    Solver sized{own.handle, own.options};
    {
      const std::lock_guard lock(own.mutex);
      check_cusolver(measure(sized), doing);
    }
    const auto host = std::make_shared<std::vector<std::byte>>(sized.host_bytes);
    const auto run = [=, &own](const plan::Bindings& bindings, void* stream, void* workspace) {
      Solver solver = sized;
      solver.stream = stream;
      solver.device = workspace;
      solver.host = host->data();
      for (i64 item = 0; item < count; ++item) {
        if (item > 0 && graphs == ir::Graphs::none) poll_interrupt();
        const std::lock_guard lock(own.mutex);
        check_cusolver(cusolver().cusolverDnSetStream(own.handle, stream));
        check_cusolver(queue(solver, bindings, item), doing);
      }
    };
    // It refuses a null workspace, even where it needs none.
    return plan::LibraryCall::Ready{std::max<i64>(static_cast<i64>(sized.device_bytes), 1), run};
  };
  return {prepare, graphs};
}

}  // namespace matfuse::runtime::cuda
