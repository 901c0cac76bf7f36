// cuSOLVER, which is loaded only for a plan that calls it. See libraries.hpp for the comments.
#pragma once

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

template <class T, class... Workspace>
using Orgqr = SolverStatus(void* handle, int m, int n, int k, T* a, int lda, const T* taus,
                           Workspace...);
template <class T>
using BatchedPotrf = SolverStatus(void* handle, Triangle, int n, T** a, int lda, int* info,
                                  int count);

struct CusolverApi {
  SharedLibrary library;
  MATFUSE_IMPORT(cusolverDnCreate, SolverStatus(void** handle));
  MATFUSE_IMPORT(cusolverDnCreateParams, SolverStatus(void** options));
  MATFUSE_IMPORT(cusolverDnSetStream, SolverStatus(void* handle, void* stream));
  MATFUSE_IMPORT(cusolverDnXpotrf_bufferSize, Potrf<Measure>);
  MATFUSE_IMPORT(cusolverDnXpotrf, Potrf<Solve>);
  MATFUSE_IMPORT(cusolverDnSpotrfBatched, BatchedPotrf<float>);
  MATFUSE_IMPORT(cusolverDnDpotrfBatched, BatchedPotrf<double>);
  MATFUSE_IMPORT(cusolverDnXgetrf_bufferSize, Getrf<Measure>);
  MATFUSE_IMPORT(cusolverDnXgetrf, Getrf<Solve, i64*>);
  MATFUSE_IMPORT(cusolverDnXgeqrf_bufferSize, Geqrf<Measure>);
  MATFUSE_IMPORT(cusolverDnXgeqrf, Geqrf<Solve>);
  MATFUSE_IMPORT(cusolverDnSorgqr_bufferSize, Orgqr<float, int*>);
  MATFUSE_IMPORT(cusolverDnDorgqr_bufferSize, Orgqr<double, int*>);
  MATFUSE_IMPORT(cusolverDnSorgqr, Orgqr<float, float*, int, int*>);
  MATFUSE_IMPORT(cusolverDnDorgqr, Orgqr<double, double*, int, int*>);
  MATFUSE_IMPORT(cusolverDnXsyevd_bufferSize, Syevd<Measure>);
  MATFUSE_IMPORT(cusolverDnXsyevd, Syevd<Solve>);
  MATFUSE_IMPORT(cusolverDnXgesvd_bufferSize, Gesvd<Measure>);
  MATFUSE_IMPORT(cusolverDnXgesvd, Gesvd<Solve>);
};

// Fails if it is missing.
const CusolverApi& cusolver();

// What one of its functions is given, besides its own arguments.
class Solver {
 public:
  void* handle = nullptr;
  void* options = nullptr;
  size_t device_bytes = 0, host_bytes = 0;
  void* device = nullptr;
  void* host = nullptr;

  SolverStatus measure(auto* function, auto... own) {
    return function(handle, options, own..., &device_bytes, &host_bytes);
  }
  SolverStatus solve(auto* function, int* info, auto... own) const {
    return function(handle, options, own..., device, device_bytes, host, host_bytes, info);
  }
};

// `measure` sets the sizes of the workspace, and `queue` is then called for each of `count` items.
plan::LibraryCall cusolver_call(
    const char* doing, ir::Graphs graphs, i64 count, std::function<SolverStatus(Solver&)> measure,
    std::function<SolverStatus(const Solver&, const plan::Bindings&, i64 item)> queue);

}  // namespace matfuse::runtime::cuda
