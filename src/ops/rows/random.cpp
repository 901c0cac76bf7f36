#include "matfuse/random.hpp"

#include "ops/registry.hpp"

namespace matfuse::ops::rows {
namespace {

using namespace matfuse::random;

// A row takes the stream as its last two arguments.
template <auto kDraw>
struct Flat;
template <class... P, Expr (*kDraw)(const Stream&, P...)>
struct Flat<kDraw> {
  static Expr call(P... parameters, const Expr& seed, const Expr& counter) {
    return kDraw({seed, counter}, parameters...);
  }
};

template <auto kDraw>
Expr standard(const Stream& at, const Size& size, Float dtype) {
  return kDraw(at, 0, 1, size, dtype);
}

}  // namespace

Family random() {
#define MATFUSE_DRAW(name, parameters, function, doc) \
  {"random." name "(" parameters ", *, seed, counter=0)", Flat<function>::call, "", doc}
#define MATFUSE_FLOATS(name, parameters, doc) \
  MATFUSE_DRAW(#name, parameters ", size=None, dtype=None", name, doc)
  // clang-format off
  return {"Random numbers", {
    MATFUSE_DRAW("bits", "size=None", bits, "64 random bits, as uint64."),
    MATFUSE_DRAW("random", "size=None, dtype=None", standard<uniform>, "Uniform in [0, 1)."),
    MATFUSE_FLOATS(uniform, "low=0.0, high=1.0", "Uniform from `low` to `high`."),
    MATFUSE_DRAW("integers", "low, high=None, size=None, dtype=int64, endpoint=False", integers,
                 "Integers from `low` up to `high`, or with no `high` from 0 up to `low`."),
    MATFUSE_DRAW("standard_normal", "size=None, dtype=None", standard<normal>,
                 "Normal, with mean 0 and deviation 1."),
    MATFUSE_FLOATS(normal, "loc=0.0, scale=1.0", "Normal, with mean `loc` and deviation `scale`."),
    MATFUSE_FLOATS(lognormal, "mean=0.0, sigma=1.0", "The exponential of a normal number."),
    MATFUSE_FLOATS(exponential, "scale=1.0", "Exponential, with mean `scale`."),
    MATFUSE_FLOATS(laplace, "loc=0.0, scale=1.0", "Exponential on either side of `loc`."),
    MATFUSE_FLOATS(logistic, "loc=0.0, scale=1.0", "The logit of a uniform number."),
    MATFUSE_FLOATS(gumbel, "loc=0.0, scale=1.0",
                   "Gumbel's. The `argmax` of logits plus these is a categorical draw."),
    MATFUSE_FLOATS(cauchy, "loc=0.0, scale=1.0", "Cauchy's, with quartiles at `loc` ± `scale`."),
    MATFUSE_FLOATS(rayleigh, "scale=1.0", "The length of a normal vector in the plane."),
    MATFUSE_FLOATS(weibull, "a", "Weibull's, of shape `a`."),
    MATFUSE_FLOATS(pareto, "a", "Pareto's of the second kind, from 0, of shape `a`."),
    MATFUSE_FLOATS(triangular, "left, mode, right", "Triangular, with its peak at `mode`."),
    MATFUSE_DRAW("bernoulli", "p=0.5, size=None", bernoulli, "True, with probability `p`."),
    MATFUSE_DRAW("geometric", "p, size=None", geometric,
                 "The number of trials up to the first success, which has probability `p`."),
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
