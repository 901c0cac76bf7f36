#include "ops/contraction.hpp"

#include <algorithm>
#include <map>

#include "ops/composing.hpp"

namespace matfuse::ops {
namespace {

bool has(const Labels& labels, int label) { return std::ranges::count(labels, label) != 0; }

// Those of `labels` that `others` has, or those that it lacks.
Labels filtered(Labels labels, const Labels& others, bool are_shared) {
  std::erase_if(labels, [&](int label) { return has(others, label) != are_shared; });
  return labels;
}
Labels both(const Labels& a, const Labels& b) { return filtered(a, b, true); }
Labels without(const Labels& a, const Labels& b) { return filtered(a, b, false); }

Labels joined(Labels a, const Labels& b) {
  for (const int label : b) {
    if (!has(a, label)) a.push_back(label);
  }
  return a;
}

class Contraction {
 public:
  explicit Contraction(std::vector<Factor> factors) : factors_(std::move(factors)) {
    Exprs arrays;
    for (const auto& [array, labels] : factors_) {
      arrays.push_back(as_array(array));
      for (int axis = 0; axis < array.ndim(); ++axis) {
        i64& size = sizes_.try_emplace(labels[axis], 1).first->second;
        if (size == 1) size = array.shape()[axis];
      }
    }
    const DType dtype = common_type(arrays).dtype;
    for (Factor& factor : factors_) {
      factor.array = cast(as_array(factor.array), dtype);
      const Labels distinct = joined({}, factor.labels);
      factor = {arranged(factor, distinct), distinct};
    }
  }

  Expr finish(const Labels& output, bool optimize) && {
    while (factors_.size() > 1) {
      const auto [first, second] = next_pair(output, optimize);
      factors_[first] =
          multiplied(factors_[first], factors_[second], needed(output, first, second));
      factors_.erase(factors_.begin() + second);
    }
    return arranged(summed(factors_[0], output), output);
  }

 private:
  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const int label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  double count_of(const Labels& labels) const {
    double count = 1;
    for (const int label : labels) count *= static_cast<double>(sizes_.at(label));
    return count;
  }

  // The factor with exactly these axes, which include its own, and repeated along the others.
  Expr arranged(const Factor& factor, const Labels& labels) const {
    const Shape shape = shape_of(labels);
    require_shape("product", shape);
    IndexMap map{.rank = static_cast<int>(labels.size())};
    for (int axis = 0; axis < factor.array.ndim(); ++axis) {
      const auto place = std::ranges::find(labels, factor.labels[axis]) - labels.begin();
      const i64 step = factor.array.shape()[axis] == 1 ? 0 : 1;
      map.axes.push_back(Affine::axis(map.rank, static_cast<int>(place), step));
    }
    return view(factor.array, map, shape);
  }

  static Factor summed(const Factor& factor, const Labels& kept) {
    std::vector<int> axes;
    for (int axis = 0; axis < factor.array.ndim(); ++axis) {
      if (!has(kept, factor.labels[axis])) axes.push_back(axis);
    }
    if (axes.empty()) return factor;
    return {sum_in_type(factor.array, axes), both(factor.labels, kept)};
  }

  // The labels that outlive the product of two factors.
  Labels needed(Labels output, int first, int second) const {
    for (int i = 0; i < std::ssize(factors_); ++i) {
      if (i != first && i != second) output = joined(output, factors_[i].labels);
    }
    return output;
  }

  // Factors that share a label go first, since an outer product only grows.
  std::pair<int, int> next_pair(const Labels& output, bool optimize) const {
    std::pair<int, int> best;
    std::optional<std::pair<bool, double>> least;
    for (int first = 0; first < (optimize ? std::ssize(factors_) : 1); ++first) {
      for (int second = first + 1; second < std::ssize(factors_); ++second) {
        const Labels &a = factors_[first].labels, &b = factors_[second].labels;
        const double growth =
            count_of(both(joined(a, b), needed(output, first, second))) - count_of(a) - count_of(b);
        const bool is_outer = !a.empty() && !b.empty() && both(a, b).empty();
        const std::pair cost(is_outer, optimize ? growth : 0);
        if (least && cost >= *least) continue;
        least = cost;
        best = {first, second};
      }
    }
    return best;
  }

  Factor multiplied(Factor a, Factor b, const Labels& kept) const {
    a = summed(a, joined(kept, b.labels));
    b = summed(b, joined(kept, a.labels));
    const Labels shared = both(a.labels, b.labels);
    const Labels batch = both(shared, kept), inner = without(shared, kept);
    const Labels rows = without(a.labels, shared), columns = without(b.labels, shared);
    const Labels result = joined(joined(batch, rows), columns);
    // A stack of a few dot products each is a reduction, which fuses with more than a product does.
    constexpr double kMostDots = 4;
    const bool is_dots = !batch.empty() && count_of(joined(rows, columns)) <= kMostDots &&
                         is_native(a.array.dtype());
    if (inner.empty() || is_dots) {
      const Labels all = joined(result, inner);
      return summed({arranged(a, all) * arranged(b, all), all}, kept);
    }
    const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
      Shape shape = shape_of(batch);
      if (shape.size() + 2 > kMaxRank) shape = {element_count(shape)};
      shape.insert(shape.end(), {element_count(shape_of(down)), element_count(shape_of(across))});
      return reshape(arranged(factor, joined(joined(batch, down), across)), shape);
    };
    const Expr product = matmul(matrices(a, rows, inner), matrices(b, inner, columns));
    return {reshape(product, shape_of(result)), result};
  }

  std::vector<Factor> factors_;
  std::map<int, i64> sizes_;
};

}  // namespace

Expr contract(std::vector<Factor> factors, const Labels& output, bool optimize) {
  Exprs arrays;
  for (const Factor& factor : factors) arrays.push_back(factor.array);
  const DType dtype = common_type(arrays).dtype;
  if (!is_half(dtype) || factors.size() < 2)
    return Contraction(std::move(factors)).finish(output, optimize);

  // The steps on the way are ours, and must not leave the range of a half.
  for (Factor& factor : factors)
    factor.array = astype(astype(factor.array, dtype), computed_in(dtype));
  return astype(Contraction(std::move(factors)).finish(output, optimize), dtype);
}

}  // namespace matfuse::ops
