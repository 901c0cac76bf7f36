// Discrete Fourier transforms. Names and meanings are the Python Array API's, else NumPy's.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "matfuse/ops.hpp"

namespace matfuse::fft {

enum class Norm { backward, ortho, forward };  // which transform divides by n, or both by its root

// The length of the signal along an axis, to which the input is cut or padded with zeros.
using Length = std::optional<std::int64_t>;
using Lengths = std::optional<std::vector<std::int64_t>>;  // in which -1 keeps an axis as it is

Expr fft(const Expr& x, Length n = {}, int axis = -1, Norm norm = {});
Expr ifft(const Expr& x, Length n = {}, int axis = -1, Norm norm = {});

// Between a real signal and the first n / 2 + 1 terms of its spectrum.
Expr rfft(const Expr& x, Length n = {}, int axis = -1, Norm norm = {});
Expr irfft(const Expr& x, Length n = {}, int axis = -1, Norm norm = {});

// Between the first n / 2 + 1 terms of a Hermitian signal and its real spectrum.
Expr hfft(const Expr& x, Length n = {}, int axis = -1, Norm norm = {});
Expr ihfft(const Expr& x, Length n = {}, int axis = -1, Norm norm = {});

// By default along all axes, or as many of the last as `s` has lengths.
Expr fftn(const Expr& x, const Lengths& s = {}, const Axes& axes = {}, Norm norm = {});
Expr ifftn(const Expr& x, const Lengths& s = {}, const Axes& axes = {}, Norm norm = {});
Expr rfftn(const Expr& x, const Lengths& s = {}, const Axes& axes = {}, Norm norm = {});
Expr irfftn(const Expr& x, const Lengths& s = {}, const Axes& axes = {}, Norm norm = {});

// The frequency of each term, for samples that are `d` apart.
Expr fftfreq(std::int64_t n, const Expr& d = 1.0, std::optional<DType> dtype = {});
Expr rfftfreq(std::int64_t n, const Expr& d = 1.0, std::optional<DType> dtype = {});

// Moves the zero frequency to the middle, and back.
Expr fftshift(const Expr& x, const Axes& axes = {});
Expr ifftshift(const Expr& x, const Axes& axes = {});

}  // namespace matfuse::fft
