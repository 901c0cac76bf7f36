// Unscaled Fourier transforms. A plan has each complex number as a last axis of two.
#pragma once

#include <cmath>

#include "ops/call.hpp"
#include "ops/complex/pair.hpp"

namespace matfuse::routines {

// A real signal of n points has the first n / 2 + 1 terms of its spectrum.
enum class Fourier { forward, inverse, from_real, to_real };

// The settings are a Fourier, and then axes of the core, each with more than one point. The signal
// is real only along the last of them.
extern const ir::Routine kFourier;

// A GPU's own. Its settings are a Fourier, and how many of the core's first axes it transforms. The
// core has others only if there is no batch and nothing real. A real signal's spectrum must be
// exactly one that a real signal has.
extern const ir::Routine kCufft;

inline double fourier_flops(Fourier kind, i64 points) {
  const bool is_real = kind == Fourier::from_real || kind == Fourier::to_real;
  return (is_real ? 2.5 : 5) * static_cast<double>(points) * std::log2(points);
}

// In stockham.cpp: the forward transform of each column.
ops::Pair transform_columns(const ops::Pair& z);

}  // namespace matfuse::routines
