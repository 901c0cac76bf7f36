#include "matfuse/dtype.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"

namespace matfuse {
namespace {

static_assert(std::ranges::all_of(kDTypes,
                                  [](const DTypeRow& row) { return &facts_of(row.dtype) == &row; }),
              "the rows must be in the order of the enum");

bool holds(const DTypeRow& wide, const DTypeRow& narrow) {
  return wide.kind >= narrow.kind && wide.digits >= narrow.digits && wide.range >= narrow.range;
}

}  // namespace

std::optional<DType> dtype_named(std::string_view name) {
  const DTypeRow* found = std::ranges::find(kDTypes, name, &DTypeRow::name);
  if (found == std::end(kDTypes)) return {};
  return found->dtype;
}

// The least type that holds both. No type may, and then it is the most precise.
DType promote(DType a, DType b) {
  if (a == b) return a;
  const DTypeRow* best =
      &facts_of(is_complex(a) || is_complex(b) ? DType::complex128 : DType::float64);
  for (const DTypeRow& row : kDTypes) {
    const bool is_less = std::pair(row.kind, row.bytes) < std::pair(best->kind, best->bytes);
    if (is_less && holds(row, facts_of(a)) && holds(row, facts_of(b))) best = &row;
  }
  return best->dtype;
}

void refuse_dtype(DType t) {
  fail(ErrorKind::type, "unsupported dtype {} for this operation. Convert it first.", name_of(t));
}

}  // namespace matfuse
