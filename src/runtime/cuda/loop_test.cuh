// Decides, on the device, whether a graph's WHILE node takes another turn.
#pragma once

#include "device/intercom.cuh"

extern "C" __device__ void cudaGraphSetConditional(unsigned long long condition, unsigned value);

namespace matfuse::device {

// It runs before the loop, and at the end of each turn. Its host twin is in queue.cpp.
struct LoopTest {
  u64 condition;
  const bool* stop;  // null if only the count ends the loop
  i64* turns_taken;
  i64 limit;
  i64 is_first;
  const Intercom* intercom;  // it is read on the turns that have none of the mask's bits
  i64 turn_mask;
};

extern "C" __global__ void matfuse_loop_test(const LoopTest test) {
  const i64 turns = test.is_first ? 0 : *test.turns_taken + 1;
  *test.turns_taken = turns;
  const bool is_done = turns >= test.limit || (test.stop && *test.stop) ||
                       ((turns & test.turn_mask) == 0 && must_halt(test.intercom));
  cudaGraphSetConditional(test.condition, !is_done);
}

}  // namespace matfuse::device
