// The functions that take a function.
#include "language/functions.hpp"

namespace matfuse::language {
namespace {

// `arrays` as a tuple if `model` is one, or else the only one.
Value shaped_like(const Value& model, const Exprs& arrays) {
  return model.get<Sequence>() ? Value(arrays) : Value(arrays.front());
}

Value scanned(const Values& given) {
  const Value& x = given[1];
  const auto op = [&](const Exprs& earlier, const Exprs& later) {
    return given[0].called({shaped_like(x, earlier), shaped_like(x, later)}).as_arrays();
  };
  const ScanOptions options{given[3].as_axis(), given[4].as_bool()};
  return shaped_like(x, scan(op, x.as_arrays(), given[2].as_arrays(), options));
}

Value stencilled(const Values& given) {
  const auto rule = [&](const std::vector<Neighbours>& grids) {
    return given[0].called(Values(grids.begin(), grids.end())).as_array();
  };
  const int boundary = given[2].as_choice({"pad", "edge", "wrap", "keep", "clear"});
  return stencil(rule, given[1].as_arrays(), static_cast<Boundary>(boundary));
}

Value swept(const Values& given) {
  const auto rule = [&](const Exprs& cells) {
    return given[0].called(Values(cells.begin(), cells.end())).as_array();
  };
  return sweep(rule, given[1].as_array(), given[2].as_arrays(), given[3].as_axis());
}

Value iterated(const Values& given) {
  const Value& state = given[2];
  const Value& over = given[3];
  const auto body = [&](const Exprs& now, const Exprs& slices) {
    Values arguments = {shaped_like(state, now)};
    if (!over.is_none()) arguments.push_back(shaped_like(over, slices));
    return given[1].called(std::move(arguments)).as_arrays();
  };
  std::function<Expr(const Exprs&)> until;
  if (!given[4].is_none()) {
    until = [&](const Exprs& now) { return given[4].called({shaped_like(state, now)}).as_array(); };
  }
  const Exprs sliced = over.is_none() ? Exprs{} : over.as_arrays();
  return shaped_like(state, iterate(given[0].as_integer(), body, state.as_arrays(), sliced, until));
}

constexpr ControlFunction kFunctions[] = {
    {"scan(op, x, identity, *, axis=-1, exclusive=False)", scanned},
    {"stencil(fn, *grids, boundary)", stencilled},
    {"sweep(fn, x, *others, axis=0)", swept},
    {"iterate(n, body, state, *, over=None, until=None)", iterated},
};

}  // namespace

std::span<const ControlFunction> control_functions() { return kFunctions; }

}  // namespace matfuse::language
