#include "ops/composing.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {
namespace {

Expr padded(const Expr& x, const Nested& pad_width, PadMode mode, const Expr& constant_values,
            const Expr& end_values) {
  PadWidths widths;
  for (const std::vector<i64>& row : pad_width.rows) {
    if (row.empty() || row.size() > 2) {
      fail(ErrorKind::value, "pad: an axis has one width or two: got {}.", row.size());
    }
    widths.emplace_back(row.front(), row.back());
  }
  return pad(x, widths, mode, mode == PadMode::linear_ramp ? end_values : constant_values);
}

Expr appended(const Expr& x, const Expr& values, std::optional<int> axis) {
  return concat({as_array(x), as_array(values)}, axis);
}

}  // namespace

Family joining() {
  // clang-format off
  return {"Joining and picking", {
    {"concat(arrays, /, axis=0)", concat, "concat concatenate",
     "The arrays joined along an axis that they have; with None, flattened first."},
    {"stack(arrays, /, axis=0)", stack, "stack", "The arrays joined along a new axis."},
    {"vstack(arrays, /)", vstack, "vstack", "The arrays one below the other. A vector is a row."},
    {"hstack(arrays, /)", hstack, "hstack", "The arrays side by side, or vectors end to end."},
    {"column_stack(arrays, /)", column_stack, "column_stack",
     "The arrays side by side. A vector is a column."},
    {"dstack(arrays, /)", dstack, "dstack", "The arrays one behind the other, along a third axis."},
    {"append(x, /, values, axis=None)", appended, "append", "`concat` of two arrays."},
    {"pad(x, /, pad_width, mode=constant|edge|wrap|reflect|symmetric|maximum|minimum|mean|"
     "median|linear_ramp, constant_values=0, *, end_values=0)", padded, "pad",
     "`x` with a border: one width, (before, after), or such a pair for each axis.\n\n"
     "The values come in the same three forms."},
    {"roll(x, /, shift, axis=None)", roll, "roll",
     "`x` shifted, with what leaves one end entering at the other."},
    {"repeat(x, /, repeats, axis=None)", repeat, "repeat",
     "Each element so many times in a row. With no axis, `x` is flattened first."},
    {"tile(x, /, reps)", tile, "tile", "The whole of `x`, so many times along each axis."},
    {"take(x, indices, /, axis=None, *, mode=raise|clip|wrap)", take, "take",
     "The elements at `indices` along an axis. Negative indices count from the end."},
    {"take_along_axis(x, indices, /, axis=-1)", take_along_axis, "take_along_axis",
     "From each line along an axis, the elements that the same line of `indices` names."},
    {"select(condlist, choicelist, default=0)", select, "select",
     "The choice of the first condition that holds, or else `default`."},
    {"gather(x, /, *indices)", gather, "",
     "`x[i, j, ...]`, for arrays of indices that broadcast together."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
