// Arrays in files: .npy, Matrix Market and delimited text. The path "-" is a standard stream.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "matfuse/array.hpp"

namespace matfuse::io {

enum class Format { npy, matrix_market, csv, tsv, text };  // text is separated by spaces

// Told the fraction of a file that is done, from any thread.
using Progress = std::function<void(double)>;

struct ReadOptions {
  // Floats are rounded to it. A value that it cannot hold in any other way is an error.
  std::optional<DType> dtype = {};

  // For delimited text. What is not given is worked out from the file.
  std::optional<char> delimiter = {};  // ' ' stands for any run of blanks
  std::optional<char> decimal = {};    // '.' or ','
  std::optional<std::int64_t> skip_rows = {};
  std::optional<std::int64_t> skip_columns = {};

  std::optional<std::int64_t> max_bytes = {};  // of the array; by default, the machine's memory
  Progress progress = {};

  // For delimited text too. These columns are read, in this order. Each is a name in the header,
  // or else a number from "1". By default it is all but those of text, dates and row numbers.
  std::vector<std::string> columns = {};
  std::optional<char> thousands = {};  // ',', '.', '\'' or ' '
  // By default a row of empty cells is NaN inside the table, and is skipped at its ends.
  std::optional<bool> keep_empty_rows = {};
  // By default the last row is skipped if its label says "total" and it adds up the others.
  std::optional<bool> keep_total_row = {};
};

struct Loaded {
  Array array;
  Format format = Format::text;
  std::vector<std::string> notes;  // what was skipped, assumed or rounded, for people to read
};

// The contents decide the format. Text gives a matrix: int64 if it is all integers, else float64,
// in which a missing value is NaN.
Loaded load(const std::string& path, const ReadOptions& options = {});

struct WriteOptions {
  std::optional<Format> format = {};  // by default, the extension's
  Progress progress = {};
};

// A file is replaced all at once, or not at all. Text has the digits to give back every float.
void save(const std::string& path, const Array& array, const WriteOptions& options = {});

// Fails if `save` plainly would, so that a long computation need not come first.
void check_save(const std::string& path, const Shape& shape, const WriteOptions& options = {});

}  // namespace matfuse::io
