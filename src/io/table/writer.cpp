// Writes delimited text, a round of blocks at a time: threads spell them, and then they go in
// order.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "io/formats.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::io {
namespace {

constexpr i64 kBlock = 1 << 14;
constexpr i64 kBlocksPerRound = 32;
constexpr i64 kLongestCell = 32;  // with its separator and a blank line

// A float32 gets the digits of the equal float64, so that it comes back the same in either type.
char* spell(char* next, double value) {
  if (value != value) return std::copy_n("nan", 3, next);
  char* const end = std::to_chars(next, next + kLongestCell, value).ptr;
  // Without a point it would come back as an integer.
  const bool is_bare = std::all_of(next, end, [](char c) { return c != '.' && c <= '9'; });
  return is_bare ? std::copy_n(".0", 2, end) : end;
}

template <class T>
char* spell(char* next, T value) {
  using Wide = std::conditional_t<std::is_signed_v<T>, i64, std::uint64_t>;
  if constexpr (std::is_floating_point_v<T>) {
    return spell(next, double{value});
  } else {
    return std::to_chars(next, next + kLongestCell, Wide{value}).ptr;
  }
}

// As in 1.5-2.0j, which NumPy reads.
char* spell(char* next, double real, double imaginary) {
  next = spell(next, real);
  *next++ = std::signbit(imaginary) && imaginary == imaginary ? '-' : '+';
  next = spell(next, std::abs(imaginary));
  *next++ = 'j';
  return next;
}

struct Grid {
  i64 size;
  i64 columns;
  i64 per_matrix;
  char delimiter;
  bool is_complex;
};

template <class T>
void spell_block(const T* values, const Grid& grid, i64 start, std::string& text) {
  const i64 stop = std::min(start + kBlock, grid.size);
  text.resize((stop - start) * kLongestCell * (grid.is_complex ? 2 : 1));
  char* next = text.data();
  for (i64 i = start, column = start % grid.columns; i < stop; ++i) {
    if (column == 0 && i > 0 && i % grid.per_matrix == 0) *next++ = '\n';
    next = grid.is_complex ? spell(next, values[2 * i], values[2 * i + 1]) : spell(next, values[i]);
    if (++column == grid.columns) column = 0;
    *next++ = column == 0 ? '\n' : grid.delimiter;
  }
  text.resize(next - text.data());
}

}  // namespace

void write_table(Output& output, const Array& array, char delimiter) {
  const Shape& shape = array.shape();
  const i64 columns = array.ndim() > 1 ? shape.back() : 1;
  const Grid grid{array.size(), columns,
                  array.ndim() > 2 ? shape[shape.size() - 2] * columns : array.size(), delimiter,
                  is_complex(array.dtype())};

  std::vector<std::string> blocks;
  for (i64 start = 0; start < grid.size; start += kBlock * kBlocksPerRound) {
    blocks.resize(std::min(kBlocksPerRound, ceil_div(grid.size - start, kBlock)));
    runtime::cpu::in_parallel(blocks.size(), 30.0 * kBlock, [&](runtime::cpu::Pieces& pieces) {
      for (const i64 i : pieces) {
        with_type(computed_in(array.dtype()), [&]<class T>(T) {
          spell_block(static_cast<const T*>(array.data()), grid, start + i * kBlock, blocks[i]);
        });
      }
    });
    output.report(static_cast<double>(start) / grid.size);
    for (const std::string& block : blocks) output.write(block);
  }
}

}  // namespace matfuse::io
