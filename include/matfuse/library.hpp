// Operations that are written in terms of those in ops.hpp. Names and meanings are the Python Array
// API's, else NumPy 2's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "matfuse/ops.hpp"

namespace matfuse {

// Element-wise

Expr positive(const Expr& x);
Expr reciprocal(const Expr& x);
Expr round(const Expr& x, std::int64_t decimals = 0);  // a half goes to the even neighbour
Expr fmax(const Expr& x, const Expr& y);               // a NaN loses to a number
Expr fmin(const Expr& x, const Expr& y);
Expr heaviside(const Expr& x, const Expr& at_zero);
Expr logaddexp(const Expr& x, const Expr& y);
Expr logaddexp2(const Expr& x, const Expr& y);
Expr deg2rad(const Expr& x);
Expr rad2deg(const Expr& x);
Expr sinc(const Expr& x);
Expr expit(const Expr& x);
Expr logit(const Expr& x);
Expr nan_to_num(const Expr& x, const Expr& nan = 0.0, const std::optional<Expr>& posinf = {},
                const std::optional<Expr>& neginf = {});

// Views

Expr expand_dims(const Expr& x, const std::vector<int>& axis = {0});
Expr squeeze(const Expr& x, const Axes& axis = {});
Expr moveaxis(const Expr& x, const std::vector<int>& source, const std::vector<int>& destination);
Expr swapaxes(const Expr& x, int axis1, int axis2);
Exprs unstack(const Expr& x, int axis = 0);

// Building and gathering

enum class Indexing { xy, ij };

Expr linspace(const Expr& start, const Expr& stop, std::int64_t num = 50, bool endpoint = true,
              std::optional<DType> dtype = {});
Exprs broadcast_arrays(const Exprs& arrays);
Exprs meshgrid(const Exprs& arrays, Indexing indexing = Indexing::xy);
Expr repeat(const Expr& x, std::int64_t repeats, std::optional<int> axis = {});
Expr tile(const Expr& x, const std::vector<std::int64_t>& repetitions);
Expr vstack(const Exprs& arrays);
Expr hstack(const Exprs& arrays);
Expr column_stack(const Exprs& arrays);
Expr dstack(const Exprs& arrays);
Expr select(const Exprs& conditions, const Exprs& choices, const Expr& otherwise = 0);
Expr gather(const Expr& x, const Exprs& indices);  // NumPy's x[indices[0], indices[1], ...]
Expr take_along_axis(const Expr& x, const Expr& indices, std::optional<int> axis = -1);

// Products

// It contracts two operands at a time: in the order written, or with `optimize` the cheapest first.
Expr einsum(std::string_view subscripts, const Exprs& operands, bool optimize = false);

Expr tensordot(const Expr& a, const Expr& b, const std::vector<int>& axes_of_a,
               const std::vector<int>& axes_of_b);
Expr dot(const Expr& a, const Expr& b);
Expr vdot(const Expr& a, const Expr& b);
Expr vecdot(const Expr& a, const Expr& b, int axis = -1);
Expr inner(const Expr& a, const Expr& b);
Expr outer(const Expr& a, const Expr& b);
Expr kron(const Expr& a, const Expr& b);
Expr cross(const Expr& a, const Expr& b, int axis = -1);
Expr trace(const Expr& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);
Expr matrix_power(const Expr& x, std::int64_t n);

// Norms

using NormOrder = std::variant<double, std::string>;  // a number, "fro" or "nuc"

Expr vector_norm(const Expr& x, const Axes& axis = {}, bool keepdims = false, double ord = 2);
Expr matrix_norm(const Expr& x, bool keepdims = false, const NormOrder& ord = "fro");
Expr cond(const Expr& x, const NormOrder& p = 2.0);  // Inf for a singular matrix
Expr norm(const Expr& x, const std::optional<NormOrder>& ord = {}, const Axes& axis = {},
          bool keepdims = false);

// Statistics

Expr count_nonzero(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr ptp(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr average(const Expr& x, const Axes& axis = {}, const std::optional<Expr>& weights = {},
             bool keepdims = false);
Expr cov(const Expr& x, const std::optional<Expr>& y = {}, bool rowvar = true, bool bias = false,
         std::optional<std::int64_t> ddof = {});
Expr corrcoef(const Expr& x, const std::optional<Expr>& y = {}, bool rowvar = true);
Expr logsumexp(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr softmax(const Expr& x, const Axes& axis = {});
Expr log_softmax(const Expr& x, const Axes& axis = {});

// These leave out NaN.
Expr nansum(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr nanprod(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr nanmean(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr nanvar(const Expr& x, const Axes& axis = {}, bool keepdims = false, double ddof = 0);
Expr nanstd(const Expr& x, const Axes& axis = {}, bool keepdims = false, double ddof = 0);
Expr nanmax(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr nanmin(const Expr& x, const Axes& axis = {}, bool keepdims = false);
Expr nanargmax(const Expr& x, std::optional<int> axis = {}, bool keepdims = false);
Expr nanargmin(const Expr& x, std::optional<int> axis = {}, bool keepdims = false);
Expr nancumsum(const Expr& x, std::optional<int> axis = {});
Expr nancumprod(const Expr& x, std::optional<int> axis = {});

// Sampled functions

enum class Overlap { full, same, valid };

Expr diff(const Expr& x, std::int64_t n = 1, int axis = -1, const std::optional<Expr>& prepend = {},
          const std::optional<Expr>& append = {});

// NumPy's `gradient`: one for each axis. A spacing is a number or the coordinates, and one number
// serves for all.
Exprs derivatives(const Expr& f, const Exprs& spacings = {}, const Axes& axis = {},
                  std::int64_t edge_order = 1);

Expr trapezoid(const Expr& y, const std::optional<Expr>& x = {}, const Expr& dx = 1.0,
               int axis = -1);
Expr convolve(const Expr& a, const Expr& v, Overlap mode = Overlap::full);
Expr correlate(const Expr& a, const Expr& v, Overlap mode = Overlap::valid);
Expr interp(const Expr& x, const Expr& xp, const Expr& fp, const std::optional<Expr>& left = {},
            const std::optional<Expr>& right = {});
Expr polyval(const Expr& p, const Expr& x);

}  // namespace matfuse
