// cuBLAS, which is loaded only for a plan that calls it. See libraries.hpp for the comments.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/shape.hpp"
#include "runtime/cuda/libraries.hpp"

namespace matfuse::runtime::cuda {

class Gpu;

using CublasStatus = int;                       // cublasStatus_t
constexpr CublasStatus kCublasOutOfMemory = 3;  // CUBLAS_STATUS_ALLOC_FAILED

enum class MathMode {  // cublasMath_t
  standard = 0,        // CUBLAS_DEFAULT_MATH
  pedantic = 2,        // CUBLAS_PEDANTIC_MATH
};

enum class Operand {  // cublasOperation_t
  as_is = 0,          // CUBLAS_OP_N
  transposed = 1,     // CUBLAS_OP_T
};

enum class Triangle {  // cublasFillMode_t
  upper = 1,           // CUBLAS_FILL_MODE_UPPER
};

enum class Element {  // cudaDataType
  float32 = 0,        // CUDA_R_32F
  float16 = 2,        // CUDA_R_16F
  bfloat16 = 14,      // CUDA_R_16BF
};

enum class Arithmetic {  // cublasComputeType_t
  float32 = 68,          // CUBLAS_COMPUTE_32F
};

enum class Algorithm {  // cublasGemmAlgo_t
  standard = -1,        // CUBLAS_GEMM_DEFAULT
};

template <class T>
using Gemm = CublasStatus(void* handle, Operand, Operand, int m, int n, int k, const T* alpha,
                          const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc);
template <class T>
using BatchedGemm = CublasStatus(void* handle, Operand, Operand, int m, int n, int k,
                                 const T* alpha, const T* a, int lda, i64 a_spacing, const T* b,
                                 int ldb, i64 b_spacing, const T* beta, T* c, int ldc,
                                 i64 c_spacing, int count);
template <class T>
using Syrk = CublasStatus(void* handle, Triangle, Operand, int n, int k, const T* alpha, const T* a,
                          int lda, const T* beta, T* c, int ldc);
using MixedGemm = CublasStatus(void* handle, Operand, Operand, int m, int n, int k,
                               const void* alpha, const void* a, Element, int lda, i64 a_spacing,
                               const void* b, Element, int ldb, i64 b_spacing, const void* beta,
                               void* c, Element, int ldc, i64 c_spacing, int count, Arithmetic,
                               Algorithm);

struct CublasApi {
  SharedLibrary library;
  MATFUSE_IMPORT(cublasCreate_v2, CublasStatus(void** handle));
  MATFUSE_IMPORT(cublasSetMathMode, CublasStatus(void* handle, MathMode));
  MATFUSE_IMPORT(cublasSetStream_v2, CublasStatus(void* handle, void* stream));
  MATFUSE_IMPORT(cublasSetWorkspace_v2, CublasStatus(void* handle, void* workspace, size_t bytes));
  MATFUSE_IMPORT(cublasSgemm_v2, Gemm<float>);
  MATFUSE_IMPORT(cublasDgemm_v2, Gemm<double>);
  MATFUSE_IMPORT(cublasSgemmStridedBatched, BatchedGemm<float>);
  MATFUSE_IMPORT(cublasDgemmStridedBatched, BatchedGemm<double>);
  MATFUSE_IMPORT(cublasGemmStridedBatchedEx, MixedGemm);
  MATFUSE_IMPORT(cublasSsyrk_v2, Syrk<float>);
  MATFUSE_IMPORT(cublasDsyrk_v2, Syrk<double>);
};

// Fails if it is missing.
const CublasApi& cublas();

// A GPU's one handle. Streams can share it because each brings its own workspace.
class Cublas {
 public:
  static Cublas& of(Gpu& gpu);

  // Without workspace of ours, cuBLAS would allocate, which the body of a graph's loop cannot do.
  i64 workspace_bytes() const { return workspace_bytes_; }

  // Calls `queue(handle)`, with the handle set to the stream and the workspace.
  void use(void* stream, void* workspace, const std::function<void(void*)>& queue);

 private:
  explicit Cublas(const Gpu& gpu);

  i64 workspace_bytes_;
  void* handle_ = nullptr;
  std::mutex mutex_;
};

}  // namespace matfuse::runtime::cuda
