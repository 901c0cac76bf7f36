#include "ops/checks.hpp"

#include <algorithm>

#include "ops/types.hpp"

namespace matfuse::ops {
namespace {

// The least and greatest index, where tracing can see them.
std::optional<std::pair<i64, i64>> visible_extremes(const Expr& indices) {
  const ir::Node& node = *indices.node();
  if (const auto* index = node.as<ir::Index>()) {
    return std::pair(index->value.lowest(node.shape), index->value.highest(node.shape));
  }
  if (const auto number = number_in(cast(indices, DType::int64))) {
    return std::pair(std::get<i64>(*number), std::get<i64>(*number));
  }
  const auto* held = node.as<ir::Captured>();
  if (!held || held->array.device().is_cuda() || !held->array.is_dense()) return {};
  return with_type(node.dtype, [&]<class T>(T) {
    const T* values = held->array.data<T>();
    const auto [low, high] = std::minmax_element(values, values + indices.size());
    return std::pair(static_cast<i64>(*low), static_cast<i64>(*high));
  });
}

}  // namespace

Expr checked(const Expr& value, const Expr& holds, ErrorKind kind, std::string message,
             const std::optional<Expr>& shown) {
  return make(ir::Check{kind, std::move(message)}, type_of(value), value.shape(),
              {value, broadcast_to(cast(holds, DType::boolean), value.shape()),
               broadcast_to(shown.value_or(value), value.shape())});
}

Expr in_range(Name op, const Expr& indices, int axis, i64 size, TakeMode mode) {
  Expr given = astype(indices, DType::int64);
  if (indices.size() == 0) return given;
  if (size == 0) fail(ErrorKind::index, "{}: axis {} is empty, so no index is in range.", op, axis);
  if (mode == TakeMode::clip) return clip(given, 0, size - 1);
  if (mode == TakeMode::wrap) return given % size;

  std::string message = fmt::format(
      "{}: index {{}} is out of range for axis {}, whose size is {}. Use indices from {} to {}.",
      op, axis, size, -size, size - 1);
  if (const auto extremes = visible_extremes(indices)) {
    const auto [lowest, highest] = *extremes;
    if (lowest < -size) fail(ErrorKind::index, fmt::runtime(message), lowest);
    if (highest >= size) fail(ErrorKind::index, fmt::runtime(message), highest);
  }
  const Expr valid =
      checked(given, given >= -size && given < size, ErrorKind::index, std::move(message));
  return where(valid < 0, valid + size, valid);
}

}  // namespace matfuse::ops
