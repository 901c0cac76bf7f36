// Scatters that accumulate. The same call always gives the same bits.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "matfuse/ops.hpp"

namespace matfuse {

// A copy of `target`, in which each element that `take(target, indices, axis, mode)` would read
// becomes function(element, value), as often as it would be read. `values` are converted to the
// target's dtype, and broadcast to the shape that `take` gives. The function is "add", "multiply",
// "maximum", "minimum", "bitwise_and", "bitwise_or" or "bitwise_xor".
Expr combine_at(std::string_view function, const Expr& target, const Expr& indices,
                const Expr& values, std::optional<int> axis = {}, TakeMode mode = TakeMode::raise);

Expr add_at(const Expr& target, const Expr& indices, const Expr& values,
            std::optional<int> axis = {}, TakeMode mode = TakeMode::raise);

// How often each of 0 to `length` - 1 occurs, or the sum of its weights. Greater values are left
// out, and a negative one fails the call.
Expr bincount(const Expr& x, std::int64_t length, const std::optional<Expr>& weights = {});

// The same for the intervals between ascending edges. Only the last includes its right end.
Expr histogram(const Expr& x, const Expr& edges, const std::optional<Expr>& weights = {});

// The edges of so many equal bins, from one end of `range` to the other, or across all of `x`.
// Without `check` the range must be sound, and no call waits for a GPU to learn that it is.
Expr histogram_bin_edges(const Expr& x, std::int64_t bins, const std::optional<Expr>& range = {},
                         bool check = true);

// `histogram` for those edges, with no search.
Expr histogram_of_equal_bins(const Expr& x, const Expr& edges,
                             const std::optional<Expr>& weights = {});

}  // namespace matfuse
