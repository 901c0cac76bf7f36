#include "kernels/items/unrolled/spread.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace matfuse::kernels::items {
namespace {

using fmt::format;

constexpr int kWarp = 32;
constexpr double kAccess = 2;  // to shared memory or the cache

}  // namespace

// Returns how many elements can move together, as the kWidth of a RowTile.
int Exchange::make_room(DType dtype, int rows, int columns, int alignment) {
  constexpr int kWidest = 4;
  const int width = std::gcd(columns, std::clamp(alignment / size_of(dtype), 1, kWidest));
  const int row_bytes = (columns / width | 1) * width * size_of(dtype);
  const i64 bytes = round_up(i64{kWarp} / code_.lanes() * rows * row_bytes, 16);
  tile_bytes_ = std::max(tile_bytes_, static_cast<int>(bytes));
  return width;
}

Spread Exchange::read_rows(const std::string& address, int alignment, DType dtype, int rows,
                           int columns) {
  const int width = make_room(dtype, rows, columns, alignment);
  Line read{.text = format("team.read_rows<{}, {}, {}>({})", rows, columns, width, address),
            .cost = 3 * kAccess * columns / width};
  return {dtype, columns, rows, code_.add_vector(std::move(read), dtype, columns)};
}

void Exchange::write_rows(const std::string& address, int alignment, const Spread& value) {
  const int columns = static_cast<int>(value.slots.size());
  const int width = make_room(value.dtype, value.size, columns, alignment);
  code_.statement(format("team.write_rows<{}, {}>({}, {});", value.size, width, address,
                         vector_of(value.slots, value.dtype)),
                  value.slots, 3 * kAccess * columns / width);
}

// A matrix with its other axis along the lanes, if that axis has this stride.
std::optional<Spread> Exchange::transposed(const Spread& value, i64 stride) {
  const int slots = static_cast<int>(value.slots.size());
  const bool is_other_axis =
      (value.stride == slots && stride == 1) || (value.stride == 1 && stride == value.size);
  if (!is_other_axis || value.size == 1 || slots <= 2 || slots > code_.lanes()) return {};
  make_room(value.dtype, value.size, slots, 1);
  Line turn{format("team.transposed<{}>({})", value.size, vector_of(value.slots, value.dtype)),
            value.slots,
            {},
            kAccess * (value.size + slots)};
  return Spread{value.dtype, stride, slots,
                code_.add_vector(std::move(turn), value.dtype, value.size)};
}

int Exchange::fetch(const Spread& value, const Ramp& elements) {
  const int count = elements.step == 0 ? 1 : elements.count;
  if (count > 2) {
    if (const std::optional<Spread> other = transposed(value, elements.step)) {
      return fetch(*other, elements);
    }
  }
  // For each line that has some of the elements, the lanes that ask it, and the lanes that they
  // ask.
  std::map<int, std::map<int, int>> requests;
  for (int lane = 0; lane < count; ++lane) {
    const i64 element = elements.at(lane);
    if (element < 0 || element >= value.elements()) continue;
    requests[value.slots[value.slot_of(element)]][lane] = value.lane_of(element);
  }
  std::optional<int> result;
  const auto merge = [&](int line, const std::map<int, int>& sources) {
    const auto asks = [&](int lane) { return sources.contains(lane); };
    result = result ? code_.select(code_.lanes_where(asks), line, *result) : line;
  };
  for (const auto& [line, sources] : requests) {
    const auto [lane, source] = *sources.begin();
    const i64 step = sources.size() == 1 ? 0 : std::next(sources.begin())->second - source;
    const Ramp ramp = {source - step * lane, step, count};
    const auto is_own = [](const auto& pair) { return pair.first == pair.second; };
    const auto is_on_ramp = [&](const auto& pair) { return ramp.at(pair.first) == pair.second; };
    if (!code_[line].varies || (count > 1 && std::ranges::all_of(sources, is_own))) {
      merge(line, sources);
    } else if (std::ranges::all_of(sources, is_on_ramp)) {
      merge(code_.from_lane(line, code_.index(ramp)), sources);
    } else {
      for (const auto& pair : sources)
        merge(code_.from_lane(line, code_.index({pair.second})), {pair});
    }
  }
  return result ? *result : code_.constant({}, value.dtype);
}

int Exchange::gather(const Spread& value, const Ramp& elements, int index, i64 stride, i64 extent) {
  const auto moved = [&](i64 by) {
    return fetch(value, {elements.first + by * stride, elements.step, elements.count});
  };
  if (const std::optional<i64> number = code_.number_in(index)) {
    return moved(std::clamp<i64>(*number, 0, extent - 1));
  }
  const i64 first = elements.first;
  if (value.size > 1 && stride == value.stride && extent <= value.size && elements.step == 0 &&
      first >= 0 && first < value.elements() && value.lane_of(first) == 0) {
    return code_.from_lane(value.slots[value.slot_of(first)], index);
  }
  // Registers have no addresses.
  int result = moved(0);
  for (i64 by = 1; by < extent; ++by) {
    const int is_it = code_.apply(ir::Function::equal, DType::boolean, {index, code_.index({by})});
    result = code_.select(is_it, moved(by), result);
  }
  return result;
}

}  // namespace matfuse::kernels::items
