// When an ordinary product is in doubt, and how it is done again. Both back ends read this file.
#pragma once

#include "device/wide.hpp"

namespace matfuse::mending {

// A term that overflows leaves Inf or NaN. One that underflows loses up to half the least
// subnormal, so `depth` of those cost one rounding of a sum that is `depth` times the least normal
// number.
template <class T>
MATFUSE_INLINE bool is_in_doubt(T sum, T depth, bool minds_underflow) {
  const T size = scalar::magnitude(sum);
  const bool is_beyond = !(size <= scalar::kLargestFinite<T>);
  return is_beyond | (minds_underflow & (size < depth * scalar::kLeastNormal<T>));
}

// The least and the greatest of an operand's sizes, leaving out zeros. They clear the sums that are
// in doubt only because they are truly 0, or because an operand holds Inf or NaN.
template <class T>
struct Sizes {
  T least = scalar::kLargestFinite<T>;
  T greatest = 0;

  MATFUSE_INLINE void add(T size) { merge({size > 0 ? size : least, size}); }
  MATFUSE_INLINE void merge(const Sizes& other) {
    least = other.least < least ? other.least : least;
    greatest = other.greatest > greatest ? other.greatest : greatest;
  }

  MATFUSE_INLINE bool stay_in_range(const Sizes& other, T depth, bool minds_underflow) const {
    return greatest * other.greatest * depth < scalar::kLargestFinite<T> / 2 &&
           (!minds_underflow || least * other.least >= scalar::kLeastNormal<T>);
  }
};

// A sum of products that nothing can take out of range. Its exponent is its largest term's.
class WideSum {
 public:
  // Each factor is a significand in [1, 2) and an exponent.
  template <class T>
  MATFUSE_INLINE void add_product(T x, T x_exponent, T y, T y_exponent) {
    const auto whole = [](T exponent) {
      return static_cast<int>(scalar::held_within<T>(exponent, scalar::kFurthestExponent / 2));
    };
    add(double{x} * double{y}, whole(x_exponent) + whole(y_exponent));
  }
  MATFUSE_INLINE void merge(const WideSum& other) { add(other.sum_, other.exponent_); }

  // The exponent is 0 unless the significand is finite and not 0.
  template <class T>
  MATFUSE_INLINE void split(T& significand, T& exponent) const {
    const scalar::Wide<double> total(sum_);
    significand = static_cast<T>(total.significand);
    exponent =
        sum_ != 0 && scalar::is_finite(sum_) ? static_cast<T>(total.exponent + exponent_) : 0;
  }

 private:
  MATFUSE_INLINE void add(double term, int exponent) {
    if (term == 0) return;
    const bool leads = sum_ == 0 || exponent > exponent_;
    const int gap = scalar::magnitude(exponent - exponent_);
    const double shrink = scalar::power_of_two<double>(-scalar::minimum(gap, 1022));
    sum_ = leads ? sum_ * shrink + term : sum_ + term * shrink;
    if (leads) exponent_ = exponent;
  }

  double sum_ = 0;
  int exponent_ = 0;
};

// The depths at which an element of a banded product has terms.
struct Depths {
  long long first, end;

  // `bands` has the left operand's lowest and highest diagonal, and then the right one's.
  template <class Bands>
  MATFUSE_INLINE static Depths of(const Bands& bands, long long depth, long long row,
                                  long long column) {
    const long long first = scalar::maximum<long long>(row + bands[0], column - bands[3]);
    const long long last = scalar::minimum<long long>(row + bands[1], column - bands[2]);
    return {scalar::maximum(first, 0LL), scalar::minimum(last + 1, depth)};
  }
};

}  // namespace matfuse::mending
