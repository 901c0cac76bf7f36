#include "matfuse/fft.hpp"
#include "ops/registry.hpp"

namespace matfuse::ops::rows {
namespace {

using fft::Lengths, fft::Norm;

// NumPy's `norm=None` is the default too.
template <auto kTransform>
Expr along_axis(const Expr& x, fft::Length n, int axis, std::optional<Norm> norm) {
  return kTransform(x, n, axis, norm.value_or(Norm::backward));
}

template <auto kTransform>
Expr along_axes(const Expr& x, const Lengths& s, const Axes& axes, std::optional<Norm> norm) {
  return kTransform(x, s, axes, norm.value_or(Norm::backward));
}

template <auto kTransform>
Expr in_plane(const Expr& x, const Lengths& s, const Axes& axes, std::optional<Norm> norm) {
  return along_axes<kTransform>(x, s, axes.chosen ? axes : Axes{-2, -1}, norm);
}

}  // namespace

Family transforms() {
  // clang-format off
#define MATFUSE_ROW(name, parameters, function, doc)                      \
    {"fft." name "(x, /, " parameters ", norm=backward|ortho|forward)", function, \
     "fft." name " scipy.fft." name, doc}
#define MATFUSE_ONE(name, doc) MATFUSE_ROW(#name, "n=None, axis=-1", along_axis<fft::name>, doc)
#define MATFUSE_MANY(name)                                                      \
    MATFUSE_ROW(#name "n", "s=None, axes=None", along_axes<fft::name##n>,       \
                "`" #name "` over several axes, or over all."),                 \
    MATFUSE_ROW(#name "2", "s=None, axes=None", in_plane<fft::name##n>,         \
                "`" #name "n`, by default over the last two axes.")
  return {"Fourier transforms", {
    MATFUSE_ONE(fft, "The discrete Fourier transform of `n` points, cut or padded from an axis."),
    MATFUSE_ONE(ifft, "The inverse of `fft`."),
    MATFUSE_ONE(rfft, "The first `n // 2 + 1` terms of a real signal's transform."),
    MATFUSE_ONE(irfft, "The inverse of `rfft`."),
    MATFUSE_ONE(hfft, "The real transform of a Hermitian signal, from its first half."),
    MATFUSE_ONE(ihfft, "The inverse of `hfft`."),
    MATFUSE_MANY(fft),
    MATFUSE_MANY(ifft),
    MATFUSE_MANY(rfft),
    MATFUSE_MANY(irfft),
    {"fft.fftfreq(n, /, d=1.0, *, dtype=None)", fft::fftfreq, "",
     "The frequency of each term of `fft`, for samples that are `d` apart."},
    {"fft.rfftfreq(n, /, d=1.0, *, dtype=None)", fft::rfftfreq, "", "The same for `rfft`."},
    {"fft.fftshift(x, /, axes=None)", fft::fftshift, "fft.fftshift scipy.fft.fftshift",
     "A spectrum with its zero frequency moved to the middle."},
    {"fft.ifftshift(x, /, axes=None)", fft::ifftshift, "fft.ifftshift scipy.fft.ifftshift",
     "The inverse of `fftshift`."},
  }};
#undef MATFUSE_MANY
#undef MATFUSE_ONE
#undef MATFUSE_ROW
  // clang-format on
}

}  // namespace matfuse::ops::rows
