// Any bytes, as .npy, Matrix Market or delimited text. The last byte chooses the options.
#include <cstdint>

#include "io/formats.hpp"

using namespace matfuse;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const unsigned choice = size > 0 ? static_cast<std::uint8_t>(data[size - 1]) : 0;
  io::ReadOptions options{.max_bytes = 1 << 22};
  if (choice >= 0x80) {
    --size;
    if (choice % 16 <= static_cast<int>(DType::float64))
      options.dtype = static_cast<DType>(choice % 16);
    if (choice % 16 == 13) options.columns = {"a", "1"};
    if (choice % 16 == 14) options.thousands = ' ';
    if (choice % 16 == 15) options.keep_empty_rows = true;
    if (choice & 0x10) options.decimal = ',';
    if (choice & 0x20) options.skip_rows = 1;
    if (choice & 0x40) options.skip_columns = 1;
  }
  try {
    io::Source source("fuzz", {data, size}, options);
    io::read_any(source);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
  }
  return 0;
}
