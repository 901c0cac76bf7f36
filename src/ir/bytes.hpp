// A graph as bytes, for another process that has the same version of matfuse. It is no file format.
#pragma once

#include <string>
#include <string_view>

#include "ir/node.hpp"

namespace matfuse::ir {

// Equal for graphs that differ only in the numbers of their scopes.
std::string to_bytes(const Nodes& results, Scope trace);

// Its arguments belong to `trace`, and its loops have new scopes.
Nodes from_bytes(std::string_view bytes, Scope trace);

}  // namespace matfuse::ir
