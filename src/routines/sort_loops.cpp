// Sorts on the CPU. Values become unsigned keys in the same order, so one radix sort serves all.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <span>

#include "routines/sort.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::routines {
namespace {

using Key = std::uint64_t;

struct Entry {
  Key key;
  i64 origin;
};

Key key_in(Key key) { return key; }
Key key_in(const Entry& entry) { return entry.key; }

constexpr Key kMiddle = Key{1} << 63;  // the key of a signed type's zero
constexpr Key kNaN = std::numeric_limits<Key>::max();

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
Key key_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    const Key magnitude = std::bit_cast<BitsOf<T>>(std::abs(value));
    return value != value ? kNaN : value < 0 ? kMiddle - magnitude : kMiddle + magnitude;
  } else {
    return static_cast<Key>(value) + (std::is_signed_v<T> ? kMiddle : 0);
  }
}

template <class T>
T value_of(Key key) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto magnitude = static_cast<BitsOf<T>>(key < kMiddle ? kMiddle - key : key - kMiddle);
    return key < kMiddle ? -std::bit_cast<T>(magnitude) : std::bit_cast<T>(magnitude);
  } else {
    return static_cast<T>(key - (std::is_signed_v<T> ? kMiddle : 0));
  }
}

constexpr i64 kMostInserted = 24;
constexpr int kMostBits = 11;  // so many buckets' ends stay in the L1 cache
constexpr i64 kFewestShared = 1 << 15;
constexpr double kNanosecondsEach = 25;

template <class E>
void insertion_sort(E* items, i64 count) {
  for (i64 i = 1; i < count; ++i) {
    const E item = items[i];
    i64 at = i;
    for (; at > 0 && key_in(item) < key_in(items[at - 1]); --at) items[at] = items[at - 1];
    items[at] = item;
  }
}

// Deals the items, in order, into buckets that divide the range of their keys evenly.
template <class E>
void radix_sort(E* items, E* spare, i64 count) {
  if (count <= kMostInserted) return insertion_sort(items, count);
  Key least = kNaN, most = 0;
  for (i64 i = 0; i < count; ++i) {
    least = std::min(least, key_in(items[i]));
    most = std::max(most, key_in(items[i]));
  }
  if (least == most) return;
  const int bits = std::min<int>(std::bit_width(static_cast<Key>(count)), kMostBits);
  const int shift = std::max<int>(static_cast<int>(std::bit_width(most - least)) - bits, 0);
  const auto bucket_of = [&](Key key) { return static_cast<i64>((key - least) >> shift); };
  const i64 buckets = bucket_of(most) + 1;

  std::array<i64, (1 << kMostBits) + 1> starts;  // NOLINT(*-member-init): few may be used
  std::fill_n(starts.begin(), buckets + 1, 0);
  for (i64 i = 0; i < count; ++i) ++starts[bucket_of(key_in(items[i]))];
  std::partial_sum(starts.begin(), starts.begin() + buckets + 1, starts.begin());
  for (i64 i = count; i-- > 0;) spare[--starts[bucket_of(key_in(items[i]))]] = items[i];
  std::copy_n(spare, count, items);
  if (shift == 0) return;

  const auto size_of = [&](i64 bucket) { return starts[bucket + 1] - starts[bucket]; };
  const auto finish = [&](i64 bucket) {
    radix_sort(items + starts[bucket], spare + starts[bucket], size_of(bucket));
  };
  // A bucket that holds much of the array, as one exponent of a float may, shares out its own work.
  const i64 small = count < kFewestShared ? 0 : count / 8;
  for (i64 bucket = 0; bucket < buckets; ++bucket) {
    if (size_of(bucket) > std::max<i64>(small, 1)) finish(bucket);
  }
  if (small == 0) return;
  const double each = kNanosecondsEach * static_cast<double>(count) / static_cast<double>(buckets);
  runtime::cpu::in_parallel(buckets, each, [&](runtime::cpu::Pieces& pieces) {
    for (const i64 bucket : pieces) {
      if (size_of(bucket) <= small) finish(bucket);
    }
  });
}

