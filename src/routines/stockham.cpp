// The Fourier transform in ordinary nodes. Each stage of Stockham's form is a map, which turns and
// rearranges the data, and one product with the real matrix of a short transform. The batch is the
// last axis throughout, so that the product is a plain one.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "routines/fourier.hpp"

namespace matfuse::routines {
namespace {

using namespace ops;

// A stage costs a pass over memory, and arithmetic and rounding that grow with its radix.
constexpr i64 kWidestRadix = 16;
constexpr i64 kLargestPrime = 127;

template <class Function>
Pair each(const Pair& z, const Function& function) {
  return {function(z.re), function(z.im)};
}

Pair reshaped(const Pair& z, const Shape& shape) {
  return each(z, [&](const Expr& x) { return reshape(x, shape); });
}

Pair typed(const Pair& z, const Pair& like) {
  return each(z, [&](const Expr& x) { return astype(x, like.re.dtype()); });
}

// The unscaled inverse is the transform with the parts swapped before and after.
Pair swapped(const Pair& z) { return {z.im, z.re}; }

// exp(-2 pi i k / n) in float64, for k from 0 to n. Whole quarter turns are taken out as integers,
// so they are exact.
Pair roots(const Expr& k, i64 n) {
  const Expr quarters = floor_divide(8 * k + n, 2 * n);
  const Expr angle = astype(4 * k - quarters * n, DType::float64) * (std::numbers::pi / 2 / n);
  const Pair rest = {cos(angle), -sin(angle)};
  return choose((quarters & 1) == 0, rest, {rest.im, -rest.re}) *
         astype(1 - (quarters & 2), DType::float64);
}

// The roots for row * column, [rows, columns].
Pair table(i64 rows, i64 columns, i64 n) {
  return roots(reshape(arange(rows), {rows, 1}) * arange(columns) % n, n);
}

// The same, from two far smaller tables: a sine costs more than the rest of a stage.
Pair twiddles(i64 rows, i64 columns) {
  const i64 n = rows * columns;
  if (columns <= kWidestRadix) return table(rows, columns, n);
  auto fine = static_cast<i64>(std::sqrt(columns));
  while (columns % fine != 0) --fine;
  const i64 coarse = columns / fine;
  return reshaped(reshaped(table(rows, coarse, n / fine), {rows, coarse, 1}) *
                      reshaped(table(rows, fine, n), {rows, 1, fine}),
                  {rows, columns});
}

// As even as they can be, in as few stages. There are none if a prime factor is too large.
std::vector<i64> radices_of(i64 n) {
  std::vector<i64> primes;
  for (i64 prime = 2; prime <= kLargestPrime; ++prime) {
    for (; n % prime == 0; n /= prime) primes.insert(primes.begin(), prime);
  }
  for (std::size_t stages = 1; n == 1; ++stages) {
    std::vector<i64> radices(stages, 1);
    const auto fits = [&](i64 prime) {
      i64& least = *std::ranges::min_element(radices);
      least *= prime;
      return least <= std::max(kWidestRadix, prime);
    };
    if (std::ranges::all_of(primes, fits)) return radices;
  }
  return {};
}

// Transforms each column of a short matrix.
Pair short_transform(const Pair& z) {
  const i64 n = z.re.shape()[0];
  const Pair f = typed(table(n, n, n), z);
  const Expr matrix = concat({concat({f.re, -f.im}, 1), concat({f.im, f.re}, 1)});
  const Expr both = matmul(matrix, concat({z.re, z.im}));
  return {span(both, 0, 0, n), span(both, 0, n, n)};
}

// After a stage, row k of `done` holds term k of the transforms of all the interleaved parts.
Pair in_stages(Pair z, const std::vector<i64>& radices) {
  const Shape shape = z.re.shape();
  i64 done = 1;
  for (const i64 radix : radices) {
    z = each(z,
             [&](const Expr& x) { return permute_dims(reshape(x, {done, radix, -1}), {1, 0, 2}); });
    if (done > 1) z = z * typed(reshaped(twiddles(radix, done), {radix, done, 1}), z);
    z = short_transform(reshaped(z, {radix, -1}));
    done *= radix;
  }
  return reshaped(z, shape);
}

// Bluestein's way, for any length: a convolution with a chirp, by transforms of a power of two.
Pair by_chirp(const Pair& z) {
  const i64 n = z.re.shape()[0];
  const auto padded = static_cast<i64>(std::bit_ceil<std::uint64_t>(2 * n - 1));
  const std::vector<i64> radices = radices_of(padded);
  const Pair chirp = typed(roots(square(reshape(arange(n), {n, 1})) % (2 * n), 2 * n), z);
  const auto lengthened = [&](const Expr& x) {
    return pad(x, {{0, padded - x.shape()[0]}, {0, 0}});
  };
  const Pair kernel = each({chirp.re, -chirp.im}, [&](const Expr& x) {
    return lengthened(concat({flip(span(x, 0, 1, n - 1), 0), x})) / padded;
  });
  const Pair product = in_stages(each(z * chirp, lengthened), radices) * in_stages(kernel, radices);
  const Pair sums = swapped(in_stages(swapped(product), radices));
  return each(sums, [&](const Expr& x) { return span(x, 0, n - 1, n); }) * chirp;
}

}  // namespace

Pair transform_columns(const Pair& z) {
  const std::vector<i64> radices = radices_of(z.re.shape()[0]);
  return radices.empty() ? by_chirp(z) : in_stages(z, radices);
}

}  // namespace matfuse::routines
