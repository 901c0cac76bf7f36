#include "routines/fourier.hpp"

#include <algorithm>
#include <numeric>

#include "matfuse/library.hpp"
#include "ops/regions.hpp"
#include "routines/pocketfft.hpp"

namespace matfuse::routines {
namespace {

using namespace ops;

constexpr std::size_t kMostCufftAxes = 3;

// A call's settings, with the axes counted among all of its operand's.
struct Request {
  Fourier kind;
  std::vector<int> axes;
  Shape result;

  Request(const ir::Call& call, const Expr& x)
      : kind(static_cast<Fourier>(call.settings[0])),
        axes(call.settings.begin() + 1, call.settings.end()),
        result(with_batch(x, call.batch, call.results[0].shape)) {
    for (int& axis : axes) axis += call.batch;
  }
  bool is_real() const { return kind == Fourier::from_real || kind == Fourier::to_real; }
  int rank() const { return static_cast<int>(result.size()) - (kind == Fourier::to_real ? 0 : 1); }
};

Expr along(Fourier kind, const Expr& x, int axis, const Shape& result) {
  const ir::Core core{x.dtype(), {result.begin() + axis, result.end()}};
  return call(kFourier, axis, {x}, {core}, {static_cast<i64>(kind), 0})[0];
}

Expr axis_by_axis(const Request& request, Expr x) {
  const auto& [kind, axes, result] = request;
  const bool is_forward = kind == Fourier::forward || kind == Fourier::from_real;
  if (kind == Fourier::from_real) x = along(kind, x, axes.back(), result);
  for (std::size_t i = axes.size() - (request.is_real() ? 1 : 0); i-- > 0;) {
    x = along(is_forward ? Fourier::forward : Fourier::inverse, x, axes[i], x.shape());
  }
  return kind == Fourier::to_real ? along(kind, x, axes.back(), result) : x;
}

// A real signal's spectrum is real at frequency 0, and at n / 2 if that is whole.
Expr with_real_ends(const Expr& imaginary, i64 n) {
  const Affine k = Affine::axis(2, 0), one = Affine::fixed(2, 1);
  return splice({k + one * -1, k * -2 + one * (n - 1)}, imaginary, zeros_like(imaginary));
}

// The inverse is the forward transform with the parts swapped before and after.
Exprs in_nodes(const ir::Call& call, const Exprs& operands) {
  const Expr& x = operands[0];
  const Request request(call, x);
  if (request.axes.size() > 1) return {axis_by_axis(request, x)};
  const int axis = request.axes[0];
  const i64 length = request.result[axis];
  const auto columns = [&](const Expr& part) {
    return reshape(moveaxis(part, {axis}, {0}), {x.shape()[axis], -1});
  };
  const auto restored = [&](const Expr& part) {
    Shape shape(request.result.begin(), request.result.begin() + request.rank());
    std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
    return moveaxis(reshape(part, shape), {0}, {axis});
  };
  const auto joined = [&](const Expr& re, const Expr& im) {
    return Exprs{stack({restored(re), restored(im)}, -1)};
  };
  if (request.kind == Fourier::from_real) {
    const Pair whole = transform_columns({columns(x), zeros_like(columns(x))});
    return joined(span(whole.re, 0, 0, length),
                  with_real_ends(span(whole.im, 0, 0, length), x.shape()[axis]));
  }
  const Expr re = columns(x[{Ellipsis{}, 0}]), im = columns(x[{Ellipsis{}, 1}]);
  if (request.kind == Fourier::to_real) {
    const auto mirrored = [&](const Expr& part) {
      return flip(span(part, 0, 1, (length - 1) / 2), 0);
    };
    const Pair swapped = {concat({with_real_ends(im, length), -mirrored(im)}),
                          concat({re, mirrored(re)})};
    return {restored(transform_columns(swapped).im)};
  }
  const bool is_forward = request.kind == Fourier::forward;
  const Pair z = transform_columns(is_forward ? Pair{re, im} : Pair{im, re});
  return is_forward ? joined(z.re, z.im) : joined(z.im, z.re);
}

// Of the spectrum of a signal of n points, NumPy ignores what no real signal could have given. What
// cuFFT makes of that is undefined. The last `rank` axes are transformed.
Expr as_of_real_signal(const Expr& z, int rank, i64 n) {
  const int halved = z.ndim() - 2;
  Region region{0, z.shape(), dense_strides(z.shape())};  // frequency 0, and n / 2 if that is whole
  region.shape[halved] = 2 - n % 2;
  region.strides[halved] *= n / 2;
  const Expr ends = extract(z, region), is_real = arange(2) == 0;
  if (rank == 1) return assign(z, region, where(is_real, ends, 0));
  Expr opposite = ends;
  for (int axis = halved - rank + 1; axis < halved; ++axis) {
    opposite = roll(flip(opposite, axis), {1}, axis);
  }
  return assign(z, region, ends / 2 + where(is_real, opposite, -opposite) / 2);
}

std::optional<Exprs> by_cufft(const ir::Call& call, const Exprs& operands) {
  const Expr& x = operands[0];
  Request request(call, x);
  std::vector<int>& axes = request.axes;
  if (axes.size() > kMostCufftAxes) return {};
  std::sort(axes.begin(), axes.end() - (request.is_real() ? 1 : 0));
  const int count = static_cast<int>(axes.size());
  const std::vector<i64> settings = {call.settings[0], count};

  // cuFFT takes signals that come one after another, or whose points alternate.
  const bool come_first =
      axes.back() == call.batch + count - 1 && x.size() == element_count(call.operands[0].shape);
  if (come_first && !request.is_real()) {
    return ops::call(kCufft, call.batch, {x}, call.results, settings);
  }
  const int batch = request.rank() - count;
  std::vector<int> last(count);
  std::iota(last.begin(), last.end(), batch);
  Expr moved = moveaxis(x, axes, last);
  const Shape shape = moveaxis(zeros(request.result), axes, last).shape();
  if (request.kind == Fourier::to_real) moved = as_of_real_signal(moved, count, shape.back());
  const ir::Core core{x.dtype(), {shape.begin() + batch, shape.end()}};
  return Exprs{moveaxis(ops::call(kCufft, batch, {moved}, {core}, settings)[0], last, axes)};
}

}  // namespace

const ir::Routine kFourier{.name = "fft",
                           .definition = in_nodes,
                           .on_cpu = fourier_on_cpu,
                           .for_gpu = by_cufft,
                           .takes_complex = true};
const ir::Routine kCufft{.name = "cuFFT"};

}  // namespace matfuse::routines