template <class T>
void sort_rows(const ir::Items& items, i64 length) {
  const auto keys = std::make_unique_for_overwrite<Key[]>(2 * length);
  std::vector<T> zeros, nans;  // whose keys do not tell them apart
  for (i64 item = 0; item < items.count; ++item) {
    T* row = items.result<T>(0) + item * length;
    zeros.clear();
    nans.clear();
    for (i64 i = 0; i < length; ++i) {
      keys[i] = key_of(row[i]);
      if (!std::is_floating_point_v<T>) continue;
      if (keys[i] == kMiddle) zeros.push_back(row[i]);
      if (keys[i] == kNaN) nans.push_back(row[i]);
    }
    radix_sort(&keys[0], &keys[length], length);
    std::transform(&keys[0], &keys[length], row, value_of<T>);
    std::ranges::copy(zeros, row + (std::lower_bound(&keys[0], &keys[length], kMiddle) - &keys[0]));
    std::ranges::copy(nans, row + length - nans.size());
  }
}

template <class T>
void argsort_rows(const ir::Items& items, i64 length) {
  const auto entries = std::make_unique_for_overwrite<Entry[]>(2 * length);
  for (i64 first = 0; first < items.count * length; first += length) {
    const T* row = items.operand<T>(0) + first;
    for (i64 i = 0; i < length; ++i) entries[i] = {key_of(row[i]), i};
    radix_sort(&entries[0], &entries[length], length);
    for (i64 i = 0; i < length; ++i) items.result<i64>(0)[first + i] = entries[i].origin;
  }
}

// The positions are distinct and ascending, and lie from `first` to `last` - 1.
template <class T>
void select(T* row, i64 first, i64 last, std::span<const i64> positions) {
  if (positions.empty()) return;
  const std::size_t half = (positions.size() - 1) / 2;
  const i64 at = positions[half];
  if (at == first) {
    std::iter_swap(row + at, std::min_element(row + first, row + last));
  } else if (at == last - 1) {
    std::iter_swap(row + at, std::max_element(row + first, row + last));
  } else {
    std::nth_element(row + first, row + at, row + last);
  }
  select(row, first, at, positions.first(half));
  select(row, at + 1, last, positions.subspan(half + 1));
}

template <class T>
void partition_rows(const ir::Items& items, i64 length, i64 count) {
  std::vector<i64> positions;
  for (i64 item = 0; item < items.count; ++item) {
    T* row = items.result<T>(0) + item * length;
    const i64 numbers = std::partition(row, row + length, [](T x) { return x == x; }) - row;
    const i64* given = items.operand<i64>(1) + item * count;
    positions.assign(given, given + count);
    std::erase_if(positions, [&](i64 position) { return position >= numbers; });
    std::ranges::sort(positions);
    positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
    select(row, 0, numbers, positions);
  }
}

ir::HostCode on_rows(const ir::Call& call, const auto& choose, auto... more) {
  const i64 length = call.operands[0].shape[0];
  const DType dtype = call.operands[0].dtype;
  const auto loop = with_type(dtype == DType::boolean ? DType::uint8 : dtype, choose);
  return {.run = [=](const ir::Items& items) { loop(items, length, more...); },
          .nanoseconds = kNanosecondsEach * static_cast<double>(length)};
}

}  // namespace

std::optional<ir::HostCode> sort_on_cpu(const ir::Call& call, i64 /*items*/) {
  return on_rows(call, []<class T>(T) { return &sort_rows<T>; });
}

std::optional<ir::HostCode> argsort_on_cpu(const ir::Call& call, i64 /*items*/) {
  return on_rows(call, []<class T>(T) { return &argsort_rows<T>; });
}

std::optional<ir::HostCode> partition_on_cpu(const ir::Call& call, i64 /*items*/) {
  return on_rows(call, []<class T>(T) { return &partition_rows<T>; }, call.operands[1].shape[0]);
}

}  // namespace matfuse::routines
