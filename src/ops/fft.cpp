#include "matfuse/fft.hpp"

#include <algorithm>
#include <cmath>

#include "matfuse/complex.hpp"
#include "matfuse/library.hpp"
#include "routines/fourier.hpp"

namespace matfuse::fft {

using namespace ops;

namespace {

// Of its square, an int64 must hold the chirp's phase.
constexpr i64 kLongest = i64{1} << 31;

using routines::Fourier;

struct Step {
  int axis;
  Length n;
};

// What each transform has: its name for errors, and the factor for a number of points.
struct Transform {
  Name op;
  Fourier kind;
  Norm norm;

  Expr scaled(const Expr& x, i64 n) const {
    const bool is_forward = kind == Fourier::forward || kind == Fourier::from_real;
    if (norm == (is_forward ? Norm::backward : Norm::forward)) return x;
    if (is_complex(x.dtype())) return make_complex(scaled(real(x), n), scaled(imag(x), n));
    return norm == Norm::ortho ? x * (1 / std::sqrt(n)) : x / n;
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

Expr resized(const Expr& x, int axis, i64 n) {
  PadWidths widths(x.ndim());
  widths[axis].second = n - x.shape()[axis];
  return widths[axis].second > 0 ? pad(x, widths) : span(x, axis, 0, n);
}

// A real signal is real along the last of the steps' axes.
Expr transformed(const Transform& t, Expr x, const std::vector<Step>& steps) {
  if (t.kind == Fourier::from_real && is_complex(x.dtype())) {
    fail(ErrorKind::type, "{}: needs a real signal: got {}. Use fft, or pass the real part.", t.op,
         name_of(x.dtype()));
  }
  const DType part = is_inexact(x.dtype()) ? computed_in(x.dtype()) : DType::float64;
  const DType whole = promote(part, DType::complex64);
  Shape shape = x.shape();
  std::vector<i64> settings = {static_cast<i64>(t.kind)};
  i64 points = 1, n = 1;
  for (const Step& step : steps) {
    const int axis = t.axis_in(x, step.axis);
    const bool is_last = &step == &steps.back();
    const bool takes_half = is_last && t.kind == Fourier::to_real;
    n = t.length(step.n.value_or(takes_half ? 2 * (shape[axis] - 1) : shape[axis]));
    x = resized(x, axis, takes_half ? n / 2 + 1 : n);
    shape[axis] = is_last && t.kind == Fourier::from_real ? n / 2 + 1 : n;
    require_shape(t.op, shape);
    if (n > 1) settings.push_back(axis);
    if (x.size() > 0) points *= n;
  }
  const DType dtype = t.kind == Fourier::to_real ? part : whole;
  if (x.size() == 0) return zeros(shape, dtype);

  // A real signal of one point is its own spectrum.
  if (n == 1 && t.kind == Fourier::from_real) settings[0] = static_cast<i64>(Fourier::forward);
  if (n == 1 && t.kind == Fourier::to_real) settings[0] = static_cast<i64>(Fourier::inverse);
  const auto kind = static_cast<Fourier>(settings[0]);
  x = astype(x, kind == Fourier::from_real ? part : whole);
  if (settings.size() > 1) {
    const i64 batch = *std::min_element(settings.begin() + 1, settings.end());
    std::for_each(settings.begin() + 1, settings.end(), [&](i64& axis) { axis -= batch; });
    const ir::Core core{kind == Fourier::to_real ? part : whole,
                        {shape.begin() + batch, shape.end()}};
    x = call(routines::kFourier, static_cast<int>(batch), {x}, {core}, settings)[0];
  }
  return t.scaled(dtype == part ? real(x) : x, points);
}

// A Hermitian signal's transforms are the real ones, with the conjugate and the other's factor.
Norm opposite(Norm norm) {
  return norm == Norm::ortho ? norm : norm == Norm::forward ? Norm::backward : Norm::forward;
}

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

Expr along_axes(const Transform& t, const Expr& x, const Lengths& s, const Axes& axes) {
  return transformed(t, x, steps_of(t, x, s, axes));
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

using enum Fourier;

Expr fft(const Expr& x, Length n, int axis, Norm norm) {
  return transformed({"fft", forward, norm}, x, {{axis, n}});
}

Expr ifft(const Expr& x, Length n, int axis, Norm norm) {
  return transformed({"ifft", inverse, norm}, x, {{axis, n}});
}

Expr rfft(const Expr& x, Length n, int axis, Norm norm) {
  return transformed({"rfft", from_real, norm}, x, {{axis, n}});
}

Expr irfft(const Expr& x, Length n, int axis, Norm norm) {
  return transformed({"irfft", to_real, norm}, x, {{axis, n}});
}

Expr hfft(const Expr& x, Length n, int axis, Norm norm) {
  return transformed({"hfft", to_real, opposite(norm)}, is_complex(x.dtype()) ? conj(x) : x,
                     {{axis, n}});
}

Expr ihfft(const Expr& x, Length n, int axis, Norm norm) {
  return conj(transformed({"ihfft", from_real, opposite(norm)}, x, {{axis, n}}));
}

Expr fftn(const Expr& x, const Lengths& s, const Axes& axes, Norm norm) {
  return along_axes({"fftn", forward, norm}, x, s, axes);
}

Expr ifftn(const Expr& x, const Lengths& s, const Axes& axes, Norm norm) {
  return along_axes({"ifftn", inverse, norm}, x, s, axes);
}

Expr rfftn(const Expr& x, const Lengths& s, const Axes& axes, Norm norm) {
  return along_axes({"rfftn", from_real, norm}, x, s, axes);
}

Expr irfftn(const Expr& x, const Lengths& s, const Axes& axes, Norm norm) {
  return along_axes({"irfftn", to_real, norm}, x, s, axes);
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
