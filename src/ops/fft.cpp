#include "matfuse/fft.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "matfuse/complex.hpp"
#include "matfuse/library.hpp"
#include "ops/complex/pair.hpp"
#include "routines/fourier.hpp"

namespace matfuse::fft {

using namespace ops;

namespace {

// Of its square, an int64 must hold the chirp's phase.
constexpr i64 kLongest = i64{1} << 31;

enum class Direction { forward, inverse };

// What each transform has: its name for errors, and the factor for a length.
struct Transform {
  Name op;
  Direction direction;
  Norm norm;

  Expr scaled(const Expr& x, i64 n) const {
    if (norm == Norm::ortho) return x * (1 / std::sqrt(n));
    const bool divides = (norm == Norm::forward) == (direction == Direction::forward);
    return divides ? x / n : x;
  }

  int axis_in(const Expr& x, int axis) const {
    if (axis >= -x.ndim() && axis < x.ndim()) return checked_axis(op, axis, x.ndim());
    fail(ErrorKind::index, "{}: axis {} is out of range for an array of shape {}.", op, axis,
         shape_text(x.shape()));
  }

  i64 length(i64 n) const {
    if (n >= 1 && n <= kLongest) return n;
    fail(ErrorKind::value, "{}: a signal must have from 1 to {} points: got {}.", op, kLongest, n);
  }
};

Pair parts_of(const Expr& x) {
  const DType dtype = is_inexact(x.dtype()) ? computed_in(x.dtype()) : DType::float64;
  return {astype(real(x), dtype), astype(imag(x), dtype)};
}

Expr resized(const Expr& x, int axis, i64 n) {
  PadWidths widths(x.ndim());
  widths[axis].second = n - x.shape()[axis];
  return widths[axis].second > 0 ? pad(x, widths) : span(x, axis, 0, n);
}

// The routine only goes forward. With the parts swapped before and after, that is the inverse.
Pair transformed(const Pair& z, int axis, Direction direction) {
  const i64 n = z.re.shape()[axis];
  if (n == 1 || z.re.size() == 0) return z;
  const int last = z.re.ndim() - 1;
  Exprs parts = {moveaxis(z.re, {axis}, {last}), moveaxis(z.im, {axis}, {last})};
  const Shape shape = parts[0].shape();
  if (direction == Direction::inverse) std::swap(parts[0], parts[1]);
  for (Expr& part : parts) part = reshape(part, {-1, n});
  const ir::Core core{z.re.dtype(), {n}};
  parts = call(routines::kFourier, 1, parts, {core, core});
  for (Expr& part : parts) part = moveaxis(reshape(part, shape), {last}, {axis});
  return direction == Direction::inverse ? Pair{parts[1], parts[0]} : Pair{parts[0], parts[1]};
}

// The spectrum of a real signal is real at frequency 0, and at n / 2 if that is whole.
Expr with_real_ends(const Expr& imaginary, int axis, i64 n) {
  const Affine k = Affine::axis(imaginary.ndim(), axis);
  const Affine fixed = Affine::fixed(imaginary.ndim(), 1);
  return splice({k + fixed * -1, k * -2 + fixed * (n - 1)}, imaginary, zeros_like(imaginary));
}

Expr complex_to_complex(const Transform& t, const Expr& x, Length given, int axis) {
  axis = t.axis_in(x, axis);
  const i64 n = t.length(given.value_or(x.shape()[axis]));
  const Pair z = transformed(parts_of(resized(x, axis, n)), axis, t.direction);
  return make_complex(t.scaled(z.re, n), t.scaled(z.im, n));
}

Expr real_to_half(const Transform& t, const Expr& x, Length given, int axis) {
  if (is_complex(x.dtype())) {
    fail(ErrorKind::type, "{}: needs a real signal: got {}. Use fft, or pass the real part.", t.op,
         name_of(x.dtype()));
  }
  axis = t.axis_in(x, axis);
  const i64 n = given.value_or(x.shape()[axis]);
  const Expr whole = complex_to_complex(t, x, n, axis);
  const auto half = [&](const Expr& part) { return span(part, axis, 0, n / 2 + 1); };
  return make_complex(half(real(whole)), with_real_ends(half(imag(whole)), axis, n));
}

Expr half_to_real(const Transform& t, const Expr& x, Length given, int axis) {
  axis = t.axis_in(x, axis);
  const i64 n = t.length(given.value_or(2 * (x.shape()[axis] - 1)));
  const Pair half = parts_of(resized(x, axis, n / 2 + 1));
  const auto mirrored = [&](const Expr& part) {
    return flip(span(part, axis, 1, (n - 1) / 2), axis);
  };
  const Pair whole = {concat({half.re, mirrored(half.re)}, axis),
                      concat({with_real_ends(half.im, axis, n), -mirrored(half.im)}, axis)};
  return t.scaled(transformed(whole, axis, t.direction).re, n);
}

struct Step {
  int axis;
  Length n;
};

std::vector<Step> steps_of(const Transform& t, const Expr& x, const Lengths& s, const Axes& given) {
  const int count = s ? static_cast<int>(s->size()) : x.ndim();
  std::vector<int> axes;
  for (int axis = -count; axis < 0; ++axis) axes.push_back(axis);
  axes = given.chosen.value_or(axes);
  if (s && s->size() != axes.size()) {
    fail(ErrorKind::value, "{}: s needs a length for each axis: got {} for {}.", t.op, s->size(),
         axes.size());
  }
  std::vector<Step> steps;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = t.axis_in(x, axes[i]);
    if (std::ranges::count(steps, axis, &Step::axis) > 0) {
      lack("{}: axis {} is given twice. Transform it in two calls.", t.op, axis);
    }
    steps.push_back({axis, s ? Length((*s)[i] == -1 ? x.shape()[axis] : (*s)[i]) : Length()});
  }
  if (steps.empty()) lack("{}: needs at least one axis: got none.", t.op);
  return steps;
}

Expr along_each(const Transform& t, Expr x, std::span<const Step> steps) {
  for (const Step& step : steps) x = complex_to_complex(t, x, step.n, step.axis);
  return x;
}

Expr frequencies(Name op, const Expr& counts, i64 n, const Expr& d, std::optional<DType> dtype) {
  if (d.ndim() != 0 || (dtype && !is_float(*dtype))) {
    fail(ErrorKind::type, "{}: d must be one number, and dtype a float: got {} and {}.", op,
         shape_text(d.shape()), name_of(dtype.value_or(DType::float64)));
  }
  const Expr values = astype(counts, DType::float64) * (1.0 / (n * d));
  return dtype ? astype(values, *dtype) : values;
}

Expr shifted(Name op, const Expr& x, const Axes& given, int sign) {
  const std::vector<int> axes = checked_axes(op, given, x.ndim());
  std::vector<i64> shifts(axes.size());
  std::ranges::transform(axes, shifts.begin(),
                         [&](int axis) { return x.shape()[axis] / 2 * sign; });
  return axes.empty() ? x : roll(x, shifts, axes);
}

}  // namespace

