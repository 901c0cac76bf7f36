// cuSOLVER, which is loaded only for a plan that calls it. See libraries.hpp for the comments.
#pragma once

#include <optional>
#include <tuple>

#include "runtime/cuda/cublas.hpp"

namespace matfuse::runtime::cuda {

using SolverStatus = int;                       // cusolverStatus_t
constexpr SolverStatus kSolverOutOfMemory = 2;  // CUSOLVER_STATUS_ALLOC_FAILED

enum class Spectrum {  // cusolverEigMode_t
  values = 0,          // CUSOLVER_EIG_MODE_NOVECTOR
  vectors = 1,         // CUSOLVER_EIG_MODE_VECTOR
};

// These take a handle, options and `Own` arguments, and then measure or use their workspace.
template <class... Own>
using Measure = SolverStatus(void*, void*, Own..., size_t* device_bytes, size_t* host_bytes);
template <class... Own>
using Solve = SolverStatus(void*, void*, Own..., void* device, size_t, void* host, size_t, int*);

template <class... Own>
using MeasureBatch = SolverStatus(void*, void*, Own..., size_t*, size_t*, i64 count);
template <class... Own>
using SolveBatch = SolverStatus(void*, void*, Own..., void*, size_t, void*, size_t, int*,
                                i64 count);
template <class... Own>
using SolveNearby = SolverStatus(void*, void*, Own..., void*, size_t, void*, size_t, int*,
                                 double* shift);

template <template <class...> class Use>
using Potrf = Use<Triangle, i64, Element, void*, i64, Element>;
template <template <class...> class Use, class... Swaps>
using Getrf = Use<i64, i64, Element, void*, i64, Swaps..., Element>;
template <template <class...> class Use>
using Geqrf = Use<i64, i64, Element, void*, i64, Element, void*, Element>;
template <template <class...> class Use>
using Syevd = Use<Spectrum, Triangle, i64, Element, void*, i64, Element, void*, Element>;
template <template <class...> class Use>
using Gesvd = Use<signed char, signed char, i64, i64, Element, void*, i64, Element, void*, Element,
                  void*, i64, Element, void*, i64, Element>;

template <template <class...> class Use>
using Gesvdp = Use<Spectrum, int, i64, i64, Element, void*, i64, Element, void*, Element, void*,
                   i64, Element, void*, i64, Element>;

template <class... Workspace>
using Orgqr = SolverStatus(void* handle, int m, int n, int k, void* a, int lda, void* taus,
                           Workspace..., int*);
using BatchedPotrf = SolverStatus(void* handle, Triangle, int n, void* a, int lda, int* info,
                                  int count);

struct CusolverApi {
  SharedLibrary library;
  MATFUSE_IMPORT(cusolverDnCreate, SolverStatus(void** handle));
  MATFUSE_IMPORT(cusolverDnCreateParams, SolverStatus(void** options));
  MATFUSE_IMPORT(cusolverDnSetStream, SolverStatus(void* handle, void* stream));
  MATFUSE_IMPORT(cusolverDnXpotrf_bufferSize, Potrf<Measure>);
  MATFUSE_IMPORT(cusolverDnXpotrf, Potrf<Solve>);
  MATFUSE_IMPORT(cusolverDnSpotrfBatched, BatchedPotrf);
  MATFUSE_IMPORT(cusolverDnDpotrfBatched, BatchedPotrf);
  MATFUSE_IMPORT(cusolverDnCpotrfBatched, BatchedPotrf);
  MATFUSE_IMPORT(cusolverDnZpotrfBatched, BatchedPotrf);
  MATFUSE_IMPORT(cusolverDnXgetrf_bufferSize, Getrf<Measure>);
  MATFUSE_IMPORT(cusolverDnXgetrf, Getrf<Solve, i64*>);
  MATFUSE_IMPORT(cusolverDnXgeqrf_bufferSize, Geqrf<Measure>);
  MATFUSE_IMPORT(cusolverDnXgeqrf, Geqrf<Solve>);
  MATFUSE_IMPORT(cusolverDnSorgqr_bufferSize, Orgqr<>);
  MATFUSE_IMPORT(cusolverDnDorgqr_bufferSize, Orgqr<>);
  MATFUSE_IMPORT(cusolverDnCungqr_bufferSize, Orgqr<>);
  MATFUSE_IMPORT(cusolverDnZungqr_bufferSize, Orgqr<>);
  MATFUSE_IMPORT(cusolverDnSorgqr, Orgqr<void*, int>);
  MATFUSE_IMPORT(cusolverDnDorgqr, Orgqr<void*, int>);
  MATFUSE_IMPORT(cusolverDnCungqr, Orgqr<void*, int>);
  MATFUSE_IMPORT(cusolverDnZungqr, Orgqr<void*, int>);
  MATFUSE_IMPORT(cusolverDnXsyevd_bufferSize, Syevd<Measure>);
  MATFUSE_IMPORT(cusolverDnXsyevd, Syevd<Solve>);
  MATFUSE_IMPORT(cusolverDnXgesvd_bufferSize, Gesvd<Measure>);
  MATFUSE_IMPORT(cusolverDnXgesvd, Gesvd<Solve>);
  MATFUSE_IMPORT(cusolverDnXgesvdp_bufferSize, Gesvdp<Measure>);
  MATFUSE_IMPORT(cusolverDnXgesvdp, Gesvdp<SolveNearby>);
};

// These came with CUDA 12.6.
struct LaterCusolverApi {
  SharedLibrary library;
  MATFUSE_IMPORT(cusolverDnXsyevBatched_bufferSize, Syevd<MeasureBatch>);
  MATFUSE_IMPORT(cusolverDnXsyevBatched, Syevd<SolveBatch>);
};

// Fails if it is missing.
const CusolverApi& cusolver();
const std::optional<LaterCusolverApi>& later_cusolver();

// What one of its functions is given, besides its own arguments.
class Solver {
 public:
  void* handle = nullptr;
  void* options = nullptr;
  size_t device_bytes = 0, host_bytes = 0;
  void* device = nullptr;
  void* host = nullptr;
  void* stream = nullptr;

  // The workspace grows to suit each function that is measured.
  SolverStatus measure(auto* function, const auto& own, auto... more) {
    size_t on_device = 0, on_host = 0;
    const std::tuple sizes(&on_device, &on_host, more...);
    const auto status =
        std::apply(function, std::tuple_cat(std::tuple(handle, options), own, sizes));
    device_bytes = std::max(device_bytes, on_device);
    host_bytes = std::max(host_bytes, on_host);
    return status;
  }

  SolverStatus solve(auto* function, const auto& own, int* info, auto... more) const {
    const std::tuple space(device, device_bytes, host, host_bytes, info, more...);
    return std::apply(function, std::tuple_cat(std::tuple(handle, options), own, space));
  }
};

// `measure` sets the sizes of the workspace, and `queue` is then called for each of `count` items.
plan::LibraryCall cusolver_call(
    const char* doing, ir::Graphs graphs, i64 count, std::function<SolverStatus(Solver&)> measure,
    std::function<SolverStatus(const Solver&, const plan::Bindings&, i64 item)> queue);

}  // namespace matfuse::runtime::cuda
