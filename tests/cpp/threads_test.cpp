#include "runtime/cpu/threads.hpp"

#include <gtest/gtest.h>

#include <cfenv>
#include <stdexcept>
#include <thread>
#include <vector>

namespace matfuse::runtime::cpu {
namespace {

constexpr double kLongPiece = 1e5;

// Plain ints, so that ThreadSanitizer checks the pool's ordering too.
void expect_each_piece_once(i64 count) {
  std::vector<int> visits(count);
  in_parallel(count, kLongPiece, [&](Pieces& pieces) {
    for (const i64 piece : pieces) ++visits[piece];
  });
  EXPECT_EQ(visits, std::vector<int>(count, 1));
}

TEST(Threads, SeveralCallersEachGetEveryPieceOnce) {
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (i64 count = 0; count < 200; ++count) expect_each_piece_once(count);
    });
  }
}

TEST(Threads, APieceMayShareOutWorkOfItsOwn) {
  in_parallel(8, kLongPiece, [](Pieces& pieces) {
    for (const i64 piece : pieces) expect_each_piece_once(piece);
  });
}

TEST(Threads, TheFirstExceptionReachesTheCallerAndThePoolGoesOn) {
  for (i64 failing = 0; failing < 50; ++failing) {
    const auto work = [&](Pieces& pieces) {
      for (const i64 piece : pieces) {
        if (piece == failing) throw std::range_error("a piece failed");
      }
    };
    EXPECT_THROW(in_parallel(50, kLongPiece, work), std::range_error);
    expect_each_piece_once(50);
  }
}

TEST(Threads, EveryPieceRoundsAsTheCallerDoes) {
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    std::vector<int> modes(50);
    in_parallel(50, kLongPiece, [&](Pieces& pieces) {
      for (const i64 piece : pieces) {
        modes[piece] = std::fegetround();
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      }
    });
    EXPECT_EQ(modes, std::vector<int>(50, mode));
  }
}

}  // namespace
}  // namespace matfuse::runtime::cpu
