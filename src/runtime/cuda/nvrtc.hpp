// The part of NVRTC's interface that matfuse uses. See libraries.hpp for the comments.
#pragma once

#include <cstddef>

#include "runtime/cuda/libraries.hpp"

namespace matfuse::runtime::cuda {

using NvrtcProgram = struct OpaqueProgram*;   // nvrtcProgram
using NvrtcStatus = int;                      // nvrtcResult
constexpr NvrtcStatus kNvrtcOutOfMemory = 1;  // NVRTC_ERROR_OUT_OF_MEMORY

// What an NVRTC of any age can be asked.
struct NvrtcProbe {
  SharedLibrary library;
  MATFUSE_IMPORT(nvrtcVersion, NvrtcStatus(int* major, int* minor));
};

struct NvrtcApi {
  SharedLibrary library;
  MATFUSE_IMPORT(nvrtcGetNumSupportedArchs, NvrtcStatus(int*));
  MATFUSE_IMPORT(nvrtcGetSupportedArchs, NvrtcStatus(int*));
  MATFUSE_IMPORT(nvrtcCreateProgram,
                 NvrtcStatus(NvrtcProgram*, const char* source, const char* name, int headers,
                             const char* const* texts, const char* const* names));
  MATFUSE_IMPORT(nvrtcDestroyProgram, NvrtcStatus(NvrtcProgram*));
  MATFUSE_IMPORT(nvrtcCompileProgram,
                 NvrtcStatus(NvrtcProgram, int count, const char* const* options));
  MATFUSE_IMPORT(nvrtcGetProgramLogSize, NvrtcStatus(NvrtcProgram, size_t*));
  MATFUSE_IMPORT(nvrtcGetProgramLog, NvrtcStatus(NvrtcProgram, char*));
  MATFUSE_IMPORT(nvrtcGetCUBINSize, NvrtcStatus(NvrtcProgram, size_t*));
  MATFUSE_IMPORT(nvrtcGetCUBIN, NvrtcStatus(NvrtcProgram, char*));
  MATFUSE_IMPORT(nvrtcGetPTXSize, NvrtcStatus(NvrtcProgram, size_t*));
  MATFUSE_IMPORT(nvrtcGetPTX, NvrtcStatus(NvrtcProgram, char*));
};

}  // namespace matfuse::runtime::cuda
