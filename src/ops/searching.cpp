// Finding values among sorted ones, and counting what is found.
#include "matfuse/scatter.hpp"
#include "matfuse/sorting.hpp"
#include "ops/checks.hpp"
#include "ops/composing.hpp"
#include "ops/types.hpp"
#include "routines/sort.hpp"

namespace matfuse {

using namespace ops;

namespace {

void require_vector(Name op, Name which, const Expr& x) {
  if (x.ndim() == 1) return;
  fail(ErrorKind::value, "{}: {} must have 1 dimension: got {}.", op, which, shape_text(x.shape()));
}

// Of each element of a vector but the last, and the next.
Expr any_neighbours(Expr (*relation)(const Expr&, const Expr&), const Expr& x) {
  return any(relation(span(x, 0, 0, x.size() - 1), span(x, 0, 1, x.size() - 1)));
}

// The bin `length` takes what is to be left out.
Expr tally(Name op, const Expr& bins, i64 length, const std::optional<Expr>& weights) {
  if (weights && weights->shape() != bins.shape()) {
    fail(ErrorKind::value, "{}: needs a weight for each value: got {} for {}.", op,
         shape_text(weights->shape()), shape_text(bins.shape()));
  }
  const Expr terms = weights.value_or(ones({}, DType::int64));
  return span(add_at(zeros({length + 1}, terms.dtype()), bins, terms, 0, TakeMode::clip), 0, 0,
              length);
}

}  // namespace

// A bisection with a fixed number of steps and no branch, so it fuses as element-wise code does.
Expr searchsorted(const Expr& sorted, const Expr& values, Side side) {
  require_vector("searchsorted", "the sorted array", sorted);
  const DType dtype = promote(sorted.dtype(), values.dtype());
  const Expr sought = astype(values, dtype);
  Expr found = zeros(values.shape(), DType::int64);
  for (i64 left = sorted.size(); left > 0; left /= 2) {
    const i64 step = left - left / 2;  // the answer is from `found` to `found + left`
    const Expr met = astype(take(sorted, found + (step - 1), 0, TakeMode::clip), dtype);
    const Expr goes_on =
        side == Side::left ? routines::precedes(met, sought) : !routines::precedes(sought, met);
    found = where(goes_on, found + step, found);
  }
  return found;
}

Expr isin(const Expr& x, const Expr& members, bool invert) {
  if (members.size() == 0) return full(x.shape(), invert);
  const Expr sorted = sort(reshape(members, {members.size()}));
  return (take(sorted, searchsorted(sorted, x), 0, TakeMode::clip) == x) != invert;
}

Expr digitize(const Expr& x, const Expr& bins, bool right) {
  require_vector("digitize", "bins", bins);
  require_real("digitize", {x, bins});
  const Side side = right ? Side::left : Side::right;
  if (bins.size() < 2) return searchsorted(bins, x, side);
  const Expr differs = bins != bins[0];
  const Expr rises = !any(differs) || bins[0] < take(bins, argmax(differs));
  const Expr turns = where(rises, any_neighbours(greater, bins), any_neighbours(less, bins));
  const Expr found = searchsorted(where(rises, bins, flip(bins)), x, side);
  return checked(where(rises, found, bins.size() - found), !turns, ErrorKind::value,
                 "digitize: bins must be monotonically increasing or decreasing. Sort them.");
}

Expr bincount(const Expr& x, std::int64_t length, const std::optional<Expr>& weights) {
  require_vector("bincount", "the array", x);
  require_shape("bincount", {length});
  if (is_float(x.dtype())) {
    fail(ErrorKind::type, "bincount: the values must be integers: got {}. Use histogram.",
         name_of(x.dtype()));
  }
  const Expr bins = astype(x, DType::int64);
  return tally("bincount",
               checked(bins, bins >= 0, ErrorKind::value,
                       "bincount: the values cannot be negative: got {}. Subtract the least."),
               length, weights);
}

Expr histogram(const Expr& x, const Expr& edges, const std::optional<Expr>& weights) {
  require_vector("histogram", "the edges", edges);
  require_real("histogram", {x, edges});
  const i64 length = edges.size() - 1;
  if (length < 1) fail(ErrorKind::value, "histogram: needs 2 edges or more: got {}.", length + 1);
  const DType dtype = promote(x.dtype(), edges.dtype());
  const Expr after = searchsorted(edges, x, Side::right);
  const Expr bins = where(astype(x, dtype) == astype(edges[-1], dtype), length - 1, after - 1);
  return checked(tally("histogram", where(bins < 0, length, bins), length, weights),
                 !any_neighbours(greater, edges), ErrorKind::value,
                 "histogram: the edges must increase monotonically. Sort them.");
}

// As in NumPy, a guess at the bin is put right by the edges on either side.
Expr histogram_of_equal_bins(const Expr& x, const Expr& edges, const std::optional<Expr>& weights) {
  require_real("histogram", {x});
  const i64 length = edges.size() - 1;
  const Expr value = astype(x, edges.dtype()), wide = astype(edges, DType::float64);
  const Expr is_inside = value >= edges[0] && value <= edges[-1];
  const Expr distance = astype(value, DType::float64) - wide[0], width = wide[-1] - wide[0];
  const Expr place =
      edges.dtype() == DType::float64 ? distance / width * length : distance * (length / width);
  const DType whole = length < 1 << 30 ? DType::int32 : DType::int64;
  const Expr guess = clip(astype(where(is_inside, place, 0), whole), 0, length - 1);
  const auto edge = [&](const Expr& i) { return take(edges, i, 0, TakeMode::clip); };
  const Expr later = minimum(guess + (value >= edge(guess + 1)), length - 1);
  const Expr bins = where(value < edge(guess), guess - 1, later);
  return tally("histogram", where(is_inside, bins, length), length, weights);
}

// With NumPy's roundings, since they decide the bin of a value that is on an edge.
Expr histogram_bin_edges(const Expr& x, std::int64_t bins, const std::optional<Expr>& range,
                         bool check) {
  if (bins < 1) fail(ErrorKind::value, "histogram: needs at least 1 bin: got {}.", bins);
  require_shape("histogram", {bins});
  if (range && range->shape() != Shape{2}) {
    fail(ErrorKind::value, "histogram: range must be a pair: got {}.", shape_text(range->shape()));
  }
  const auto real = [](const Expr& it) {
    return is_float(it.dtype()) ? it.dtype() : DType::float64;
  };
  const Expr given = range ? *range : x.size() == 0 ? arange(2) : stack({min(x), max(x)});
  const Expr ends = astype(given, real(given)), is_point = ends[0] == ends[1];
  const Expr first = where(is_point, ends[0] - 0.5, ends[0]);
  const Expr last = where(is_point, ends[1] + 0.5, ends[1]);
  const Expr steps = astype(arange(bins), ends.dtype()) * ((last - first) / bins);
  Expr edges = astype(concat({steps + first, reshape(last, {1})}), real(x));
  if (!check) return edges;
  const Expr lower = span(edges, 0, 0, bins), upper = span(edges, 0, 1, bins);
  return checked(edges, all(isfinite(lower) && lower < upper && isfinite(upper)), ErrorKind::value,
                 "histogram: the range must be finite, ascending, and wide enough for its bins. "
                 "Give another, or fewer bins.");
}

}  // namespace matfuse
