// Operands as the tensor cores take them, in chunks. A warp packs sixteen lines, and a chunk is one
// bulk copy.
#pragma once

#include "device/tile.cuh"
#include "device/warp.cuh"
#include "kernels/matmul/split/halves.cuh"
#include "kernels/pairs/lists.cuh"
#include "kernels/pairs/share.cuh"

namespace matfuse::device {
namespace pairs {

constexpr int kLinesOfWarp = 16, kLinesOfWarpgroup = 64;

// Each format has these two types, and its own `add_scores` and `add_product`: see split.cuh and
// halves.cuh.
enum class Format { split, float16, bfloat16 };

template <Format kFormat, int kLines, int kDepth>
struct Chunk;

// A tile of weights as the left operand of wgmma, which has the layout of its sums.
template <Format kFormat, int kDepth>
struct Weights;

// What a chunk is packed for.
enum class Role { rows, columns, values };

// What the warps found in their lines. A flawed line has a value that its products cannot take.
constexpr u8 kDoubtful = 1, kFlawed = 2;

template <int kLines>
union Marks {
  u8 of_warps[8];
  u64 all;

  MATFUSE_INLINE void set(int warp, u32 of_lane) {
    const u32 of_warp = __reduce_or_sync(kAllLanes, of_lane);
    if (lane_index() == 0) of_warps[warp] = of_warp;
  }
  MATFUSE_INLINE bool has(u8 mark) const {
    return all & (0x0101010101010101ULL >> (64 - kLines / kLinesOfWarp * 8)) * mark;
  }
};

// Describes `step` of the 64 or more lines from `first_line` on, in groups of eight.
MATFUSE_INLINE u64 describe(const u8* halves, int group_bytes, int first_line, int step) {
  return split::squares_descriptor(halves + first_line / 8 * group_bytes, group_bytes) +
         step * (2 * split::kSquareBytes / 16);
}

// A thread's part of one line of a chunk: eight values of every sixteen, with zeros past the ends.
template <int kDepth>
class Strand {
 public:
  static constexpr int kSize = kDepth / 2;

  const int warp, line = warp * kLinesOfWarp + lane_index() % kLinesOfWarp;

  // `operand` is a functor over [..., line, k].
  template <class P, class Operand>
  MATFUSE_INLINE Strand(int warp, const Operand& operand, const Matrix<P>& matrix, int first_line,
                        int lines, int first_k, int depth)
      : warp(warp), left_(depth - first_k) {
    const auto at = matrix.index(operand, first_line + line, 0);
    if (first_line + line < lines && kDepth <= left_) {
#pragma unroll
      for (int n = 0; n < kSize; n += 4) {
        runs_[n / 4] = split::four_along_k<false>(operand, at, first_k + k_of(n), depth);
      }
    } else if (first_line + line < lines) {
#pragma unroll
      for (int n = 0; n < kSize; n += 4) {
        runs_[n / 4] = split::four_along_k<true>(operand, at, first_k + k_of(n), depth);
      }
    }
  }

  static MATFUSE_INLINE int k_of(int n) { return n / 8 * 16 + side() * 8 + n % 8; }
  MATFUSE_INLINE float operator[](int n) const { return runs_[n / 4][n % 4]; }
  MATFUSE_INLINE bool is_padding(int n) const { return k_of(n) >= left_; }

  // Of the whole line. Magnitudes order as their bits do, with NaN last.
  MATFUSE_INLINE int largest_bits() const {
    int largest = 0;
#pragma unroll
    for (int n = 0; n < kSize; ++n) largest = max(largest, __float_as_int((*this)[n]) & 0x7fffffff);
    return max(largest, shuffle_xor(largest, kLinesOfWarp));
  }

  // The row of a square that takes values 8 * `step` and on.
  MATFUSE_INLINE Vec<u32, 4>* place(u8* halves, int group_bytes, int step) const {
    return reinterpret_cast<Vec<u32, 4>*>(halves + line / 8 * group_bytes + line % 8 * 16 +
                                          (2 * step + side()) * split::kSquareBytes);
  }

 private:
  static MATFUSE_INLINE int side() { return lane_index() / kLinesOfWarp; }

  const int left_;
  Vec<float, 4> runs_[kSize / 4] = {};
};

}  // namespace pairs

// packed[matrix][block of lines][chunk along k][member of the block]
template <class P>
__device__ void pack_pairs(const P& p) {
  using namespace pairs;
  using Packed = Chunk<Format(P::kFormat), P::kLines, P::kDepth>;
  static_assert(sizeof(Packed) == P::kChunkBytes);
  int rest = blockIdx.x / P::kMembers;
  const int chunk = p.chunks.split(rest), block = p.blocks.split(rest);
  const int first_line = (block * P::kMembers + blockIdx.x % P::kMembers) * P::kLines;
  const Strand<P::kDepth> strand(warp_index(), p.operand, Matrix<P>(p, rest), first_line,
                                 int(p.lines), chunk * P::kDepth, int(p.depth));
  reinterpret_cast<Packed*>(p.packed)[blockIdx.x].template pack<Role(P::kRole)>(strand);
}

}  // namespace matfuse::device
