// The host's side of the totals in items.cuh.
#pragma once

#include "kernels/items/group.hpp"
#include "kernels/reduce/operators.hpp"

namespace matfuse::kernels::items {

struct Total {
  std::string op;         // of operators.cuh
  std::string_view kind;  // a template on that
  bool has_position;

  // For `terms` that are shared among `parts` lanes.
  static Total of(const Fold& fold, i64 terms, int parts) {
    constexpr i64 kShortSum = 16, kShortProduct = 256;
    const std::string op =
        parts > 1 && !fold.is_product()
            ? shared_operator(fold.reduction, fold.terms, terms)
            : device_operator(fold.reduction, fold.terms.result_dtype(), terms).type;
    const bool has_position = row_of(fold.reduction).gives_position;
    const bool is_long = terms > parts * (fold.is_product() ? kShortProduct : kShortSum);
    return {has_position ? fmt::format("PositionOf<{}, int>", op) : op,
            is_long ? "LongTotal" : "ShortTotal", has_position};
  }

  // The arguments of `add`, where the operator is called `name`, for a term's one or two results.
  std::string term(std::string_view name, const std::vector<int>& results,
                   std::string_view position) const {
    if (has_position) return fmt::format("{}::Value{{v{}, int({})}}", name, results[0], position);
    return results.size() == 2 ? fmt::format("v{}, v{}", results[0], results[1])
                               : fmt::format("{}::Value(v{})", name, results[0]);
  }
};

}  // namespace matfuse::kernels::items
