// No distribution here rejects a sample, so each element takes one position and a fixed time.
#include "matfuse/random.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "ops/checks.hpp"
#include "ops/composing.hpp"

namespace matfuse::random {

using namespace ops;

namespace {

using u64 = std::uint64_t;

constexpr double kPi = std::numbers::pi;
constexpr u64 kLowHalf = 0xffffffff;

// The random words of one draw, and the simple variates that are made of them.
class Draw {
 public:
  Draw(Name op, const Stream& at, const Exprs& parameters, const Size& size, Float dtype = {})
      : op_(op), seed_(single("seed", at.seed)), counter_(single("counter", at.counter)) {
    require_real(op, parameters);
    if (size) require_shape(op, *size);
    std::vector<Shape> shapes;
    Exprs numbers = {0.0};
    for (const Expr& parameter : parameters) {
      shapes.push_back(parameter.shape());
      numbers.push_back(size ? broadcast(op, parameter, *size) : parameter);
    }
    shape_ = size ? *size : common_shape(op, shapes);
    dtype_ = dtype.value_or(common_type(numbers).dtype);
    if (!is_float(dtype_)) {
      fail(ErrorKind::type, "{}: gives floats: the dtype is {}. Use integers.", op,
           name_of(dtype_));
    }
  }

  Expr word() const { return threefry(seed_, position()); }

  // From the upper half of the positions, which counting never reaches.
  Expr second_word() const { return threefry(seed_, position() ^ (u64{1} << 63)); }

  // A parameter in the type that the work is done in, and the result in its own.
  Expr operator()(const Expr& parameter) const { return astype(parameter, computed_in(dtype_)); }
  Expr give(const Expr& result) const { return astype(result, dtype_); }

  // In [0, 1), and exact in the result's type.
  Expr unit() const { return fraction(word(), facts_of(dtype_).digits); }

  // In (0, 1), and symmetric about a half.
  Expr inner() const {
    const int digits = facts_of(computed_in(dtype_)).digits - 1;
    return fraction(word(), digits) + std::ldexp(0.5, -digits);
  }

  // With mean 1. All but the lowest bit go into it, so that the tail is long even in float32.
  Expr waiting_time() const { return abs(log(fraction(word(), 63) + 0x1p-64)); }

  // The bits' sign picks a side, and the rest of them the probability of the tail beyond.
  Expr gaussian() const {
    const Expr bits = dtype_ == DType::float64 ? astype(word(), DType::int64) : half_word();
    const Expr whole = (*this)(bits);
    const double unit = std::ldexp(1.0, -8 * size_of(bits.dtype()));
    return copysign(ndtri(abs(whole) * unit + unit / 2), whole);
  }

 private:
  Expr index(const ir::Affine& function) const {
    return astype(make(ir::Index{function}, {DType::int64}, shape_), DType::uint64);
  }

  Expr position() const { return counter_ + index({0, dense_strides(shape_)}); }

  // Neighbours along the shortest axis share a word, since a thread most often has both of those.
  Expr half_word() const {
    const auto length = [](i64 size) { return size > 1 ? size : INT64_MAX; };
    const int rank = static_cast<int>(shape_.size());
    if (rank == 0) return astype(word(), DType::int32);
    const auto axis =
        static_cast<int>(std::ranges::min_element(shape_, {}, length) - shape_.begin());
    ir::Affine others = {0, dense_strides(shape_)};
    const i64 stride = std::exchange(others.coefficients[axis], 0);
    const Expr along = index(ir::Affine::axis(rank, axis)), is_second = along & 1;
    const Expr first = counter_ + index(others) + (along - is_second) * stride;
    return astype(threefry(seed_, first) >> is_second * 32, DType::int32);
  }

  Expr single(Name what, const Expr& value) const {
    if (value.size() != 1 || !is_integer(value.dtype())) {
      fail(ErrorKind::type, "{}: the {} must be one integer: got {} of {}.", op_, what,
           shape_text(value.shape()), name_of(value.dtype()));
    }
    return astype(reshape(value, {}), DType::uint64);
  }

  // The first `digits` bits, after the point. Narrow and signed integers convert the soonest.
  Expr fraction(const Expr& bits, int digits) const {
    const DType whole = digits < 32 ? DType::int32 : DType::int64;
    return (*this)(astype(bits >> (64 - digits), whole)) * std::ldexp(1.0, -digits);
  }

