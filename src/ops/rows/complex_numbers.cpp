#include "matfuse/complex.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {

Family complex_numbers() {
  constexpr Form kEach = Form::elementwise;
  // clang-format off
  return {"Complex numbers", {
    {"real(x, /)", real, "real", "The real part: in Python, a view."},
    {"imag(x, /)", imag, "imag", "The imaginary part: in Python, a view."},
    {"conj(x, /)", conj, "conj conjugate", "The complex conjugate.", kEach},
    {"angle(x, /, deg=False)", angle, "angle", "The argument, from -pi to pi, or in degrees."},
    {"make_complex(re, im, /)", make_complex, "",
     "`re + 1j * im`, but with the infinities and the signs of zeros as they are given."},
  }};
  // clang-format on
}

}  // namespace matfuse::ops::rows
