// matfuse chain: X = (A + B.T) @ C @ D.T, exactly or not at all.
#include <cmath>

#include "chain_input.hpp"
#include "matfuse/pipelines.hpp"
#include "stages.hpp"

namespace matfuse::cli {
namespace {

using Matrices = std::array<Array, 4>;

// Integer arithmetic wraps, so X is right whenever X itself fits, however large the steps to it.
Array product(const Matrices& inputs, DType dtype, const Options& options,
              bool of_magnitudes = false) {
  const auto function = [&](Exprs m) {
    for (Expr& matrix : m)
      matrix = of_magnitudes ? abs(astype(matrix, dtype)) : astype(matrix, dtype);
    return chain_product(m[0], m[1], m[2], m[3]);
  };
  return run(trace(function, inputs, options), inputs);
}

// No element of X is larger.
double bound_of(const Matrices& inputs) {
  const auto& [a, b, c, d] = inputs;
  constexpr double kRounding = 1 + 0x1p-48;
  return (largest_magnitude(a) + largest_magnitude(b)) * largest_magnitude(c) *
         largest_magnitude(d) * static_cast<double>(c.size()) * kRounding;
}

// An element that has wrapped is a multiple of 2^64 from the truth, which float64 can show so long
// as its own error is well below that.
void require_unwrapped(const Matrices& inputs, const Array& x, const Options& options) {
  const Array estimates = product(inputs, DType::float64, options);
  const Array magnitudes = product(inputs, DType::float64, options, true);
  const Shape& inner = inputs[2].shape();
  const double relative_error = static_cast<double>(inner[0] + inner[1] + 8) * 0x1p-52;
  for (i64 i = 0; i < x.size(); ++i) {
    const double estimate = estimates.data<double>()[i];
    const double error = magnitudes.data<double>()[i] * relative_error;
    const double distance = std::abs(estimate - static_cast<double>(x.data<i64>()[i]));
    if (distance + error < 0x1p63) continue;
    fail(ErrorKind::value,
         "chain: X[{}, {}] is {}. Use smaller values, or 'matfuse eval' with floats.",
         i / x.shape()[1], i % x.shape()[1],
         distance > error ? fmt::format("about {:.3g}, which does not fit in int64", estimate)
                          : "a sum of terms too large to show that it fits in int64");
  }
}

void require_int32(const Array& x) {
  for (const i64 value : std::span(x.data<i64>(), x.size())) {
    if (value == static_cast<std::int32_t>(value)) continue;
    fail(ErrorKind::value, "chain: X has the value {}, which does not fit in int32. Drop --dtype.",
         value);
  }
}

Array exact_product(const Matrices& inputs, const Request& request) {
  const double bound = bound_of(inputs);
  if (bound < 0x1p31 && inputs[0].dtype() == DType::int32) {
    return product(inputs, DType::int32, request.options);
  }
  Array x = product(inputs, DType::int64, request.options);
  if (bound >= 0x1p63) require_unwrapped(inputs, x, request.options);
  if (request.reading.dtype == DType::int32) require_int32(x);
  return x;
}

}  // namespace

ExitStatus chain(const Request& request) {
  io::check_save(request.output, {}, request.writing);

  Matrices inputs;
  read_file(request, request.inputs[0], [&](const io::ReadOptions& options) {
    io::Source source(request.inputs[0], options);
    inputs = read_chain_input(source);
  });
  Array x;
  const double milliseconds =
      stage(request, "computing", [&] { x = exact_product(inputs, request); });
  write_result(request, x);
  if (request.output != "-") print(fmt::format("Time taken (ms): {:.3f}\n", milliseconds));
  return kSuccess;
}

}  // namespace matfuse::cli
