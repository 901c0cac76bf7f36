// pocketfft, the CPU's library for transforms. It is a header that no wheel offers, but NumPy has
// it compiled, as the inner loops of five ufuncs. Those need no Python, so the package lends them
// here.
#pragma once

#include <array>
#include <cstddef>

#include "ir/routine.hpp"

namespace matfuse::routines {

struct Pocketfft {
  // Its signature is (n),()->(m): a signal and a factor give a result.
  struct Loop {
    void (*run)(const void* const* arrays, const std::ptrdiff_t* sizes,
                const std::ptrdiff_t* strides, void*);
    void* data;
  };
  using Ufunc = std::array<Loop, 2>;  // for float32 and float64

  Ufunc fft, ifft, rfft_n_even, rfft_n_odd, irfft;
};

// Before any plan is made. Without it, transforms get their definition.
void lend_pocketfft(const Pocketfft& loops);

std::optional<ir::HostCode> fourier_on_cpu(const ir::Call& call, i64 items);

}  // namespace matfuse::routines
