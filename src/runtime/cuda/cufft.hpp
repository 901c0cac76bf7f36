// cuFFT, which is loaded only for a plan that calls it. See libraries.hpp for the comments.
#pragma once

#include <vector>

#include "plan/schedule.hpp"
#include "runtime/cuda/libraries.hpp"

namespace matfuse::runtime::cuda {

using FftStatus = int;                    // cufftResult
constexpr FftStatus kFftOutOfMemory = 2;  // CUFFT_ALLOC_FAILED
constexpr int kForward = -1;              // CUFFT_FORWARD
constexpr int kInverse = 1;               // CUFFT_INVERSE

enum class FftType {    // cufftType
  complex64 = 0x29,     // CUFFT_C2C
  from_float32 = 0x2a,  // CUFFT_R2C
  to_float32 = 0x2c,    // CUFFT_C2R
  complex128 = 0x69,    // CUFFT_Z2Z
  from_float64 = 0x6a,  // CUFFT_D2Z
  to_float64 = 0x6c,    // CUFFT_Z2D
};

using MakePlan = FftStatus(int plan, int rank, long long* lengths, long long* input_lengths,
                           long long input_stride, long long input_spacing,
                           long long* output_lengths, long long output_stride,
                           long long output_spacing, FftType, long long count, size_t* bytes);

struct CufftApi {
  SharedLibrary library;
  MATFUSE_IMPORT(cufftCreate, FftStatus(int* plan));
  MATFUSE_IMPORT(cufftDestroy, FftStatus(int plan));
  MATFUSE_IMPORT(cufftSetAutoAllocation, FftStatus(int plan, int allocates));
  MATFUSE_IMPORT(cufftMakePlanMany64, MakePlan);
  MATFUSE_IMPORT(cufftSetStream, FftStatus(int plan, void* stream));
  MATFUSE_IMPORT(cufftSetWorkArea, FftStatus(int plan, void* workspace));
  MATFUSE_IMPORT(cufftXtExec, FftStatus(int plan, void* input, void* output, int direction));
};

// Fails if it is missing.
const CufftApi& cufft();

// Unscaled transforms between row-major arrays, which are aligned to a complex number. One that
// gives real numbers spoils its input.
class Transforms {
 public:
  FftType type;
  int direction;
  std::vector<long long> lengths;  // up to three
  i64 count;
  bool are_interleaved;  // whether the axis that counts them is the last, and not the first

  plan::LibraryCall call(const plan::Access& input, const plan::Access& output) const;
};

}  // namespace matfuse::runtime::cuda
