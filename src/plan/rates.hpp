// How fast a device is, in round figures. Every estimate of time in a plan starts from these.
#pragma once

#include "base/shape.hpp"

namespace matfuse::plan {

struct Rates {
  double bytes;         // to or from memory, each second
  double instructions;  // of a formula on 32-bit values, each second
  double step_seconds;  // to start a step, however little it does
  i64 cache_bytes;      // an array of up to this size may never leave the cache

  // Whether it gathers an element at a time, where it loads a vector.
  bool gathers_slowly = false;

  // Whether a value beyond the cache that is made from far smaller arrays, as all pairs of points
  // are, may go to memory because it has several readers.
  bool keeps_pairs = true;

  static Rates of_cpu(int threads);
  // Of the nearest architecture that is known.
  static Rates of_gpu(int architecture = 90);

  double seconds_to_move(double count) const { return count / bytes; }
  double seconds_to_compute(double count) const { return count / instructions; }
};

}  // namespace matfuse::plan
