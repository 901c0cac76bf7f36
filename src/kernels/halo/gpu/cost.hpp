#pragma once

#include "kernels/halo/gpu/pass.hpp"

namespace matfuse::kernels::halo {

// Beside the device's rates, which are those of a map.
constexpr double kIssueRate = 1.5;   // hardly any of these instructions is spent on an index
constexpr double kMemoryRate = 0.8;  // blocks are far apart in memory
constexpr double kCacheRate = 2;     // if all the arrays stay in the cache

// Of a multiprocessor. They share one path to its cache and between its threads, which moves a
// word for one warp at a time.
constexpr int kSchedulers = 4;

constexpr double kLongestTrip = 3000;  // instructions; a longer loop would not stay in their cache

// What a thread needs for one turn.
struct Cost {
  double instructions = 0;
  double length = 0;  // of its code
  double copies = 0;  // that it makes if a trip is one turn
  int registers = 0;
  int loaded_words = 0;
  int dealt_size = 0;  // of the widest element that is dealt
  int posted_bytes = 0;
};

Cost cost_of(const Pass::Version& version, const Patch& patch, const plan::Lowering& lowering);

}  // namespace matfuse::kernels::halo
