#include "kernels/resident/spread.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace matfuse::kernels::resident {
namespace {

constexpr int kMostTotalWords = 32;  // that a thread takes on, so as to deal them out together
constexpr int kSector = 8;           // lanes

int lanes_to_cover(i64 columns) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<i64>(columns, kThreads)));
}

// Each row slot costs a thread an exchange with its neighbours, and each column slot a load, unless
// the thread has the vector in its own registers. The choice is the same for A @ v and A.T @ u.
int lanes_for_matrix(Pass pass, int most) {
  int best = most;
  i64 least = -1;
  for (pass.lanes = std::min(pass.is_streamed ? kSector : 1, most); pass.lanes <= most;
       pass.lanes *= 2) {
    const i64 rows = pass.slots(kRows), columns = pass.slots(kColumns);
    const i64 cost = rows * columns + 4 * rows + (pass.lanes == kThreads ? 1 : 4) * columns;
    if (least >= 0 && cost >= least) continue;
    least = cost;
    best = pass.lanes;
  }
  return best;
}

// Whether the neighbours in a fold's first load belong to different totals.
bool runs_across_totals(const Job& fold, const Shape& sizes) {
  const auto load = std::ranges::find_if(fold.formula.code, &plan::Instruction::reads_memory);
  if (load == fold.formula.code.end() || !fold.has_plain_total()) return false;
  for (int axis = 0; axis < fold.formula.rank(); ++axis) {
    if (load->access.element.coefficients[axis] == 1 && sizes[axis] > 1) return !fold.folds(axis);
  }
  return false;
}

}  // namespace

Pass spread(const Job& job, int cut_axis, const Program& program) {
  Pass pass{.reduction = job.reduction};
  Shape sizes = job.sizes(program.bundle);
  if (cut_axis >= 0) {
    pass.is_streamed = sizes[cut_axis] == program.streamed_extent;
    sizes[cut_axis] = pass.is_streamed ? program.round_rows : program.rows_of(sizes[cut_axis]);
  }

  std::vector<int> order, rows = job.rows, columns = job.columns;
  const bool folds_rows = job.reduction && !job.matrix && runs_across_totals(job, sizes);
  for (int axis = 0; axis < job.formula.rank(); ++axis) {
    if (!job.matrix) {
      (job.reduction && job.folds(axis) == folds_rows ? rows : columns).push_back(axis);
    } else if (std::ranges::count(rows, axis) + std::ranges::count(columns, axis) == 0) {
      order.push_back(axis);
    }
  }
  pass.folds_rows = !rows.empty() && job.folds(rows.back());
  pass.folds_columns = job.reduction && (columns.empty() || job.folds(columns.back()));
  pass.first_row_axis = static_cast<int>(order.size());
  order.insert(order.end(), rows.begin(), rows.end());
  pass.first_column_axis = static_cast<int>(order.size());
  order.insert(order.end(), columns.begin(), columns.end());

  pass.formula = plan::permute(job.formula, order);
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    pass.sizes.push_back(sizes[order[axis]]);
    if (order[axis] == cut_axis) pass.cut_axis = axis;
    if (order[axis] == job.item_axis) pass.item_axis = axis;
  }
  if (!job.reduction) return pass;

  const int most =
      std::min(lanes_to_cover(pass.count(kColumns)), job.has_plain_total() ? kThreads : kWarp);
  pass.lanes = job.matrix ? lanes_for_matrix(pass, most) : most;
  const i64 outer = pass.count(kOuter);
  if (pass.spans_rounds()) {
    pass.outer_slots = static_cast<int>(std::min<i64>(outer, kThreads));
  } else if (pass.is_product()) {
    const int room = kMostTotalWords / words_in(job.formula.result_dtype()) / pass.totals();
    pass.outer_slots = static_cast<int>(ceil_div(outer, ceil_div(outer, std::max(room, 1))));
  }
  return pass;
}

bool stream_largest_matrix(const Jobs& jobs, int round_words, Program& program) {
  const auto count = [](const Job* fold, const std::vector<int>& axes) {
    i64 elements = 1;
    for (const int axis : axes) elements *= fold->formula.domain[axis];
    return elements;
  };
  const std::vector<const Job*> folds = jobs.over_matrices();
  const Job* largest = std::ranges::max(folds, {}, [&](const Job* fold) {
    return count(fold, fold->rows) * count(fold, fold->columns);
  });
  const i64 extent = largest->formula.domain[largest->rows.back()];

  i64 row_words = 0;
  std::vector<plan::BufferId> counted;
  for (const Job* fold : folds) {
    if (fold->formula.domain[fold->rows.back()] != extent) continue;
    // Only then does a warp read whole sectors.
    const i64 stride = fold->matrix->element.coefficients[fold->columns.back()];
    if (std::abs(stride) != 1 || fold->rows.size() > 1) return false;
    if (plan::contains(counted, fold->matrix->buffer)) continue;
    counted.push_back(fold->matrix->buffer);
    row_words += round_up(count(fold, fold->columns), kSector) * words_in(fold->matrix->dtype);
  }
  const i64 rows = i64{kThreads} * round_words / row_words;
  program.streamed_extent = extent;
  program.round_rows = static_cast<i64>(std::bit_floor<std::uint64_t>(rows));
  return rows > 0 && program.rounds() > 1;
}

}  // namespace matfuse::kernels::resident
