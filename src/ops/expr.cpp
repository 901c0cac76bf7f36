// Expr's own members: leaves, and indexing.
#include <algorithm>

#include "ops/types.hpp"

namespace matfuse {

using namespace ops;

namespace {

Expr captured(const Array& array) {
  require_rank("array", array.shape().size());
  return make(ir::Captured{array}, {array.dtype()}, array.shape());
}

struct Range {
  i64 start, step, length;
};

Range resolve(const Slice& slice, i64 size) {
  if (slice.step == 0) fail(ErrorKind::value, "index: a slice's step cannot be 0.");
  const i64 step = std::clamp(slice.step, -size - 1, size + 1);
  const i64 first = step > 0 ? 0 : -1;
  const i64 last = first + size;
  const auto bound = [&](std::optional<i64> given, i64 otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, first, last) : otherwise;
  };
  const i64 start = bound(slice.start, step > 0 ? first : last);
  const i64 stop = bound(slice.stop, step > 0 ? last : first);
  const i64 length =
      ceil_div(std::max<i64>(step > 0 ? stop - start : start - stop, 0), std::abs(step));
  return {length == 0 ? 0 : start, step, length};
}

// One int or slice for each axis, with any new axes among them.
std::vector<Subscript> spelled_out(std::vector<Subscript> subscripts, const Shape& shape) {
  const auto is_ellipsis = [](const Subscript& s) { return std::holds_alternative<Ellipsis>(s); };
  if (std::count_if(subscripts.begin(), subscripts.end(), is_ellipsis) > 1) {
    fail(ErrorKind::index, "index: only one ellipsis is allowed. Use ':' for the other axes.");
  }
  const std::size_t used = std::count_if(subscripts.begin(), subscripts.end(), [](const auto& s) {
    return std::holds_alternative<i64>(s) || std::holds_alternative<Slice>(s);
  });
  if (used > shape.size()) {
    fail(ErrorKind::index, "index: too many indices: got {} for an array of shape {}.", used,
         shape_text(shape));
  }
  auto rest = std::find_if(subscripts.begin(), subscripts.end(), is_ellipsis);
  if (rest != subscripts.end()) rest = subscripts.erase(rest);
  subscripts.insert(rest, shape.size() - used, Slice{});
  return subscripts;
}

}  // namespace

Expr::Expr(const Array& array) : Expr(captured(array)) {}

Expr Expr::literal(bool number) { return constant(i64{number}, {DType::boolean, true}); }
Expr Expr::literal(std::int64_t number) { return constant(number, {DType::int64, true}); }
Expr Expr::literal(double number) { return constant(number, {DType::float64, true}); }
Expr Expr::literal(double real, double imaginary) {
  return make(ir::Apply{ir::Function::complex}, {DType::complex128, true}, {}, {real, imaginary});
}
Expr Expr::literal(std::uint64_t number) {
  return constant(number, {fits(number, DType::int64) ? DType::int64 : DType::uint64, true});
}

DType Expr::dtype() const { return node_->dtype; }
const Shape& Expr::shape() const { return node_->shape; }
std::int64_t Expr::size() const { return element_count(shape()); }

Expr Expr::T() const {
  std::vector<int> axes;
  for (int axis = ndim(); axis-- > 0;) axes.push_back(axis);
  return permute_dims(*this, axes);
}

Expr Expr::mT() const {
  if (ndim() < 2) {
    fail(ErrorKind::value, "mT: needs at least 2 dimensions: got {}. For a column, use x[:, None].",
         shape_text(shape()));
  }
  std::vector<int> axes = checked_axes("mT", {}, ndim());
  std::swap(axes[ndim() - 2], axes[ndim() - 1]);
  return permute_dims(*this, axes);
}

Expr Expr::operator[](const std::vector<Subscript>& subscripts) const {
  const std::vector<Subscript> all = spelled_out(subscripts, shape());
  const auto rank = std::count_if(all.begin(), all.end(),
                                  [](const auto& s) { return !std::holds_alternative<i64>(s); });
  require_rank("index", rank);

  IndexMap map{.rank = static_cast<int>(rank)};
  Shape result;
  for (const Subscript& subscript : all) {
    const std::size_t axis = map.axes.size();
    if (const auto* position = std::get_if<i64>(&subscript)) {
      const i64 size = shape()[axis];
      if (*position < -size || *position >= size) {
        fail(ErrorKind::index, "index: {} is out of range for axis {}, whose size is {}.",
             *position, axis, size);
      }
      map.axes.push_back(Affine::fixed(map.rank, *position < 0 ? *position + size : *position));
    } else if (const auto* slice = std::get_if<Slice>(&subscript)) {
      const Range range = resolve(*slice, shape()[axis]);
      map.axes.push_back(
          Affine::axis(map.rank, static_cast<int>(result.size()), range.step, range.start));
      result.push_back(range.length);
    } else {
      result.push_back(1);
    }
  }
  return view(*this, map, result);
}

Expr Expr::operator[](std::int64_t position) const {
  return (*this)[std::vector<Subscript>{position}];
}

}  // namespace matfuse
