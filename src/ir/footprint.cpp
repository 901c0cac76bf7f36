#include "ir/footprint.hpp"

#include "base/environment.hpp"

namespace matfuse::ir {

bool pairs_are_forced() { return word_setting("MATFUSE_PAIRS", {"always"}) == "always"; }

double bytes_in(const Node& node) {
  return static_cast<double>(element_count(node.shape)) * size_of(node.dtype);
}

}  // namespace matfuse::ir
