// Convolution, interpolation and polynomials.
#include <bit>

#include "matfuse/complex.hpp"
#include "ops/composing.hpp"
#include "ops/labels.hpp"

namespace matfuse {

using namespace ops;

namespace {

// Up to this many terms are written out, and so fuse with the code around them.
constexpr i64 kMostWrittenTerms = 16;

Expr as_vector(Name op, const Expr& x) {
  if (x.ndim() > 1 || x.size() == 0) {
    fail(ErrorKind::value, "{}: needs vectors that are not empty: got {}.", op,
         shape_text(x.shape()));
  }
  return as_array(flattened(x));
}

// `middle` is where the `same` part starts in the full result.
Expr convolution(Expr a, Expr v, Overlap mode, i64 middle) {
  if (a.size() < v.size()) std::swap(a, v);
  const i64 n = a.size(), k = v.size();
  const i64 start = mode == Overlap::full ? 0 : mode == Overlap::same ? middle : k - 1;
  const i64 length = mode == Overlap::full ? n + k - 1 : mode == Overlap::same ? n : n - k + 1;
  const DType dtype = common_type({a, v}).dtype;
  a = widened_half(cast(a, dtype));
  v = widened_half(cast(v, dtype));

  // terms[j, t] = a[start + t - j] * v[j]. Padding `a` would multiply zeros by an infinite v[j].
  const auto terms = [&](i64 first, i64 count) {
    const Affine place = Affine::axis(2, 1, 1, start - first) + Affine::axis(2, 0, -1);
    const Expr products =
        view(a, {2, {place}}, {count, length}) * along_axis(span(v, 0, first, count), 0, 2);
    return splice({place, place * -1 + Affine::fixed(2, n - 1)}, products, zeros_like(products));
  };
  if (k > kMostWrittenTerms) return cast(sum_in_type(terms(0, k), 0), dtype);
  Expr total = terms(k - 1, 1)[0];
  for (i64 j = k - 1; j-- > 0;) total = total + terms(j, 1)[0];
  return cast(total, dtype);
}

// The last place before `count` whose point is at most x, or else 0.
Expr interval_of(const Expr& x, const Expr& points, i64 count) {
  Expr place = zeros(x.shape(), DType::int64);
  for (auto step = std::bit_floor<std::uint64_t>(count - 1); step > 0; step /= 2) {
    const Expr further = minimum(place + step, count - 1);
    place = where(take(points, further, 0, TakeMode::clip) <= x, further, place);
  }
  return place;
}

}  // namespace

Expr convolve(const Expr& a, const Expr& v, Overlap mode) {
  return convolution(as_vector("convolve", a), as_vector("convolve", v), mode,
                     (std::min(a.size(), v.size()) - 1) / 2);
}

Expr correlate(const Expr& a, const Expr& v, Overlap mode) {
  const i64 middle = a.size() < v.size() ? a.size() / 2 : (v.size() - 1) / 2;
  return convolution(as_vector("correlate", a), flip(conjugated(as_vector("correlate", v))), mode,
                     middle);
}

Expr interp(const Expr& x, const Expr& xp, const Expr& fp, const std::optional<Expr>& left,
            const std::optional<Expr>& right) {
  if (is_complex(fp.dtype())) {
    const auto of = [&](Expr (*part)(const Expr&)) {
      const auto end = [&](const std::optional<Expr>& it) { return it ? part(*it) : it; };
      return interp(x, xp, part(fp), end(left), end(right));
    };
    return make_complex(of(matfuse::real), of(imag));
  }
  require_real("interp", {x, xp});
  if (xp.ndim() != 1 || xp.shape() != fp.shape() || xp.size() == 0) {
    lack("interp: xp and fp must be vectors of one length, and not empty: got {} and {}.",
         shape_text(xp.shape()), shape_text(fp.shape()));
  }
  const auto real = [](const Expr& value) { return astype(value, DType::float64); };
  const Expr at = real(x), points = real(xp), values = real(fp);
  Expr inside = values[0];
  if (xp.size() > 1) {
    const Expr place = interval_of(at, points, xp.size() - 1);
    const auto of = [&](const Expr& table, int side) {
      return take(table, place + side, 0, TakeMode::clip);
    };
    const Expr x0 = of(points, 0), x1 = of(points, 1), f0 = of(values, 0), f1 = of(values, 1);
    const Expr slope = (f1 - f0) / (x1 - x0);
    // With an infinite value, one end may give a result where the other gives NaN.
    const Expr line = slope * (at - x0) + f0;
    inside = where(isnan(line), slope * (at - x1) + f1, line);
    inside = where(isnan(inside) && f0 == f1 && !isnan(at), f0, inside);
    inside = with_derivatives_of(where(at == x1, f1, where(at == x0, f0, inside)), line);
  }
  const auto beyond = [&](const std::optional<Expr>& given, i64 end) {
    return broadcast("interp", real(given.value_or(values[end])), {});
  };
  return where(at > points[-1], beyond(right, -1), where(at < points[0], beyond(left, 0), inside));
}

Expr polyval(const Expr& p, const Expr& x) {
  if (p.ndim() == 0) lack("polyval: the coefficients must have an axis: got a scalar.");
  const Expr at = as_array(x);
  const auto step = [&](const Expr& y, const Expr& coefficient) { return y * at + coefficient; };
  const i64 count = p.shape()[0];
  Expr y = zeros_like(at);
  if (count > 4 * kMostWrittenTerms) {
    return iterate(count - 1, step, step(y, p[0]), span(p, 0, 1, count - 1));
  }
  for (i64 i = 0; i < count; ++i) y = step(y, p[i]);
  return y;
}

}  // namespace matfuse
