// The public C++ interface, as a user meets it.
#include <gtest/gtest.h>

#include <complex>
#include <functional>
#include <matfuse/matfuse.hpp>
#include <string>
#include <thread>

namespace {

namespace mf = matfuse;
using Floats = std::vector<float>;

constexpr mf::Options kOnCpu{.device = mf::Placement::cpu};

mf::Array matrix(const Floats& values) { return mf::Array::of(values, {2, 2}); }
mf::Array vector(const Floats& values) { return mf::Array::of(values, {std::ssize(values)}); }
Floats values(const mf::Array& array) { return array.to_vector<float>(); }

std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const mf::Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Program, AnEmptyOneIsAnError) {
  const mf::Program program;
  const std::string expected = "the program is empty. Assign it one from Trace::finish.";
  EXPECT_EQ(message_of([&] { program({}); }), expected);
  EXPECT_EQ(message_of([&] { program.run({}, {}, {}); }), expected);
  EXPECT_EQ(message_of([&] { program.explain(); }), expected);
}

TEST(Fuse, RunsALoopOfProducts) {
  const auto relax = mf::fuse([](mf::Expr a, mf::Expr b, mf::Expr c, int n) {
    return mf::iterate(n, [&](mf::Expr x) { return mf::square(mf::matmul(x, b) + c); }, a);
  });
  const mf::Array a = matrix({1, 0, 1, 1}), b = matrix({1, 1, 0, 1}), c = matrix({0, 1, -1, 0});
  EXPECT_EQ(values(relax(a, b, c, 3)), (Floats{1, 1444, 0, 289}));
  relax.into(a, a, b, c, 2);
  EXPECT_EQ(values(a), (Floats{1, 36, 1, 16}));
}

TEST(Fuse, FollowsItsArguments) {
  const auto scale = mf::fuse([&](mf::Expr x, mf::Expr factor, const std::string& mode) {
    return mode == "up" ? x * factor : x / factor;
  });
  const std::string up = "up", down = "down";
  EXPECT_EQ(values(scale(vector({1, 2}), 2.0, up)), (Floats{2, 4}));
  EXPECT_EQ(values(scale.with({})(vector({3, 4}), 3.0, up)), (Floats{9, 12}));
  EXPECT_EQ(values(scale(vector({1, 2}), 2.0, down)), (Floats{0.5, 1}));
  EXPECT_EQ(values(scale.with(kOnCpu)(vector({1}), 2.0, "up")), (Floats{2}));
}

TEST(Fuse, ReadsWhatItCapturesAtEachCall) {
  double rate = 0.5;
  int steps = 1;
  mf::Array shift = vector({1, 2});
  const auto step = mf::fuse([&](mf::Expr x) {
    return mf::iterate(steps, [&](mf::Expr y) { return y * (2 * rate) + shift; }, x);
  });
  const mf::Array x = vector({4, 8});
  EXPECT_EQ(values(step(x)), (Floats{5, 10}));
  const mf::Plan first = step.explain_for("sm_90", x);
  rate = 0.25;
  shift = vector({0, 1});
  EXPECT_EQ(values(step(x)), (Floats{2, 5}));
  EXPECT_EQ(step.explain_for("sm_90", x).steps.back().sources, first.steps.back().sources);
  steps = 2;
  EXPECT_EQ(values(step(x)), (Floats{1, 3.5}));
}

TEST(Fuse, KeepsWorkingPastItsMostPrograms) {
  const auto shift = mf::fuse([](mf::Expr x, int by) { return x + by; });
  for (const int round : {0, 1}) {
    for (int by = 0; by < 100; ++by) {
      EXPECT_EQ(values(shift(vector({1}), by)), Floats{by + 1.0F}) << round;
    }
  }
}

