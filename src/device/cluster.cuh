// The blocks of a cluster, on Hopper, run at once and can write to each other's shared memory.
#pragma once

#include "device/hopper.cuh"
#include "device/warp.cuh"

namespace matfuse::device {

// Where block number `block` of this cluster has its own copy of a shared variable.
MATFUSE_INLINE u32 address_in_block(const void* variable, int block) {
  u32 address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(variable)), "r"(block));
  return address;
}

// `arrived` counts the bytes, so neither side needs the fence that a cluster's barrier has.
MATFUSE_INLINE void send_to_block(int block, u32 word, u32& place, Barrier& arrived) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(
          address_in_block(&place, block)),
      "r"(word), "r"(address_in_block(&arrived, block))
      : "memory");
}

// Shows every block of a cluster one value from each of the cluster's warps, once. It lives in
// shared memory. A block cannot end before all that is meant for it has come.
template <class T, int kBlocks, int kThreads>
class ClusterExchange {
 public:
  MATFUSE_INLINE void prepare() {
    arrived_.init(1);
    arrived_.arrive_expecting(sizeof words_);
  }

  // Every thread of the cluster calls it, with its warp's value.
  MATFUSE_INLINE void trade(T value) {
    u32 words[kWords] = {};
    memcpy(words, &value, sizeof value);
    if (lane_index() < kBlocks) {
      auto& places = words_[blockIdx.x % kBlocks * kWarps + warp_index()];
#pragma unroll
      for (int i = 0; i < kWords; ++i) send_to_block(lane_index(), words[i], places[i], arrived_);
    }
    arrived_.wait(0);
  }

  MATFUSE_INLINE T operator[](int warp) const {
    T value;
    memcpy(&value, words_[warp], sizeof value);
    return value;
  }

 private:
  static constexpr int kWarps = kThreads / kWarpSize;  // in each block
  static constexpr int kWords = (sizeof(T) + 3) / 4;

  Barrier arrived_;
  u32 words_[kBlocks * kWarps][kWords];
};

// Every thread of the cluster calls it, with a tuple of exchanges, before the first trade.
template <class Exchanges>
MATFUSE_INLINE void open_exchanges(Exchanges& exchanges) {
  if constexpr (Exchanges::kSize > 0) {
    if (threadIdx.x == 0) exchanges.first.prepare();
    open_exchanges(exchanges.rest);
  } else {
    __syncthreads();
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  }
}

}  // namespace matfuse::device
