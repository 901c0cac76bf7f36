// How a float32 operand is held for the fp16 tensor cores. The host compiles this file too.
//
// A line is a row of the left operand or a column of the right one. Its values are scaled by a
// power of two, and each becomes two fp16 numbers: x = high + low / kLowScale, to 22 bits or more.
//
//   packed[k block][line / 8][high, low][k / 8][line % 8][k % 8]
//
// The innermost 8x8 squares are what wgmma and ldmatrix read, and any run of lines in a k block is
// one piece of memory, so a tile of any size is one bulk copy.
#pragma once

namespace matfuse::device::split {

constexpr int kBlockM = 128;             // rows for each block: 64 for each of two warpgroups
constexpr int kConsumerRegisters = 224;  // for each of their threads
constexpr int kSquareBytes = 128;
constexpr int kValueBytes = 4;

// What is needed to undo a line's scaling, and to judge the sums that it takes part in.
struct alignas(8) Line {
  float scale;
  float doubt;  // a scaled sum smaller than this may owe too much to the bits that the line lost
};

// When a thread of thirds.cuh loads its part of a k block, as its registers allow.
enum Loading {
  kAhead,     // while the block before is multiplied
  kTogether,  // all at once, after that
  kAsNeeded,
};

// Where blocks share a sum's depth, each share is stored over this. A share is the difference of
// two running sums, so it then stays finite if they do.
constexpr float kShareRoom = 4;

// Whether each warp of a block has kept back its part of a tile.
struct alignas(8) Doubts {
  bool of_warp[kBlockM / 16];
};

// The low half would be subnormal for most values if it were not scaled up.
constexpr float kLowScale = 0x1p11F;

// A scaled value under kTiny is held only to within 2^-35, and what it multiplies is under 2^15.
// The error of 2^-20 is one unit of 2^-24 in a sum of kDoubtPerTiny.
constexpr float kTiny = 0x1p-13F;
constexpr float kDoubtPerTiny = 16;

}  // namespace matfuse::device::split