TEST(Program, MayWorkInAnInputsMemory) {
  mf::Trace trace;
  const mf::Array x = vector({1, 2});
  const mf::Program increment = trace.finish({trace.input(x.spec()) + 1}, {}, {0});
  EXPECT_EQ(increment.overwrites(), std::vector{0});
  EXPECT_EQ(increment(std::vector{x})[0].data(), x.data());
  EXPECT_EQ(values(x), (Floats{2, 3}));
  EXPECT_EQ(message_of([&] { increment.run(std::vector{x}, {}, std::vector{vector({0, 0})}); }),
            "out: result 0 overwrites array 0, so pass that array for it.");
}

TEST(Iterate, CollectsEachStepsOutput) {
  const auto body = [](const mf::Exprs& state, const mf::Exprs&) {
    return mf::Exprs{state[0] * 2, mf::sum(state[0])};
  };
  const mf::Exprs results = mf::iterate_and_collect(3, body, {vector({1, 2})});
  EXPECT_EQ(values(results[0]), (Floats{8, 16}));
  EXPECT_EQ(values(results[1]), (Floats{3, 6, 12}));
}

TEST(Fuse, GivesSeveralResults) {
  const auto extremes = mf::fuse([](mf::Expr x) { return std::pair(mf::min(x), mf::max(x)); });
  const auto [low, high] = extremes(vector({3, 1, 2}));
  EXPECT_EQ(values(low), Floats{1});
  EXPECT_EQ(values(high), Floats{3});
  extremes.into(std::array{high, low}, vector({5, 6}));
  EXPECT_EQ(values(low), Floats{6});

  const auto rows = mf::fuse([](mf::Expr x) { return mf::Exprs{x[1], x[{mf::Slice{}, 0}]}; });
  const std::vector<mf::Array> both = rows(matrix({1, 2, 3, 4}));
  EXPECT_EQ(values(both.at(0)), (Floats{3, 4}));
  EXPECT_EQ(values(both.at(1)), (Floats{1, 3}));
}

TEST(Fuse, InlinesAndReadsCapturedArraysAtEachCall) {
  const mf::Array weights = matrix({1, 0, 0, 1});
  const auto inner =
      mf::fuse([](mf::Expr x, mf::Expr w, mf::Expr s) { return mf::matmul(x, w) * s; });
  const auto outer = mf::fuse(
      [&](mf::Expr x) { return inner(x, weights, 2.0) + mf::gram(mf::matmul(weights, x)); });
  EXPECT_EQ(values(outer(matrix({1, 0, 0, 1}))), (Floats{3, 0, 0, 3}));
  weights.data<float>()[0] = 2;
  EXPECT_EQ(values(outer(matrix({1, 0, 0, 1}))), (Floats{8, 0, 0, 3}));
}

TEST(Fuse, ExplainsWithoutArraysOrAGpu) {
  const auto product = mf::fuse([](mf::Expr a) { return mf::matmul(a, a); });
  const auto spec = mf::ArraySpec::dense(mf::DType::float32, {1000, 1000});
  for (const char* target : {"cpu", "sm_90"}) {
    EXPECT_NEAR(product.explain_for(target, spec).flops, 2e9, 2e7);
  }
  EXPECT_EQ(product.explain(matrix({1, 2, 3, 4})).steps.at(0).kind, "matmul");
}

TEST(Fuse, MayBeCalledFromSeveralThreads) {
  const auto shift = mf::fuse([](mf::Expr x, int by) { return x + by; }, kOnCpu);
  std::vector<std::jthread> threads;
  for (float start = 0; threads.size() < 4; ++start) {
    threads.emplace_back([&, start] {
      for (int by = 0; by < 100; ++by) EXPECT_EQ(values(shift(vector({start}), by))[0], start + by);
    });
  }
}

TEST(Expr, ComputesWhenItBecomesAnArray) {
  const mf::Array x = vector({1, 2, 3});
  EXPECT_EQ(values(mf::pow(x, mf::Expr(1) + 1) + mf::arange(0.0, 3.0)), (Floats{1, 5, 11}));
  EXPECT_EQ(values(mf::scan(mf::multiply, x, 1)), (Floats{1, 2, 6}));
  const auto difference = [](const mf::Neighbours& u) { return u(1) - u(-1); };
  EXPECT_EQ(values(mf::stencil(difference, x, mf::Boundary::wrap)), (Floats{-1, 2, -1}));
}

