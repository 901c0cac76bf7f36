// An item's value in the registers of its team, and how a lane gets any element of it.
#pragma once

#include "kernels/items/unrolled/code.hpp"

namespace matfuse::kernels::items {

// One axis lies along `size` lanes, and the others fill each lane's slots. With a size of 1, every
// lane has the whole value.
struct Spread {
  DType dtype = DType::float32;
  i64 stride = 1;  // of that axis
  int size = 1;
  std::vector<int> slots;  // lines

  i64 elements() const { return size * std::ssize(slots); }
  int lane_of(i64 element) const { return static_cast<int>(element / stride % size); }
  i64 slot_of(i64 element) const { return element / (stride * size) * stride + element % stride; }
  Ramp elements_in(i64 slot) const {
    return {slot / stride * stride * size + slot % stride, stride, size};
  }
  bool has_whole_rows() const { return size == 1 || stride == std::ssize(slots); }
};

// Moves elements between lanes by shuffles, and whole rows through the warp's shared memory.
class Exchange {
 public:
  explicit Exchange(Code& code) : code_(code) {}

  // A lane that asks for an element outside the value gets any.
  int fetch(const Spread& value, const Ramp& elements);

  // The same, moved by `stride` times a line that is from 0 to `extent` - 1.
  int gather(const Spread& value, const Ramp& elements, int index, i64 stride, i64 extent);

  // For items that lie end to end from `address`, which is a multiple of `alignment`.
  Spread read_rows(const std::string& address, int alignment, DType dtype, int rows, int columns);
  void write_rows(const std::string& address, int alignment, const Spread& value);

  int tile_bytes() const { return tile_bytes_; }

 private:
  std::optional<Spread> transposed(const Spread& value, i64 stride);
  int make_room(DType dtype, int rows, int columns, int alignment);

  Code& code_;
  int tile_bytes_ = 0;
};

}  // namespace matfuse::kernels::items
