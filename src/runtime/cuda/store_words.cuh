// Puts in memory a piece of a parameter that is too long for its own kernel's launch. Unlike a
// copy, a launch keeps its words in a graph, and never waits for the host.
#pragma once

#include "device/core.cuh"

namespace matfuse::device {

// Its host twin is in queue.cpp.
struct StoreWords {
  u64* to;
  i64 count;
  u64 words[4000];
};

extern "C" __global__ void matfuse_store_words(const __grid_constant__ StoreWords piece) {
  for (int i = threadIdx.x; i < piece.count; i += blockDim.x) piece.to[i] = piece.words[i];
}

}  // namespace matfuse::device
