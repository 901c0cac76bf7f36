// A formula as machine code for this processor, with its values in vector registers. Writing one
// takes microseconds and no compiler, so nothing is cached.
#pragma once

#include <optional>

#include "blocks/native/assembler.hpp"
#include "plan/formula.hpp"

namespace matfuse::blocks::native {

// Rows of elements in memory.
struct Stream {
  const std::byte* first;
  i64 pitch;  // in bytes
};

// How a stream goes from row to row.
enum class Motion {
  by_pitch,
  none,
  carried,  // none, and a row has one element, so what it stores may stay in a register
};

// What a kernel is given. Its streams follow in memory, and then room for its own use.
struct Frame {
  i64 rows;
  i64 length;  // of each row

  Stream* streams() { return reinterpret_cast<Stream*>(this + 1); }
};

// Whether the processor has the instructions, and MATFUSE_NATIVE does not forbid them.
bool is_available();

// Whether a kernel applies a function without calling its loop.
bool is_direct(const plan::Instruction& apply, DType operand);

class Kernel {
 public:
  // The formula has only constants, loads without guards, and functions. Its accesses name streams
  // in place of buffers, and move by 0 or 1 along its one axis, which no row is longer than.
  // Rows run in order, and each element makes all its loads before its stores.
  static std::optional<Kernel> compile(const plan::Formula& formula,
                                       const std::vector<Motion>& streams);

  i64 frame_bytes() const { return frame_bytes_; }

  // The frame is aligned to 64 bytes, and its streams are used up.
  void operator()(Frame& frame, i64 rows, i64 length) const {
    frame = {rows, length};
    reinterpret_cast<void (*)(Frame*)>(function_.get())(&frame);
  }

 private:
  Assembler::Function function_;
  i64 frame_bytes_ = 0;
};

}  // namespace matfuse::blocks::native
