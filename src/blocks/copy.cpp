#include "blocks/copy.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "blocks/loops.hpp"
#include "runtime/cpu/simd.hpp"

namespace matfuse::blocks {
namespace {

using i64 = std::int64_t;

struct Axis {
  i64 size = 1;
  i64 to = 0;
  i64 from = 0;
};

template <class Bits>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  Bits bits;
};

// The processor's own prefetching stops at the end of a page, so it misses short rows far apart.
bool needs_prefetch(i64 row_bytes, i64 pitch_bytes) {
  return row_bytes <= 512 && std::abs(pitch_bytes) >= 4096;
}

void prefetch(const std::byte* row, i64 bytes) {
  constexpr int kIntoL2 = 2;
  for (i64 i = 0; i < bytes; i += kCacheLine) __builtin_prefetch(row + i, 0, kIntoL2);
  __builtin_prefetch(row + bytes - 1, 0, kIntoL2);
}

// Pitches and the length are in bytes.
void copy_runs(std::byte* to, i64 to_pitch, const std::byte* from, i64 from_pitch, i64 rows,
               i64 length) {
  constexpr i64 kRowsAhead = 8;
  const i64 to_end = needs_prefetch(length, to_pitch) ? rows : 0;
  const i64 from_end = needs_prefetch(length, from_pitch) ? rows : 0;
  for (i64 row = 0, ahead = kRowsAhead; row < rows; ++row, ++ahead) {
    if (ahead < to_end) prefetch(to + ahead * to_pitch, length);
    if (ahead < from_end) prefetch(from + ahead * from_pitch, length);
    std::memcpy(to + row * to_pitch, from + row * from_pitch, length);
  }
}

template <class Bits>
inline void copy_plane(std::byte* target, const std::byte* source, const Axis* rows,
                       const Axis* columns) {
  constexpr i64 kBytes = sizeof(Bits);
  const i64 height = rows->size, to_pitch = rows->to, from_pitch = rows->from;
  const i64 width = columns->size, to_step = columns->to, from_step = columns->from;
  const auto each_row = [&](const auto& copy_row) {
    for (i64 row = 0; row < height; ++row) {
      copy_row(reinterpret_cast<Unaligned<Bits>*>(target) + row * to_pitch,
               reinterpret_cast<const Unaligned<Bits>*>(source) + row * from_pitch);
    }
  };
  // A step that the compiler knows lets it use vector loads and shuffles.
  const auto gather = [&](i64 step) {
    each_row([&](auto* __restrict to, const auto* __restrict from) {
      for (i64 i = 0; i < width; ++i) to[i].bits = from[i * step].bits;
    });
  };
  if (to_step == 1) {
    switch (from_step) {
      case -1: return gather(-1);
      case 0: return gather(0);
      case 1:
        return copy_runs(target, to_pitch * kBytes, source, from_pitch * kBytes, height,
                         width * kBytes);
      case 2: return gather(2);
      case 4: return gather(4);
      default: break;
    }
  }

  // A transposition goes in strips, so that each cache line is used up before it is evicted. Rows
  // that are a power of two apart all compete for one set of the cache, which holds this many.
  constexpr int kStrip = 8;
  const bool transposes =
      std::abs(from_step) > std::abs(from_pitch) || std::abs(to_step) > std::abs(to_pitch);
  i64 done = 0;
  for (; transposes && done + kStrip <= width; done += kStrip) {
    each_row([&](auto* to, const auto* from) {
      for (int i = 0; i < kStrip; ++i) {
        to[(done + i) * to_step].bits = from[(done + i) * from_step].bits;
      }
    });
  }
  each_row([&](auto* to, const auto* from) {
#pragma GCC unroll 4
    for (i64 i = done; i < width; ++i) to[i * to_step].bits = from[i * from_step].bits;
  });
}

using CopyPlane = decltype(&copy_plane<char>);

CopyPlane plane_copier(int bytes) {
  using runtime::cpu::vectorised;
  static const CopyPlane kBySize[] = {
      vectorised<&copy_plane<std::uint8_t>>(), vectorised<&copy_plane<std::uint16_t>>(),
      vectorised<&copy_plane<std::uint32_t>>(), vectorised<&copy_plane<std::uint64_t>>()};
  return kBySize[__builtin_ctz(bytes)];
}

// The first two axes are the plane; the rest are walked here.
void copy_axes(std::byte* to, const std::byte* from, const Axis* axes, int rank, int bytes) {
  if (rank <= 2) return plane_copier(bytes)(to, from, &axes[1], &axes[0]);
  const Axis& outer = axes[rank - 1];
  for (i64 i = 0; i < outer.size; ++i) {
    copy_axes(to + i * outer.to * bytes, from + i * outer.from * bytes, axes, rank - 1, bytes);
  }
}

}  // namespace

void copy(Strided<std::byte> to, Strided<const std::byte> from, const i64* shape, int rank,
          int bytes) {
  constexpr int kMostAxes = 16;
  constexpr i64 kShortRow = 8;

  Axis axes[kMostAxes];  // innermost first
  int count = 0;
  for (int i = rank - 1; i >= 0; --i) {
    if (shape[i] == 0) return;
    if (shape[i] == 1) continue;
    Axis& last = axes[count > 0 ? count - 1 : 0];
    if (count > 0 && to.strides[i] == last.to * last.size &&
        from.strides[i] == last.from * last.size) {
      last.size *= shape[i];
    } else {
      axes[count++] = {shape[i], to.strides[i], from.strides[i]};
    }
  }
  for (int i = 1; i < count && axes[0].size < kShortRow; ++i) {
    if (axes[i].size > axes[0].size) std::swap(axes[0], axes[i]);
  }
  copy_axes(to.data, from.data, axes, count, bytes);
}

void copy_rows(std::byte* to, i64 to_pitch, const std::byte* from, i64 from_pitch, i64 rows,
               i64 length, int bytes) {
  if (rows == 1) return static_cast<void>(std::memcpy(to, from, length * bytes));
  const i64 shape[] = {rows, length};
  const i64 to_strides[] = {to_pitch, 1};
  const i64 from_strides[] = {from_pitch, 1};
  copy({to, to_strides}, {from, from_strides}, shape, 2, bytes);
}

void fill(std::byte* to, const void* element, i64 count, int bytes) {
  const Axis one_row;
  const Axis columns = {count, 1, 0};
  plane_copier(bytes)(to, static_cast<const std::byte*>(element), &one_row, &columns);
}

}  // namespace matfuse::blocks
