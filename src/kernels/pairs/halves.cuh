// A warpgroup's two products where their operands fit a half, and their sums are rounded to one.
// The tensor core then does all the adding, as it does for any product of halves.
#pragma once

#include "kernels/pairs/chunk.cuh"

namespace matfuse::device::pairs {

template <Format kFormat>
MATFUSE_INLINE u32 to_halves(float first, float second) {
  return kFormat == Format::float16 ? split::to_halves(first, second)
                                    : split::to_bfloats(first, second);
}

// Panels of swizzled lines, each 64 deep. In shared memory it starts at a multiple of 1024 bytes.
template <Format kFormat, int kLines, int kDepth>
struct alignas(128) Chunk {
  static constexpr int kSteps = kDepth / 16, kPanelDepth = kSwizzledRowBytes / 2;
  static constexpr int kPanels = (kDepth + kPanelDepth - 1) / kPanelDepth;

  u8 panels[kPanels][kLines * kSwizzledRowBytes];
  Marks<kLines> marks;
  u8 padding[kSwizzledTileAlignment - sizeof marks];

  // Describe sixteen terms of a product that sums along the lines, and of one that sums across
  // them.
  MATFUSE_INLINE u64 along(int step) const { return swizzled_descriptor(panels) + 2 * step; }
  MATFUSE_INLINE u64 across(int step) const {
    return swizzled_descriptor(panels, sizeof panels[0]) + kSwizzledRowBytes * step;
  }

  // Of eight halves.
  MATFUSE_INLINE Vec<u32, 4>* piece(int line, int k) {
    u8* const panel = panels[u32(k) / kPanelDepth];
    return reinterpret_cast<Vec<u32, 4>*>(panel + swizzled_offset(line, u32(k) % kPanelDepth * 2));
  }

  // A warp starts to copy lines that are `pitch` apart, with zeros past `lines` and `depth`.
  MATFUSE_INLINE void copy(const u16* first, int pitch, int lines, int depth) {
    constexpr int kAtOnce = 32, kPiecesInLine = 8;
    const int line = lane_index() / kPiecesInLine;
#pragma unroll 1
    for (int k = lane_index() % kPiecesInLine * 8; k < kPanels * kPanelDepth; k += kPanelDepth) {
      const u16* from = first + (line * pitch + k);
      int left = k < depth ? lines - line : 0;
#pragma unroll 1
      for (int done = 0; done < kLines; done += kAtOnce, left -= kAtOnce) {
        Vec<u32, 4>* const to[] = {piece(done + line, k), piece(done + line + 4, k)};
#pragma unroll
        for (int n = 0; n < kAtOnce; n += 4, from += 4 * pitch) {
          asm("" : "+l"(from));  // or else each address is worked out afresh
          copy_async<16>(to[n / 4 % 2] + n / 8 * 8 * kPiecesInLine, from, n < left ? 16 : 0);
        }
      }
    }
  }

  template <Role kRole>
  MATFUSE_INLINE void pack(const Strand<kDepth>& strand) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      *piece(strand.line, strand.k_of(8 * step)) = vector_of<4>([&](int n) {
        return to_halves<kFormat>(strand[8 * step + 2 * n], strand[8 * step + 2 * n + 1]);
      });
    }
    if constexpr (kRole == Role::values) {
      marks.set(strand.warp, strand.largest_bits() >= 0x7f800000 ? kFlawed : 0);
    }
  }
};

template <class Turns, class Sums>
MATFUSE_INLINE void await(Sums& sums) {
  wgmma_commit();
  Turns::pass();
  wgmma_wait<0>();
  pin(sums.values);
}

// scores = left @ right.T, plus what they were unless this `is_first`.
template <Format kFormat, int kColumns, int kDepth>
MATFUSE_INLINE void start_scores(const Chunk<kFormat, kLinesOfWarpgroup, kDepth>& left,
                                 const Chunk<kFormat, kColumns, kDepth>& right, bool is_first,
                                 TensorTile<kColumns>& scores) {
#pragma unroll
  for (int s = 0; s < left.kSteps; ++s) {
    split::wgmma<kFormat == Format::bfloat16>(scores.values, left.along(s), right.along(s),
                                              s > 0 || !is_first);
  }
}

template <class Turns, bool kSwapped, Format kFormat, int kColumns, int kDepth>
MATFUSE_INLINE void add_scores(const Chunk<kFormat, kLinesOfWarpgroup, kDepth>& left,
                               const Chunk<kFormat, kColumns, kDepth>& right, bool is_first,
                               TensorTile<kColumns>& scores, bool (&)[2]) {
  Turns::take();
  wgmma_begin();
  start_scores(left, right, is_first, scores);
  await<Turns>(scores);
}

template <Format kFormat, int kDepth>
struct Weights {
  static constexpr int kSteps = kDepth / 16;

  u32 halves[kSteps][4];

  // Only the split format needs more than the weights.
  MATFUSE_INLINE explicit Weights(const TensorTile<kDepth>& weights, const auto&...) {
#pragma unroll
    for (int n = 0; n < 4 * kSteps; ++n) {
      halves[n / 4][n % 4] = to_halves<kFormat>(weights.values[2 * n], weights.values[2 * n + 1]);
    }
  }
};

// sums += left @ values
template <Format kFormat, int kSlab, int kDepth>
MATFUSE_INLINE void start_product(const Weights<kFormat, kDepth>& left,
                                  const Chunk<kFormat, kDepth, kSlab>& values,
                                  TensorTile<kSlab>& sums) {
#pragma unroll
  for (int s = 0; s < left.kSteps; ++s) {
    split::wgmma<kFormat == Format::bfloat16, /*kIsTurned=*/true>(sums.values, left.halves[s],
                                                                  values.across(s), true);
  }
}

template <class Turns, Format kFormat, int kSlab, int kDepth>
  requires(kFormat != Format::split)
MATFUSE_INLINE void add_product(Weights<kFormat, kDepth>& left,
                                const Chunk<kFormat, kDepth, kSlab>& values,
                                TensorTile<kSlab>& sums) {
  pin(left.halves), pin(sums.values);
  Turns::take();
  wgmma_begin();
  start_product(left, values, sums);
  await<Turns>(sums);
}

}  // namespace matfuse::device::pairs
