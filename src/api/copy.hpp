// Moving arrays between layouts and between devices.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "base/shape.hpp"
#include "matfuse/array.hpp"

namespace matfuse::api {

// The bytes from an array's lowest element to just past its highest.
struct Extent {
  std::byte* begin = nullptr;
  std::byte* end = nullptr;

  static Extent of(const Array& array);
  bool overlaps(const Extent& other) const { return begin < other.end && other.begin < end; }
};

// Finds which of many arrays reach into an extent, without a look at each.
class Extents {
 public:
  Extents() = default;
  explicit Extents(std::span<const Array> arrays) { extend(arrays); }

  // Takes in the arrays that have joined the end of the list since it last saw it.
  void extend(std::span<const Array> arrays);

  // Calls `visit` with the number of each.
  template <class Visit>
  void for_each_in(Extent extent, const Visit& visit) const {
    auto entry = std::ranges::lower_bound(entries_, extent.end, {}, &Entry::begin);
    for (; entry != entries_.begin() && entry[-1].furthest > extent.begin; --entry) {
      if (entry[-1].end > extent.begin) visit(entry[-1].number);
    }
  }

 private:
  struct Entry : Extent {
    std::byte* furthest;  // the greatest end up to here
    int number;
  };
  std::vector<Entry> entries_;  // by their beginnings
};

// Whether two arrays have a byte in common. Interleaved ones, such as two columns, do not. It says
// that they do if their strides are too tangled to tell quickly.
bool share_elements(const Array& a, const Array& b);

// A row-major array whose memory is taken and freed in a stream's order.
Array scratch_array(DType dtype, const Shape& shape, Device device, void* stream);

// A copy with the same strides on `device`, whose first element is aligned to 16 bytes.
Array relocate(const Array& array, Device device, void* stream);

// Between arrays of one dtype and shape that do not overlap, in any layouts, on any devices.
// A copy to the host is complete on return.
void copy_array(const Array& from, const Array& to, void* stream);

}  // namespace matfuse::api
