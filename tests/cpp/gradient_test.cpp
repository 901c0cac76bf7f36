// Gradients through the public C++ interface.
#include <gtest/gtest.h>

#include <matfuse/matfuse.hpp>
#include <matfuse/sorting.hpp>

namespace {

namespace mf = matfuse;
using Floats = std::vector<float>;

mf::Array floats(const Floats& values) { return mf::Array::of(values, {std::ssize(values)}); }
Floats read(const mf::Array& array) { return array.to_vector<float>(); }

TEST(Grad, IsFusedLikeAnyFunction) {
  const auto loss = [](mf::Expr x, mf::Expr y, int n) {
    return mf::sum(mf::iterate(n, [&](mf::Expr v) { return v * y; }, x));
  };
  const auto [value, dy, dx] =
      mf::fuse(mf::value_and_grad<1, 0>(loss))(floats({1, 3}), floats({2, 1}), 3);
  EXPECT_EQ(read(value), Floats{11});
  EXPECT_EQ(read(dx), (Floats{8, 1}));
  EXPECT_EQ(read(dy), (Floats{12, 9}));
}

TEST(Grad, ComputesOutsideFuseAndAppliesAgain) {
  const auto cube = [](mf::Expr x) { return x * x * x; };
  EXPECT_EQ(mf::Array(mf::grad(mf::grad(cube))(2.0)).to_vector<double>()[0], 12);
}

TEST(Grad, TakesListsAndGivesAux) {
  const auto loss = [](const mf::Exprs& p) {
    return std::pair(mf::sum(p[0] * mf::stop_gradient(p[1])), p[1] + 1);
  };
  const auto [gradients, aux] = mf::grad(loss)(mf::Exprs{floats({1, 2}), floats({3, 4})});
  EXPECT_EQ(read(gradients[0]), (Floats{3, 4}));
  EXPECT_EQ(read(gradients[1]), (Floats{0, 0}));
  EXPECT_EQ(read(aux), (Floats{4, 5}));
}

TEST(Vjp, PullsBackACotangentForEachResult) {
  const auto both = [](const mf::Exprs& x) { return mf::Exprs{mf::sort(x[0]), mf::square(x[0])}; };
  const mf::Vjp run = mf::vjp(both, {floats({3, 1, 2})});
  EXPECT_EQ(read(run.results[0]), (Floats{1, 2, 3}));
  EXPECT_EQ(read(run.pull_back({floats({10, 20, 30}), floats({1, 1, 1})})[0]),
            (Floats{36, 12, 24}));
  EXPECT_THROW(run.pull_back({floats({1, 1, 1})}), mf::Error);
}

}  // namespace