TEST(Fuse, TakesInEachMode) {
  const auto take = mf::fuse([](mf::Expr x, mf::Expr indices, int mode) {
    return mf::take(x, indices, 0, static_cast<mf::TakeMode>(mode));
  });
  const auto in_mode = [&](mf::TakeMode mode) {
    const mf::Array indices = mf::Array::of(std::vector<int>{-1, 1, 3}, {3});
    return values(take(vector({5, 6, 7}), indices, static_cast<int>(mode)));
  };
  EXPECT_EQ(in_mode(mf::TakeMode::clip), (Floats{5, 6, 7}));
  EXPECT_EQ(in_mode(mf::TakeMode::wrap), (Floats{7, 6, 5}));
  EXPECT_TRUE(
      message_of([&] { in_mode(mf::TakeMode::raise); }).starts_with("take: index 3 is out"));
}

TEST(Types, ComplexNumbersAndHalves) {
  using namespace std::complex_literals;
  using Numbers = std::vector<std::complex<float>>;
  const mf::Expr z = mf::Array::of(Numbers{{3, 4}, {0, 1}}, {2});
  EXPECT_EQ(mf::Array(mf::conj(z) * 2i).to_vector<std::complex<float>>(),
            (Numbers{{8, 6}, {2, 0}}));
  EXPECT_EQ(values(mf::abs(z)), (Floats{5, 1}));
  EXPECT_EQ(values(mf::imag(mf::fft::fft(z))), (Floats{5, 3}));
  const mf::Array half = mf::astype(vector({2048, 1}), mf::DType::float16);
  EXPECT_EQ(values(mf::astype(mf::Expr(half) + 1, mf::DType::float32)), (Floats{2048, 2}));
}

TEST(Pipelines, RunOnArrays) {
  const mf::Array a = matrix({1, 2, 3, 4}), identity = matrix({1, 0, 0, 1});
  EXPECT_EQ(values(mf::process_matrices(a, identity, identity, 1)), (Floats{4, 4, 9, 25}));
  EXPECT_EQ(values(mf::chain_product(a, a, identity, identity)), (Floats{2, 5, 5, 8}));
  EXPECT_EQ(values(mf::gram(a, kOnCpu)), (Floats{10, 14, 14, 20}));
  EXPECT_EQ(values(mf::triangular_reduce(a, vector({1, 2}), a, vector({5}))),
            (Floats{60, 0, 120, 0}));
  EXPECT_EQ(mf::matrices_close(a, identity, 3).to_vector<bool>(), std::vector{true});
  EXPECT_EQ(values(mf::exclusive_scan(vector({1, 2, 3}))), (Floats{0, 1, 3}));
  EXPECT_EQ(values(mf::column_sweep(mf::Array::of(Floats(6, 1), {3, 2}), 2)),
            (Floats{1, 1, 1, 5, 1, 1}));
  EXPECT_EQ(values(mf::stencil6(mf::Array::of(Floats(27, 1), {3, 3, 3}), 0.5))[13], 3);
  mf::matmul(a, a, {}, a);
  EXPECT_EQ(values(a), (Floats{7, 10, 15, 22}));
}

TEST(Pipelines, RefuseBadInput) {
  const mf::Array a = matrix({1, 2, 3, 4});
  EXPECT_EQ(message_of([&] { mf::gram(vector({1})); }), "gram: a must have 2 dimensions: it is 1.");
  EXPECT_EQ(message_of([&] { mf::matrices_close(a, a, -1); }),
            "matrices_close: a tolerance cannot be negative or NaN: atol is -1.");
  EXPECT_TRUE(message_of([&] { mf::gram(a, {}, vector({1})); }).starts_with("out: "));
}

}  // namespace