using enum Direction;

Expr fft(const Expr& x, Length n, int axis, Norm norm) {
  return complex_to_complex({"fft", forward, norm}, x, n, axis);
}

Expr ifft(const Expr& x, Length n, int axis, Norm norm) {
  return complex_to_complex({"ifft", inverse, norm}, x, n, axis);
}

Expr rfft(const Expr& x, Length n, int axis, Norm norm) {
  return real_to_half({"rfft", forward, norm}, x, n, axis);
}

Expr irfft(const Expr& x, Length n, int axis, Norm norm) {
  return half_to_real({"irfft", inverse, norm}, x, n, axis);
}

Expr hfft(const Expr& x, Length n, int axis, Norm norm) {
  return half_to_real({"hfft", forward, norm}, x, n, axis);
}

Expr ihfft(const Expr& x, Length n, int axis, Norm norm) {
  return real_to_half({"ihfft", inverse, norm}, x, n, axis);
}

Expr fftn(const Expr& x, const Lengths& s, const Axes& axes, Norm norm) {
  const Transform t{"fftn", forward, norm};
  return along_each(t, x, steps_of(t, x, s, axes));
}

Expr ifftn(const Expr& x, const Lengths& s, const Axes& axes, Norm norm) {
  const Transform t{"ifftn", inverse, norm};
  return along_each(t, x, steps_of(t, x, s, axes));
}

Expr rfftn(const Expr& x, const Lengths& s, const Axes& axes, Norm norm) {
  const Transform t{"rfftn", forward, norm};
  const std::vector<Step> steps = steps_of(t, x, s, axes);
  const Expr half = real_to_half(t, x, steps.back().n, steps.back().axis);
  return along_each(t, half, std::span(steps).first(steps.size() - 1));
}

Expr irfftn(const Expr& x, const Lengths& s, const Axes& axes, Norm norm) {
  const Transform t{"irfftn", inverse, norm};
  const std::vector<Step> steps = steps_of(t, x, s, axes);
  const Expr half = along_each(t, x, std::span(steps).first(steps.size() - 1));
  return half_to_real(t, half, steps.back().n, steps.back().axis);
}

Expr fftfreq(i64 n, const Expr& d, std::optional<DType> dtype) {
  const Expr k = arange(Transform{"fftfreq"}.length(n));
  return frequencies("fftfreq", where(2 * k < n, k, k - n), n, d, dtype);
}

Expr rfftfreq(i64 n, const Expr& d, std::optional<DType> dtype) {
  return frequencies("rfftfreq", arange(Transform{"rfftfreq"}.length(n) / 2 + 1), n, d, dtype);
}

Expr fftshift(const Expr& x, const Axes& axes) { return shifted("fftshift", x, axes, 1); }
Expr ifftshift(const Expr& x, const Axes& axes) { return shifted("ifftshift", x, axes, -1); }

}  // namespace matfuse::fft
