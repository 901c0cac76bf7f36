#pragma once

namespace matfuse::ir {

// Which CUDA graphs can hold a library's call. One that waits for the GPU fits none, and one that
// allocates does not fit the body of a WHILE node.
enum class Graphs { all, without_loops, none };

}  // namespace matfuse::ir
