// Compiled kernels on disk, shared by processes. Trouble with the disk is never more than a miss.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace matfuse::runtime::cuda {

struct Binary {
  std::string cubin;  // or PTX, which the driver loads in the same way
  std::string log;    // the assembler's report of registers and spills
};

std::uint64_t checksum(std::string_view bytes);

// The key is all that the binary depends on. An entry holds it whole, so none is ever mistaken.
std::optional<Binary> find_in_cache(std::string_view key);
void add_to_cache(std::string_view key, const Binary& binary);

std::string cache_report();

}  // namespace matfuse::runtime::cuda