  Name op_;
  Expr seed_, counter_;
  Shape shape_;
  DType dtype_;
};

// The upper 64 bits of a product.
Expr high_product(const Expr& a, const Expr& b) {
  const Expr a0 = a & kLowHalf, a1 = a >> 32, b0 = b & kLowHalf, b1 = b >> 32;
  const Expr middle = a1 * b0 + (a0 * b0 >> 32);
  return a1 * b1 + (middle >> 32) + ((a0 * b1 + (middle & kLowHalf)) >> 32);
}

// From 0 to `most`: a fraction of 128 bits times the number of values, which is uniform to one part
// in 2^64. The result is as short as can be seen from `most`, so that an index needs no check.
Expr up_to(const Draw& draw, const Expr& most) {
  const Expr count = most + 1, first = draw.word(), low = first * count;
  const Expr carries = low + high_product(draw.second_word(), count) < low;
  return minimum(where(count == 0, first, high_product(first, count) + carries), most);
}

}  // namespace

Expr bits(const Stream& at, const Size& size) { return Draw("bits", at, {}, size).word(); }

Expr uniform(const Stream& at, const Expr& low, const Expr& high, const Size& size, Float dtype) {
  const Draw draw("uniform", at, {low, high}, size, dtype);
  return draw.give(draw(low) + (draw(high) - draw(low)) * draw.unit());
}

Expr normal(const Stream& at, const Expr& loc, const Expr& scale, const Size& size, Float dtype) {
  const Draw draw("normal", at, {loc, scale}, size, dtype);
  return draw.give(draw(loc) + draw(scale) * draw.gaussian());
}

Expr lognormal(const Stream& at, const Expr& mean, const Expr& sigma, const Size& size,
               Float dtype) {
  const Draw draw("lognormal", at, {mean, sigma}, size, dtype);
  return draw.give(exp(draw(mean) + draw(sigma) * draw.gaussian()));
}

Expr laplace(const Stream& at, const Expr& loc, const Expr& scale, const Size& size, Float dtype) {
  const Draw draw("laplace", at, {loc, scale}, size, dtype);
  const Expr distance = draw(scale) * draw.waiting_time();
  return draw.give(draw(loc) + where(draw.word() & 1, distance, -distance));
}

Expr logistic(const Stream& at, const Expr& loc, const Expr& scale, const Size& size, Float dtype) {
  const Draw draw("logistic", at, {loc, scale}, size, dtype);
  const Expr p = draw.inner();
  return draw.give(draw(loc) + draw(scale) * log(p / (1 - p)));
}

Expr gumbel(const Stream& at, const Expr& loc, const Expr& scale, const Size& size, Float dtype) {
  const Draw draw("gumbel", at, {loc, scale}, size, dtype);
  return draw.give(draw(loc) - draw(scale) * log(-log(draw.inner())));
}

Expr cauchy(const Stream& at, const Expr& loc, const Expr& scale, const Size& size, Float dtype) {
  const Draw draw("cauchy", at, {loc, scale}, size, dtype);
  return draw.give(draw(loc) + draw(scale) * tan(kPi * (draw.inner() - 0.5)));
}

Expr exponential(const Stream& at, const Expr& scale, const Size& size, Float dtype) {
  const Draw draw("exponential", at, {scale}, size, dtype);
  return draw.give(draw(scale) * draw.waiting_time());
}

Expr rayleigh(const Stream& at, const Expr& scale, const Size& size, Float dtype) {
  const Draw draw("rayleigh", at, {scale}, size, dtype);
  return draw.give(draw(scale) * sqrt(2 * draw.waiting_time()));
}

Expr weibull(const Stream& at, const Expr& a, const Size& size, Float dtype) {
  const Draw draw("weibull", at, {a}, size, dtype);
  return draw.give(pow(draw.waiting_time(), 1 / draw(a)));
}

Expr pareto(const Stream& at, const Expr& a, const Size& size, Float dtype) {
  const Draw draw("pareto", at, {a}, size, dtype);
  return draw.give(expm1(draw.waiting_time() / draw(a)));
}

Expr triangular(const Stream& at, const Expr& left, const Expr& mode, const Expr& right,
                const Size& size, Float dtype) {
  const Draw draw("triangular", at, {left, mode, right}, size, dtype);
  const Expr width = draw(right) - draw(left), rise = draw(mode) - draw(left);
  const Expr place = draw.inner() * width;
  return draw.give(where(place < rise, draw(left) + sqrt(place * rise),
                         draw(right) - sqrt((width - place) * (width - rise))));
}

Expr bernoulli(const Stream& at, const Expr& p, const Size& size) {
  const Draw draw("bernoulli", at, {p}, size, DType::float64);
  return draw.unit() < draw(p);
}

Expr geometric(const Stream& at, const Expr& p, const Size& size) {
  const Draw draw("geometric", at, {p}, size, DType::float64);
  return astype(floor(draw.waiting_time() / -log1p(-draw(p))) + 1, DType::int64);
}

Expr integers(const Stream& at, const Expr& low, const std::optional<Expr>& high, const Size& size,
              DType dtype, bool endpoint) {
  if (!high) return integers(at, 0, low, size, dtype, endpoint);
  for (const DType given : {dtype, low.dtype(), high->dtype()}) {
    if (is_integer(given)) continue;
    fail(ErrorKind::type, "integers: the bounds and the dtype must be integers: got {}.",
         name_of(given));
  }
  const Draw draw("integers", at, {low, *high}, size, DType::float64);
  const u64 largest = ~u64{0} >> (64 - facts_of(dtype).digits);
  const i64 least = is_signed_integer(dtype) ? static_cast<i64>(~largest) : 0;
  const Expr last = endpoint ? *high : *high - astype(1, high->dtype());
  const Expr is_valid = (endpoint ? low <= *high : low < *high) && low >= least && last <= largest;

  // The difference is right modulo 2^64, whatever the signs are.
  const Expr most = astype(last, DType::uint64) - astype(low, DType::uint64);
  const Expr values = astype(low, dtype) + astype(up_to(draw, most), dtype);
  return checked(values, is_valid, ErrorKind::value,
                 fmt::format("integers: the range from {{}} must not be empty, and must fit in {}.",
                             name_of(dtype)),
                 low);
}

}  // namespace matfuse::random
