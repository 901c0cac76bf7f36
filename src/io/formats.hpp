// A reader and a writer for each format. Writers take dense host arrays, and only .npy a half.
#pragma once

#include "io/output.hpp"
#include "io/source.hpp"

namespace matfuse::io {

// Chooses the reader by the first bytes.
Loaded read_any(Source& source);

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
Array read_npy(Source& source);
void write_npy(Output& output, const Array& array);

bool is_matrix_market(std::string_view text);
Array read_matrix_market(Source& source);
void write_matrix_market(Output& output, const Array& array);

// Past two dimensions, the matrices are written with a blank line between them.
Array read_table(Source& source, Format& format);
void write_table(Output& output, const Array& array, char delimiter);

// `array`, which has no gaps, in `dtype`. Refuses a value that would do worse than round.
Array converted(const Source& source, const Array& array, DType dtype);

// The same numbers in a native type, from a host array with no gaps. Halves are widened, and a
// complex number becomes a row of two.
Array as_reals(const Array& array);

}  // namespace matfuse::io
