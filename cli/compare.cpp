// matfuse compare: which pairs of matrices differ.
#include "io/source.hpp"
#include "matfuse/pipelines.hpp"
#include "stages.hpp"

namespace matfuse::cli {
namespace {

// "7" in a stack with one axis, and "(1, 3)" in one with more.
std::string index_text(i64 position, const Shape& shape) {
  std::string text;
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    text.insert(0, fmt::format("{}{}", axis > 0 ? ", " : "", position % shape[axis]));
  }
  return shape.size() > 1 ? "(" + text + ")" : text;
}

// Text cannot tell a vector from a column, nor a scalar from a 1x1 matrix.
Shape as_matrices(Shape shape) {
  if (shape.size() < 2) shape.resize(2, 1);
  return shape;
}

}  // namespace

ExitStatus compare(const Request& request) {
  const std::vector<io::Loaded> files = read_arrays(request, request.inputs);
  const Array inputs[] = {files[0].array, files[1].array};
  const Shape shape = as_matrices(inputs[0].shape());
  if (shape != as_matrices(inputs[1].shape())) {
    fail(ErrorKind::value, "compare: the shapes differ: {} is {}, and {} is {}.", request.inputs[0],
         shape_text(inputs[0].shape()), request.inputs[1], shape_text(inputs[1].shape()));
  }

  const auto are_close = [&](const Exprs& pair) {
    const Expr a = reshape(pair[0], shape);
    const Expr b = reshape(pair[1], shape);
    if (!is_integer(promote(a.dtype(), b.dtype()))) {
      return matrices_close(a, b, request.atol, request.rtol);
    }
    // isclose works in floats, to which large integers that differ by a little look the same.
    const Expr gap = astype(maximum(a, b), DType::uint64) - astype(minimum(a, b), DType::uint64);
    return all(gap <= request.atol + request.rtol * abs(astype(b, DType::float64)), {-2, -1});
  };
  Array matches;
  stage(request, "computing",
        [&] { matches = run(trace(are_close, inputs, request.options), inputs); });

  const i64 count = matches.size();
  const bool* const is_match = matches.data<bool>();
  if (matches.ndim() == 0) {
    print(*is_match ? "the matrices match\n" : "the matrices differ\n");
    return *is_match ? kSuccess : kDifferent;
  }
  std::string report;
  i64 different = 0;
  for (i64 i = 0; i < count; ++i) {
    if (is_match[i]) continue;
    ++different;
    report += fmt::format("pair {} differs\n", index_text(i, matches.shape()));
    if (report.size() > 1 << 16) print(std::exchange(report, {}));
  }
  print(fmt::format("{}{} of {} match\n", report, count - different, io::counted(count, "pair")));
  return different == 0 ? kSuccess : kDifferent;
}

}  // namespace matfuse::cli
