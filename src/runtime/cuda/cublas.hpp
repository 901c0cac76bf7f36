// cuBLAS, which is loaded only for a plan that calls it. See libraries.hpp for the comments.
#pragma once

#include <functional>

#include "plan/schedule.hpp"
#include "runtime/cuda/libraries.hpp"

namespace matfuse::runtime::cuda {

using CublasStatus = int;                       // cublasStatus_t
constexpr CublasStatus kCublasOutOfMemory = 3;  // CUBLAS_STATUS_ALLOC_FAILED

enum class MathMode {  // cublasMath_t
  standard = 0,        // CUBLAS_DEFAULT_MATH
  pedantic = 2,        // CUBLAS_PEDANTIC_MATH
};

// Added to a mode. Where cuBLAS cuts a sum into parts, it then does not round each to a half.
constexpr int kWideParts = 16;  // CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION

enum class Operand {  // cublasOperation_t
  as_is = 0,          // CUBLAS_OP_N
  transposed = 1,     // CUBLAS_OP_T
};

enum class Triangle {  // cublasFillMode_t
  lower = 0,           // CUBLAS_FILL_MODE_LOWER
  upper = 1,           // CUBLAS_FILL_MODE_UPPER
};

enum class Diagonal {  // cublasDiagType_t
  as_is = 0,           // CUBLAS_DIAG_NON_UNIT
  ones = 1,            // CUBLAS_DIAG_UNIT
};

enum class Hand {  // cublasSideMode_t
  left = 0,        // CUBLAS_SIDE_LEFT
};

enum class Element {  // cudaDataType
  float32 = 0,        // CUDA_R_32F
  float64 = 1,        // CUDA_R_64F
  complex64 = 4,      // CUDA_C_32F
  complex128 = 5,     // CUDA_C_64F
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
using Trsv = CublasStatus(void* handle, Triangle, Operand, Diagonal, int n, const void* a, int lda,
                          void* x, int incx);
template <class... Count>
using Trsm = CublasStatus(void* handle, Hand, Triangle, Operand, Diagonal, int m, int n,
                          const void* alpha, const void* a, int lda, void* b, int ldb, Count...);
using BatchedGetrf = CublasStatus(void* handle, int n, void* a, int lda, int* swaps, int* info,
                                  int count);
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
  MATFUSE_IMPORT(cublasStrsv_v2, Trsv);
  MATFUSE_IMPORT(cublasDtrsv_v2, Trsv);
  MATFUSE_IMPORT(cublasCtrsv_v2, Trsv);
  MATFUSE_IMPORT(cublasZtrsv_v2, Trsv);
  MATFUSE_IMPORT(cublasStrsm_v2, Trsm<>);
  MATFUSE_IMPORT(cublasDtrsm_v2, Trsm<>);
  MATFUSE_IMPORT(cublasCtrsm_v2, Trsm<>);
  MATFUSE_IMPORT(cublasZtrsm_v2, Trsm<>);
  MATFUSE_IMPORT(cublasStrsmBatched, Trsm<int>);
  MATFUSE_IMPORT(cublasDtrsmBatched, Trsm<int>);
  MATFUSE_IMPORT(cublasCtrsmBatched, Trsm<int>);
  MATFUSE_IMPORT(cublasZtrsmBatched, Trsm<int>);
  MATFUSE_IMPORT(cublasSgetrfBatched, BatchedGetrf);
  MATFUSE_IMPORT(cublasDgetrfBatched, BatchedGetrf);
  MATFUSE_IMPORT(cublasCgetrfBatched, BatchedGetrf);
  MATFUSE_IMPORT(cublasZgetrfBatched, BatchedGetrf);
};

// Fails if it is missing.
const CublasApi& cublas();

// Whether the environment tells cuBLAS to trade away precision. Our own handles overrule that.
bool is_cublas_told_to_round();

// `queue` gets a handle that is set to the stream, and returns cuBLAS's status.
plan::LibraryCall cublas_call(
    const char* doing, std::function<CublasStatus(const plan::Bindings&, void* handle)> queue);

// Of a library's functions for float32 and float64, the one for T.
template <class T>
auto for_type(auto* float32, auto* float64) {
  return std::get<std::is_same_v<T, double>>(std::pair(float32, float64));
}

}  // namespace matfuse::runtime::cuda
