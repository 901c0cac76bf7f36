#include "kernels/halo/gpu/pass.hpp"

#include <algorithm>

namespace matfuse::kernels::halo {
namespace {

using Kind = plan::Instruction::Kind;

// A buffer that is yet to be made will be.
bool is_aligned(const plan::Access& access, i64 length, int columns,
                const plan::Lowering& lowering) {
  constexpr int kWidestBytes = 32;
  const int bytes = columns * size_of(access.dtype);
  const std::vector<i64>& strides = access.element.coefficients;
  const auto is_whole = [&](i64 count) { return count % columns == 0; };
  return strides[kColumn] == 1 && bytes <= kWidestBytes && is_whole(length) &&
         is_whole(access.element.constant) &&
         std::all_of(strides.begin(), strides.end() - 1, is_whole) &&
         (access.buffer < 0 || lowering.buffer(access.buffer).alignment >= std::min(bytes, 16));
}

}  // namespace

Pass::Pass(Flow flow) {
  const bool has_edges =
      std::ranges::any_of(flow.fields, [](auto& it) { return it.is(Kind::inside); });
  versions.emplace_back(std::move(flow));
  if (has_edges) versions.emplace_back(versions.front().flow.interior());
}

Box Pass::margins() const {
  return versions.front().timing.margins.around(versions.back().timing.margins);
}

std::optional<Extent> bounds_of(const Field& load, const Flow& flow) {
  const Extent all = Extent::of(load.code.access.element, {.end = flow.sizes});
  const Extent& known = flow.extents.at(load.code.access.buffer);
  if (known.lowest <= all.lowest && all.highest <= known.highest) return {};
  return Extent{std::max(all.lowest, known.lowest), std::min(all.highest, known.highest)};
}

Run Run::of(const Box& window, DType dtype, int lanes, int columns) {
  const i64 before = ceil_div(-window.first[kColumn], columns),
            after = ceil_div(window.end[kColumn] - 1, columns);
  const i64 count = ceil_div((before + lanes + after) * columns, lanes);
  const int patch_bytes = columns * size_of(dtype),
            pitch = patch_bytes + (patch_bytes > 16 ? 16 : 0);
  return {static_cast<int>(before), static_cast<int>(count),
          static_cast<int>(round_up(count * lanes / columns * pitch, 16))};
}

Traffic traffic_of(const Pass::Version& version, int load, int columns,
                   const plan::Lowering& lowering) {
  if (version.timing.windows.contains(load)) return Traffic::dealt;
  const Flow& flow = version.flow;
  const plan::Access& access = flow.fields[load].code.access;
  if (access.element.coefficients[kColumn] == 0) return Traffic::repeated;
  // The vector around the last known element must exist. Rows of whole vectors show that it does.
  const std::optional<Extent> bounds = bounds_of(flow.fields[load], flow);
  const bool has_rows =
      access.element.coefficients[kPlane] > 0 && columns * size_of(access.dtype) <= 16;
  const bool is_safe =
      !bounds || (bounds->lowest >= 0 && (has_rows || (bounds->highest + 1) % columns == 0));
  return is_safe && is_aligned(access, flow.sizes[kColumn], columns, lowering) ? Traffic::vectors
                                                                               : Traffic::dealt;
}

Traffic traffic_of(const Output& output, int columns, const plan::Lowering& lowering) {
  if (output.fold) return Traffic::total;
  if (output.sizes[kColumn] == 1) return Traffic::repeated;
  return is_aligned(output.place, output.sizes[kColumn], columns, lowering) ? Traffic::vectors
                                                                            : Traffic::dealt;
}

}  // namespace matfuse::kernels::halo
