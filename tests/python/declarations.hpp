// NVIDIA's headers, and the terms in which test_declarations.py compares ours with them.
#pragma once

// Without this, an old name is a macro for its newest version, unlike the symbol that is loaded.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL

#include <cublas_v2.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <nvrtc.h>
#include <nvtx3/nvToolsExt.h>

#include <cstddef>
#include <type_traits>

// C++ adds an inline overload for an older signature. This picks the one that the library exports.
constexpr cublasStatus_t (&exported_mixed_gemm)(cublasHandle_t, cublasOperation_t,
                                                cublasOperation_t, int, int, int, const void*,
                                                const void*, cudaDataType, int, long long,
                                                const void*, cudaDataType, int, long long,
                                                const void*, void*, cudaDataType, int, long long,
                                                int, cublasComputeType_t,
                                                cublasGemmAlgo_t) = cublasGemmStridedBatchedEx;
#define cublasGemmStridedBatchedEx exported_mixed_gemm

// Values are compared in here, where a handle such as CU_STREAM_LEGACY is a constant too.
namespace values {
using CUstream = long long;
}

// True for each pair that a comment names.
template <class Ours, class Theirs>
constexpr bool stands_for = false;

template <class Ours, class Theirs>
constexpr bool agree();

template <class Ours, class Theirs>
constexpr bool signatures_agree = false;

template <class Result, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool signatures_agree<Result(Ours...), TheirResult(Theirs...)> =
    agree<Result, TheirResult>() && (agree<Ours, Theirs>() && ...);

// Whether one can be passed where the other is expected.
template <class QualifiedOurs, class QualifiedTheirs>
constexpr bool agree() {
  using Ours = std::remove_cv_t<QualifiedOurs>;
  using Theirs = std::remove_cv_t<QualifiedTheirs>;
  if constexpr (std::is_same_v<Ours, Theirs> || stands_for<Ours, Theirs>) {
    return true;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_void_v<std::remove_pointer_t<Ours>>) {
    return std::is_pointer_v<Theirs> || std::is_same_v<Theirs, CUdeviceptr>;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Target = std::remove_pointer_t<Theirs>;
    return std::is_void_v<Target> || agree<std::remove_pointer_t<Ours>, Target>();
  } else if constexpr (std::is_integral_v<Ours> && std::is_integral_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && std::is_signed_v<Ours> == std::is_signed_v<Theirs>;
  } else {
    return signatures_agree<Ours, Theirs>;
  }
}

// A field of ours may span several of theirs, and may be an integer where theirs is an enum.
template <class Ours, class Theirs>
constexpr bool fields_agree() {
  if constexpr (std::is_array_v<Ours> || std::is_class_v<Ours>) {
    return true;
  } else if constexpr (std::is_integral_v<Ours> && std::is_enum_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs);
  } else {
    return agree<Ours, Theirs>();
  }
}
